"""Plays the demo in the workbench and saves pictures of it. Run by scripts/screenshots."""

import asyncio
import os
import subprocess
from pathlib import Path

from pilothouse.core.demo.model import SCRIPT, ScriptedModel
from pilothouse.core.demo.scratch import scratch_launch
from pilothouse.themes.loader import load_theme
from pilothouse.tui.cli.demo import LABEL
from support.screen import Person, workbench

FOLDER = Path(__file__).parent.parent / "screenshots"
SIZE = (124, 38)


async def save(person, name):
    await person.pilot.pause(0.1)
    drawing = person.app.export_screenshot(title="pilothouse demo")
    # Or the converter drops the spaces that start a span, and joins `--` into a dash.
    drawing = drawing.replace("<text ", '<text xml:space="preserve" ')
    drawing = drawing.replace("Fira Code", "DejaVu Sans Mono")
    picture = drawing.replace("font-size: 20px", "font-size: 20.26px").encode()  # Fills a cell.
    convert = ["rsvg-convert", "--output", FOLDER / f"{name}.png"]
    await asyncio.to_thread(subprocess.run, convert, input=picture, check=True)


async def play(launch):
    app = workbench(launch, model=ScriptedModel(0.6), opening=SCRIPT["request"], banner=LABEL)
    async with app.run_test(size=SIZE) as pilot:
        person = Person(pilot)
        await person.is_asked("Approve plan")
        await save(person, "plan")
        await person.press("y")
        await person.sees("Wiring up the flag")
        await save(person, "running")
        await person.is_asked("Review the work?")
        await person.press("n")
        app.use_theme(load_theme("light"))
        await save(person, "done-light")
        app.use_theme(load_theme("dark"))
        await person.sends("/undo")
        await person.is_asked("Undo?")
        await save(person, "undo")


async def set_up(launch):
    async with workbench(launch).run_test(size=(100, 26)) as pilot:
        await Person(pilot).sees("Watch the demo")
        await save(Person(pilot), "set-up")


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    FOLDER.mkdir(exist_ok=True)
    with scratch_launch(os.environ, attended=True) as launch:
        os.environ["HOME"] = str(launch.cwd.parent.resolve())
        asyncio.run(set_up(launch))
        asyncio.run(play(launch))
