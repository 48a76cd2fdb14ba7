"""`pilothouse sessions`: lists the stored sessions."""

import argparse
import json
import time
from collections.abc import Mapping
from dataclasses import asdict

from pilothouse.core.base.text import printable
from pilothouse.core.session.listing import list_sessions
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    sessions = list_sessions(Home.find(environ).sessions)
    if args.json:
        print(json.dumps([asdict(session) for session in sessions]))
        return exit_codes.DONE
    if not sessions:
        print("There are no sessions yet. Start one with: pilothouse")
    for session in sessions:
        updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated))
        print(printable(f"{session.id}  {session.status:<14}  {updated}  {session.cwd}"))
        print(printable(f"    {session.title}"))
    return exit_codes.DONE
