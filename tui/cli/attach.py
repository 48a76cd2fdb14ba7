"""`pilothouse attach`: opens the workbench on a session that is running."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from pilothouse.core.client import sockets
from pilothouse.core.session.store import belongs_to, choose_log, logs_with_sockets, starting_folder
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import working_folder
from pilothouse.tui.cli.workbench import host_and_show


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    """Opens a run that has ended meanwhile all the same, to see how it went."""
    home = Home.find(environ)
    cwd = working_folder().resolve()
    log = _latest_running_log(home, cwd) if args.id is None else None
    if log is None:
        log = choose_log(home.sessions, args.id, cwd)
    options = {"theme": args.theme} if args.theme else {}
    return host_and_show(
        Launch(starting_folder(log), environ, options, resume=log.parent.name, debug=args.debug)
    )


def _latest_running_log(home: Home, cwd: Path) -> Path | None:
    """Returns the latest running session in this folder, or else the latest in any."""
    logs = logs_with_sockets(home.sessions)
    running = [log for log in logs if _is_listening(home, log.parent.name)]
    for log in running:
        if belongs_to(log, cwd):
            return log
    return running[0] if running else None


def _is_listening(home: Home, session: str) -> bool:
    connection = sockets.connect(home.sockets, session)
    if connection is None:
        return False
    connection.close()
    return True
