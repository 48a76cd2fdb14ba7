"""Images that are pasted from the clipboard, or dragged into the terminal."""

import base64
import shutil

import pytest
from PIL import Image
from textual import events

from pilothouse.core.base.errors import UserError
from pilothouse.tui.prompt.dropped_files import dropped_images, from_windows
from pilothouse.tui.terminal.clipboard import Copied, read_clipboard
from support.screen import at_the_workbench
from support.script import says

NAME = "Ann's shot (é).png"
BY_TYPE = """case "$*" in
*TARGETS|*--list-types) printf 'text/html\\nimage/png\\n';;
*image/png) %s;;
*) exit 1;;
esac"""
MACOS = """case "$2" in
*info) echo '«class PNGf», 3';;
*PNGf*) echo '«data PNGf504E47»';;
esac"""
WINDOWS = f"printf 'image\\r\\n{base64.b64encode(b'PNG').decode()}\\r\\n'"


def picture(path):
    Image.new("RGB", (30, 20), "red").save(path)
    return path


def stand_in(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.mark.parametrize(
    ("pasted", "count"),
    [
        ("DIR/Ann's shot (é).png", 1),
        (r"DIR/Ann\'s\ shot\ \(é\).png ", 1),
        (r"'DIR/Ann'\''s shot (é).png' DIR/b.JPG", 2),
        ('"DIR/Ann\'s shot (é).png"', 1),
        ("file://DIR/Ann%27s%20shot%20(%C3%A9).png\r\nfile://localhostDIR/b.JPG\r\n", 2),
        ("~/b.JPG", 1),
        ("b.JPG", 0),
        ("see DIR/b.JPG", 0),
        ("DIR/b.JPG DIR/missing.png", 0),
        (f"/{'x' * 5000}\0.png", 0),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_dragged_file_is_known_however_it_is_quoted(tmp_path, pasted, count):
    files = [picture(tmp_path / NAME), picture(tmp_path / "b.JPG")]
    found = dropped_images(pasted.replace("DIR", str(tmp_path)), {"HOME": str(tmp_path)})
    assert len(found) == count
    assert set(found) <= set(files)


def test_paths_of_windows_are_found_under_wsl(tmp_path):
    file = picture(tmp_path / "a b.png")
    pasted = f'"//wsl.localhost/Ubuntu{file}"'.replace("/", "\\")
    assert dropped_images(pasted, {"WSL_DISTRO_NAME": "Ubuntu"}) == [file]
    assert from_windows(r"C:\Users\Ann\a.png") == "/mnt/c/Users/Ann/a.png"


@pytest.mark.parametrize(
    ("program", "script", "variables", "platform"),
    [
        ("xclip", BY_TYPE % "printf PNG", {"DISPLAY": "none", "WAYLAND_DISPLAY": "none"}, "linux"),
        ("wl-paste", BY_TYPE % "printf PNG", {"WAYLAND_DISPLAY": "none"}, "linux"),
        ("osascript", MACOS, {}, "darwin"),
        ("powershell.exe", WINDOWS, {"WSL_DISTRO_NAME": "Ubuntu"}, "linux"),
    ],
    ids=["x11", "wayland", "macos", "wsl"],
)
def test_each_desktop_s_clipboard_is_read(tmp_path, program, script, variables, platform):
    stand_in(tmp_path, program, script)
    assert read_clipboard({"PATH": str(tmp_path), **variables}, platform) == Copied(image=b"PNG")


def test_a_clipboard_out_of_reach_says_what_to_do(tmp_path):
    stand_in(tmp_path, "osascript", MACOS)
    with pytest.raises(UserError, match="image's path"):
        read_clipboard({"PATH": str(tmp_path), "SSH_CONNECTION": "yes"}, "darwin")
    with pytest.raises(UserError, match="needs wl-clipboard"):
        read_clipboard({"PATH": str(tmp_path), "WAYLAND_DISPLAY": "none"}, "linux")


async def test_a_pasted_image_outlasts_its_file_and_the_workbench(bench, tmp_path):
    file = picture(tmp_path / "copied.png")
    stand_in(tmp_path, "xclip", BY_TYPE % f"cat {file}")
    bench.environ |= {"DISPLAY": "none", "SSH_CONNECTION": "yes"}
    bench.environ["PATH"] = f"{tmp_path}:{bench.environ['PATH']}"
    async with at_the_workbench(bench) as person:
        await person.press("a", "ctrl+v", "backspace", "backspace", "ctrl+v", "ctrl+w")
        assert person.ui.prompt.text == "a"
        await person.press("ctrl+v")
        await person.sees(": 30×20]")
    file.unlink()
    async with at_the_workbench(bench, says("Red."), says("Gone.")) as person:
        await person.sees(": 30×20]")
        await person.press("enter")
        await person.sees("Done")
        shutil.rmtree(bench.home / "pasted")
        await person.press("up", "enter")
        await person.sees("no longer kept")
        await person.sees("Gone.")
    images = [len(message.images) for message in bench.server.requests[1].messages]
    assert images == [1, 0, 0]


async def test_a_dragged_path_becomes_an_image_unless_it_is_wanted_as_a_path(bench):
    file = picture(bench.root / "a.png")
    broken = bench.root / "broken.png"
    broken.write_text("not an image")
    async with at_the_workbench(bench) as person:
        prompt = person.ui.prompt
        person.app.post_message(events.Paste(str(file)))
        await person.sees(": a.png]")
        await person.press("alt+u")
        assert prompt.text == str(file)
        for typed, path in (("!cp ", file), ("see ", broken)):
            prompt.clear()
            prompt.type(typed)
            person.app.post_message(events.Paste(str(path)))
            await person.pilot.pause()
            assert prompt.text == f"{typed}{path}"
        await person.sees("No image was pasted")
