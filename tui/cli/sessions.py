"""`pilothouse sessions`: lists the stored sessions, or those in which something was said."""

import argparse
import json
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line, printable
from pilothouse.core.session.listing import SessionSummary, list_sessions, summarise
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes

_LONGEST_PASSAGE: Final = 200


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if args.search is not None:
        return _search(Home.find(environ), args.search, as_json=args.json)
    sessions = list_sessions(Home.find(environ).sessions)
    if args.json:
        print(json.dumps([asdict(session) for session in sessions]))
        return exit_codes.DONE
    if not sessions:
        print("There are no sessions yet. Start one with: pilothouse")
    for session in sessions:
        _print_session(session)
    return exit_codes.DONE


def _search(home: Home, text: str, *, as_json: bool) -> int:
    """Without `as_json`, each session is printed as soon as it is found."""
    from pilothouse.core.client.finding import find_sessions

    if not text.strip():
        raise UserError("--search needs some words. Leave it out to list every session.")
    rows = []
    for card, passage in find_sessions(home, text):
        for session in summarise([home.sessions / card.id / LOG_NAME]):
            rows.append(asdict(session) | {"match": passage._asdict() if passage else None})
            if not as_json:
                _print_session(session)
            if passage and not as_json:
                quote = one_line(passage.text, _LONGEST_PASSAGE)
                print(printable(f"    {passage.speaker}: {quote}"), flush=True)
    if as_json:
        print(json.dumps(rows))
    elif not rows:
        print("No session has those words. Try fewer.")
    return exit_codes.DONE


def _print_session(session: SessionSummary) -> None:
    updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated))
    print(printable(f"{session.id}  {session.status:<14}  {updated}  {session.cwd}"))
    print(printable(f"    {session.title}"))
    if session.reason:
        print(printable(f"    {session.reason}"))
