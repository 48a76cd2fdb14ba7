"""`pilothouse attach`."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from pilothouse.core.client import sockets
from pilothouse.core.session.store import chosen_log, folder_of, header_of, newest_first
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import working_folder
from pilothouse.tui.cli.workbench import host_and_show


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    """A run that has ended meanwhile is opened all the same, to see how it went."""
    home, cwd = Home.find(environ), working_folder().resolve()
    log = (args.id is None and _running(home, cwd)) or chosen_log(home.sessions, args.id, cwd)
    options = {"theme": args.theme} if args.theme else {}
    return host_and_show(
        Launch(folder_of(log), environ, options, resume=log.parent.name, debug=args.debug)
    )


def _running(home: Home, cwd: Path) -> Path | None:
    """The latest, from this folder if one is."""
    running = []
    for log in newest_first(home.sessions):
        if connection := sockets.connect(home.sockets, log.parent.name):
            connection.close()
            running.append(log)
    return min(running, key=lambda log: header_of(log).get("cwd") != str(cwd), default=None)
