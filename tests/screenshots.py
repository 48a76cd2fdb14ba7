"""Plays the demo in the workbench and saves pictures of it. Run by scripts/screenshots."""

import asyncio
import io
import os
import subprocess
from pathlib import Path

from PIL import Image

from pilothouse.core.demo.model import SCRIPT, ScriptedModel
from pilothouse.core.demo.scratch import scratch_launch
from pilothouse.themes.loader import load_theme
from pilothouse.tui.cli.demo import LABEL
from support.bench import eventually
from support.boards import board_window, busy_day
from support.screen import Person, workbench

FOLDER = Path(__file__).parent.parent / "screenshots"
SIZE = (124, 38)


def to_png(drawing, zoom=1.0):
    # Otherwise the converter drops the spaces that start a span, and joins `--` into a dash.
    drawing = drawing.replace("<text ", '<text xml:space="preserve" ')
    drawing = drawing.replace("Fira Code", "DejaVu Sans Mono")
    picture = drawing.replace("font-size: 20px", "font-size: 20.26px").encode()  # Fills a cell.
    convert = ["rsvg-convert", f"--zoom={zoom}"]
    return subprocess.run(convert, input=picture, check=True, capture_output=True).stdout


async def save(person, name, title="pilothouse demo"):
    person.app.screen.refresh()
    await person.pilot.pause(0.1)
    drawing = person.app.export_screenshot(title=title)
    (FOLDER / f"{name}.png").write_bytes(await asyncio.to_thread(to_png, drawing))


async def film(app, frames):
    while True:
        frames.append(app.export_screenshot(title="pilothouse demo"))
        await asyncio.sleep(0.25)


def animate(frames):
    images = [Image.open(io.BytesIO(to_png(frame, 0.66))).convert("RGB") for frame in frames]
    # One palette for all, so that a frame need only hold what changed.
    sample = Image.new("RGB", (images[0].width, images[0].height * 4))
    for row in range(4):
        sample.paste(images[len(images) * (row + 1) // 5], (0, images[0].height * row))
    palette = sample.quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    first.save(FOLDER / "demo.gif", save_all=True, append_images=rest, duration=330, loop=0)


async def review(person):
    """Comments on a line in the Changes pane, and goes back to the overview."""
    await person.pilot.resize_terminal(SIZE[0], 26)
    await person.press("f6", "v", "slash", *"write = ", "enter", "c")
    await person.sees("Comment on")
    await person.press(*"Parse the arguments once, in a line of their own.", "enter")
    await person.sees("not sent yet")
    await save(person, "changes")
    await person.pilot.resize_terminal(*SIZE)
    await person.press("f3")


async def play(launch):
    app = workbench(launch, model=ScriptedModel(0.6), opening=SCRIPT["request"], banner=LABEL)
    async with app.run_test(size=SIZE) as pilot:
        person = Person(pilot)
        frames = []
        camera = asyncio.create_task(film(app, frames))
        await eventually(lambda: person.screen.count(" tokens") == 2)
        await save(person, "agents")
        await person.is_asked("Approve plan")
        await save(person, "plan")
        await pilot.pause(1.5)
        await person.press("y")
        await person.sees("Wiring up the flag")
        await save(person, "running")
        await person.sees("is not a fixed one")
        await save(person, "caught")
        await person.sees("Done, proved")
        await pilot.pause(2)
        await save(person, "proved")
        await person.press("f3")
        await pilot.pause(3)
        await save(person, "overview")
        camera.cancel()
        await review(person)
        app.use_theme(load_theme("light"))
        await person.press("escape", "tab", "tab", "up", "up", "up", "enter")
        await person.sees("shop/export.py   ")
        await save(person, "done-light")
        app.use_theme(load_theme("dark"))
        await person.press("escape", "escape")
        await person.sends("/undo")
        await person.is_asked("Undo?")
        await save(person, "undo")
    animate(frames)


async def set_up(launch):
    async with workbench(launch).run_test(size=(100, 26)) as pilot:
        await Person(pilot).sees("Watch the demo")
        await save(Person(pilot), "set-up")


async def board(launch):
    """The demo has one session, so these cards are made up."""
    with busy_day():
        async with board_window(launch).run_test(size=(140, 21)) as pilot:
            person = Person(pilot)
            await person.sees("Add CSV export")
            await person.press("down", "down", "space")
            await person.sees("6 passed")
            await save(person, "board", title="pilothouse board")


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    FOLDER.mkdir(exist_ok=True)
    with scratch_launch(os.environ, attended=True) as launch:
        os.environ["HOME"] = str(launch.cwd.parent.resolve())
        asyncio.run(set_up(launch))
        asyncio.run(board(launch))
        asyncio.run(play(launch))
