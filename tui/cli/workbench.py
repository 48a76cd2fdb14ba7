"""`pilothouse`: opens the workbench."""

import argparse
import gc
import os
import sys
import termios
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.client.spawn import connect_or_spawn
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import launch_from

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Connection
    from pilothouse.core.session.replay import Replay
    from pilothouse.themes.loader import Theme
    from pilothouse.tui.app import Connect, Workbench


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    return host_and_show(launch_from(args, environ, attended=True), " ".join(args.prompt))


def host_and_show(launch: Launch, prompt: str = "") -> int:
    require_terminal()
    first = [
        connect_or_spawn(launch)
    ]  # Before Textual is imported, so that both halves load at once.

    async def connect(launch: Launch) -> "Connection":
        import asyncio

        await asyncio.to_thread(import_module, "pilothouse.tui.session.controller")
        from pilothouse.core.client.remote import RemoteConnection

        return await RemoteConnection.open(launch, first.pop() if first else None)

    app = open_workbench(launch, connect, prompt)
    if app.return_value == "demo":
        from pilothouse.tui.cli.demo import show_demo

        return show_demo(launch.environ, app.palette.theme)
    if app.link and (view := app.link.view).ready and view.has_history:
        if view.working and not app.link.stopped:
            _say(f"The run goes on. To come back to it: pilothouse attach {view.ready.session}")
        else:
            _say(f"To go on with this session: pilothouse --resume {view.ready.session}")
    return app.return_code or 0


def at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def require_terminal() -> None:
    if not at_a_terminal():
        raise UserError(
            "The workbench needs a terminal. In a pipe or a script, use: pilothouse run"
        )


def first_theme(option: object, environ: Mapping[str, str]) -> "Theme":
    """A quick look at the settings, so that the first frame has the right colours."""
    import tomllib

    from pilothouse.themes.loader import DEFAULT, load_theme

    home, saved = Home.find(environ), None
    with suppress(OSError, ValueError):
        saved = tomllib.loads(home.settings.read_text("utf-8-sig")).get("theme")
    if option:
        return load_theme(str(option), home.themes)
    with suppress(UserError):  # The workbench says what is wrong with it.
        return load_theme(str(environ.get("PILOTHOUSE_THEME") or saved or DEFAULT), home.themes)
    return load_theme(DEFAULT)


def open_workbench(
    launch: Launch,
    connect: "Connect",
    prompt: str = "",
    *,
    theme: "Theme | None" = None,
    banner: str = "",
    replay: "Replay | None" = None,
) -> "Workbench":
    # Textual reads this once, on import. Its own 100 ms would be half of what an interrupt has.
    os.environ.setdefault("ESCDELAY", "25")
    # The panes pace their own painting. At Textual's 60 a key would wait up to 17 ms more.
    os.environ.setdefault("TEXTUAL_FPS", "500")
    if os.environ.get("NO_COLOR") == "":
        del os.environ["NO_COLOR"]
    with _terminal_held():
        gc.disable()  # Imports make no garbage.
        from pilothouse.tui.app import Workbench

        theme = theme or first_theme(launch.options.get("theme"), launch.environ)
        app = Workbench(launch, connect, theme, opening=prompt, banner=banner, replay=replay)
        gc.freeze()
        gc.enable()
        app.run()
    if unsent := app.unsent_text:
        _say(f"Not sent:\n{printable(unsent)}")
    if app.failure:
        raise app.failure
    return app


@contextmanager
def _terminal_held() -> Iterator[None]:
    """Keeps early keys as they were typed, and puts the window's title back afterwards."""
    before = termios.tcgetattr(terminal := sys.stdin.fileno())
    held = [before[0] & ~termios.ICRNL, *before[1:3], before[3] & ~(termios.ICANON | termios.ECHO)]
    termios.tcsetattr(terminal, termios.TCSANOW, [*held, *before[4:]])
    os.write(1, b"\x1b[22;2t")
    try:
        yield
    finally:
        with suppress(OSError, termios.error):  # The terminal may have closed.
            termios.tcsetattr(terminal, termios.TCSANOW, before)
            os.write(1, b"\x1b]2;\x07\x1b[23;2t")


def _say(text: str) -> None:
    with suppress(OSError):
        os.write(1, f"{text}\n".encode(errors="replace"))
