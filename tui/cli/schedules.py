"""`pilothouse schedules`: lists, cancels and restarts scheduled runs."""

import argparse
import asyncio
import json
from collections.abc import Mapping
from typing import Final

from pilothouse.core.agents.schedules import StoredSchedule, UnreadableSchedule, all_schedules
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.session.log import is_live
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.printing import print_to_stderr
from pilothouse.tui.cli.stop import stop_session

_Schedule = StoredSchedule | UnreadableSchedule

_NO_SCHEDULES: Final = (
    "There are no schedules. Make one with: pilothouse run --every 6h --max-cost 2 PROMPT"
)


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    home = Home.find(environ)
    schedules = all_schedules(home)
    if args.verb == "cancel":
        _cancel(_find(schedules, args.id), home)
    elif args.verb == "restart":
        _restart(_find(schedules, args.id), environ, debug=args.debug)
    else:
        _print_list(schedules, as_json=args.json)
    return exit_codes.DONE


def _find(schedules: list[_Schedule], part_of_id: str | None) -> _Schedule:
    matches = [stored for stored in schedules if part_of_id and part_of_id in stored.session]
    if len(matches) != 1:
        raise UserError("Name one schedule by its id. List them with: pilothouse schedules")
    return matches[0]


def _cancel(stored: _Schedule, home: Home) -> None:
    if is_live(home.sessions / stored.session / LOG_NAME):
        stop_session(home, stored.session)
    stored.path.unlink(missing_ok=True)
    print(f"Schedule {stored.session} is cancelled.")


def _restart(stored: _Schedule, environ: Mapping[str, str], *, debug: bool) -> None:
    if isinstance(stored, UnreadableSchedule):
        raise UserError(stored.in_words)
    if not stored.is_running:
        for warning in asyncio.run(stored.restart(environ, debug=debug)):
            print_to_stderr(warning)
    print(f"Schedule {stored.session} is running.")


def _print_list(schedules: list[_Schedule], *, as_json: bool) -> None:
    rows = [_describe(stored) for stored in schedules]
    if as_json:
        print(json.dumps(rows))
        return
    if not rows:
        print(_NO_SCHEDULES)
    for row in rows:
        print(printable(f"{row['id']}  {row['status']}  {row['what']}"))


def _describe(stored: _Schedule) -> dict[str, object]:
    if isinstance(stored, UnreadableSchedule):
        return {"id": stored.session, "status": "unreadable", "next": None, "what": stored.in_words}
    return {
        "id": stored.session,
        "status": "running" if stored.is_running else "stopped",
        "next": stored.schedule.at,
        "what": stored.in_words,
    }
