"""`pilothouse`: opens the workbench."""

import argparse
import asyncio
import os
import sys
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from pilothouse.core.errors import UserError
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.text import printable
from pilothouse.themes.loader import DEFAULT, load_theme
from pilothouse.tui.cli.arguments import launch_from

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Connection
    from pilothouse.core.providers.model import Model
    from pilothouse.tui.app import Workbench


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if not at_a_terminal():
        raise UserError(
            "The workbench needs a terminal. In a pipe or a script, use: pilothouse run"
        )
    app = open_workbench(launch_from(args, environ, attended=True), " ".join(args.prompt))
    if app.return_value == "demo":
        from pilothouse.tui.cli.demo import show_demo

        return show_demo(environ, app.palette.theme.id)
    if app.view and app.view.ready and app.view.has_history:
        print(f"To go on with this session: pilothouse --resume {app.view.ready.session}")
    return app.return_code or 0


def at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def first_theme(option: object, environ: Mapping[str, str]) -> str:
    """A quick look at the settings, so that the first frame has the right colours."""
    file, saved = Home.find(environ).settings, None
    with suppress(OSError, ValueError):
        saved = tomllib.loads(file.read_text("utf-8-sig")).get("theme")
    sources = {"--theme": option, "PILOTHOUSE_THEME": environ.get("PILOTHOUSE_THEME"), file: saved}
    for source, name in sources.items():
        try:
            if name:
                return load_theme(str(name)).id
        except UserError as error:
            raise UserError(f"{source}: {error}") from None
    return DEFAULT


def open_workbench(
    launch: Launch, prompt: str, *, model: "Model | None" = None, banner: str = ""
) -> "Workbench":
    async def connect() -> "Connection":
        engine = await asyncio.to_thread(import_module, "pilothouse.core.engine")
        connection: Connection = engine.Engine(launch, model)
        return connection

    theme = load_theme(first_theme(launch.options.get("theme"), launch.environ))
    # Textual reads this once, on import. Its own 100 ms would be half of what an interrupt has.
    os.environ.setdefault("ESCDELAY", "25")
    from pilothouse.tui.app import Workbench

    app = Workbench(connect, theme, opening=prompt, banner=banner)
    app.run()
    if unsent := app.unsent_text:
        print(f"Not sent:\n{printable(unsent)}", file=sys.stderr)
    if app.failure:
        raise app.failure
    return app
