"""`pilothouse`: opens the workbench, with the engine in a process of its own."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from pilothouse.core.base.text import printable
from pilothouse.core.client.spawn import EngineSocket, connect_or_spawn
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import launch_from
from pilothouse.tui.cli.full_screen import open_workbench, print_if_possible, require_terminal
from pilothouse.tui.cli.importing import import_quickly

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Connection
    from pilothouse.themes.loader import Theme
    from pilothouse.tui.app import MakeCover, Workbench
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
        await asyncio.to_thread(import_quickly, "pilothouse.tui.session.controller")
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
    _print_ways_back(app, launch)
    return app.return_code or exit_codes.DONE


def _print_ways_back(app: "Workbench", launch: Launch) -> None:
    """Says which runs go on, of all that the window has shown, and how to return to the last."""
    current = app.switcher.current
    others = {*app.switcher.shelf.bookmarks, *(session.id for session in app.sessions)}
    others.discard(current.id if current else None)
    if others:
        _print_other_runs(Home.find(launch.environ), others)
    for session in app.sessions:
        ready = session.view.ready if session.view else None
        if session is not current and ready and ready.unsaved:
            print_if_possible(f"The latest part of session {ready.session} was not saved.")
    if current:
        _print_how_to_return(current)


def _print_other_runs(home: Home, session_ids: set[str | None]) -> None:
    from pilothouse.core.client.board import CardList
    from pilothouse.core.protocol.cards import IN_TURN_STATES

    for card in CardList(home).cards(stored=0):
        if card.id in session_ids and card.state in IN_TURN_STATES:
            state = "waits for you" if card.state == "waiting" else "goes on"
            line = f"“{card.title}” {state}. To come back to it: pilothouse attach {card.id}"
            print_if_possible(printable(line))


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
