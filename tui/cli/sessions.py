"""`pilothouse sessions`."""

import argparse
import json
import time
from collections.abc import Mapping
from dataclasses import asdict

from pilothouse.core.base.text import printable
from pilothouse.core.session.listing import list_sessions
from pilothouse.core.settings.home import Home


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    sessions = list_sessions(Home.find(environ).sessions)
    if args.json:
        print(json.dumps([asdict(session) for session in sessions]))
        return 0
    if not sessions:
        print("There are no sessions yet. Start one with: pilothouse")
    for session in sessions:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated))
        print(printable(f"{session.id}  {session.status:<14}  {when}  {session.cwd}"))
        print(printable(f"    {session.title}"))
    return 0
