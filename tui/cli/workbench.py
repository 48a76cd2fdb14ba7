"""`pilothouse`: opens the workbench, with the engine in a process of its own."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from pilothouse.core.client.spawn import EngineSocket, connect_or_spawn
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import launch_from
from pilothouse.tui.cli.full_screen import open_workbench, print_if_possible, require_terminal

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Connection
    from pilothouse.themes.loader import Theme
    from pilothouse.tui.app import MakeCover
    from pilothouse.tui.session.open_session import OpenSession


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    return host_and_show(launch_from(args, environ, attended=True), " ".join(args.prompt))


def host_and_show(launch: Launch, prompt: str = "") -> int:
    """Finds or starts the launch's engine, and shows its session. Returns the exit code."""
    require_terminal()
    launch = replace(launch, offers_check=True, offers_worktree=True)
    # Before Textual is imported, so that both halves load at once. Only the first session has it.
    return show_window(launch, [connect_or_spawn(launch)], prompt)


def show_window(
    launch: Launch,
    unused_sockets: list[EngineSocket],
    prompt: str = "",
    *,
    theme: "Theme | None" = None,
    cover: "MakeCover | None" = None,
) -> int:
    """Runs the window, whose sessions have engines in processes of their own."""

    async def connect(launch: Launch) -> "Connection":
        import asyncio

        # In a thread, so that the screen takes keys while pydantic and the protocol load.
        await asyncio.to_thread(import_module, "pilothouse.tui.session.controller")
        from pilothouse.core.client.process_log import open_process_log
        from pilothouse.core.client.remote import RemoteConnection

        open_process_log(launch.environ, debug=launch.debug)
        engine_socket = unused_sockets.pop() if unused_sockets else None
        return await RemoteConnection.open(launch, engine_socket)

    app = open_workbench(launch, connect, prompt, theme=theme, cover=cover)
    from pilothouse.tui.ui import SHOW_DEMO

    if app.return_value == SHOW_DEMO:
        from pilothouse.tui.cli.demo import show_demo

        return show_demo(launch.environ, app.palette.theme)
    for session in app.sessions:
        _print_how_to_return(session)
    return app.return_code or exit_codes.DONE


def _print_how_to_return(session: "OpenSession") -> None:
    view = session.view
    if not (view and view.ready and view.has_history):
        return
    session_id = view.ready.session
    if view.ready.unsaved:
        print_if_possible("The latest part of this session was not saved.")
    if view.working and not session.is_stopped:
        print_if_possible(f"The run goes on. To come back to it: pilothouse attach {session_id}")
    else:
        print_if_possible(f"To go on with this session: pilothouse --resume {session_id}")
