"""`pilothouse schedules`, and the options that make one."""

import argparse
import json
import re
import time
from collections.abc import Mapping
from datetime import datetime, timedelta

from pilothouse.core.agents.schedules import stored_schedules
from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.protocol.commands import RunWorkflow, Schedule, Submit
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import stop


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    every = stored_schedules(Home.find(environ))
    rows = [
        {
            "id": one.session,
            "status": "running" if one.is_running else "stopped",
            "next": one.schedule.at,
            "what": one.in_words,
        }
        for one in every
    ]
    if args.verb is None:
        lines = (f"{row['id']}  {row['status']}  {row['what']}" for row in rows)
        none = (
            "There are no schedules. Make one with: pilothouse run --every 6h --max-cost 2 PROMPT"
        )
        print(json.dumps(rows) if args.json else printable("\n".join(lines)) or none)
        return 0
    if len(matches := [one for one in every if args.id and args.id in one.session]) != 1:
        raise UserError("Name one schedule by its id. List them with: pilothouse schedules")
    if args.verb == "cancel":
        if matches[0].is_running:
            stop.main(argparse.Namespace(id=matches[0].session), environ)
        matches[0].path.unlink(missing_ok=True)
    elif not matches[0].is_running:
        matches[0].restart(environ)
    print(
        f"Schedule {matches[0].session} is {'cancelled' if args.verb == 'cancel' else 'running'}."
    )
    return 0


def schedule_of(work: Submit | RunWorkflow, at: str | None, every: str | None) -> Schedule:
    if (interval := parse_duration(every) if every else None) is None and every:
        raise UserError(f"--every cannot be {every!r}. Write it like 30m or 6h.")
    return Schedule(work=work, at=_moment(at.strip()) if at else time.time(), every=interval)


def _moment(text: str) -> float:
    now = datetime.now()
    try:
        if clock := re.fullmatch(r"(\d\d?):(\d\d)", text):
            today = now.replace(hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0)
            return (today if today > now else today + timedelta(days=1)).timestamp()
        if text[-1:].isalpha() and (wait := parse_duration(text.removeprefix("+"))):
            return now.timestamp() + wait
        moment = datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise UserError(
            f"--at cannot be {text!r}. Write it like 02:30, '2027-01-05 09:00' or 2h."
        ) from None
    if moment < now.timestamp():
        raise UserError(f"--at {text} is in the past. Give a later time.")
    return moment
