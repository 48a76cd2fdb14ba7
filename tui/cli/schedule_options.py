"""Reads `--at` and `--every`, which make a schedule of a run or a workflow."""

import re
import time
from datetime import datetime, timedelta

from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import RunWorkflow, Schedule, Submit


def schedule_from(work: Submit | RunWorkflow, at: str | None, every: str | None) -> Schedule:
    """Without `at` the first run is now, and without `every` it is the only one."""
    interval = _parse_interval(every) if every else None
    start = _parse_start(at.strip()) if at else time.time()
    return Schedule(work=work, at=start, every=interval)


def _parse_interval(text: str) -> float:
    seconds = parse_duration(text)
    if seconds is None:
        raise UserError(f"--every cannot be {text!r}. Write it like 30m or 6h.")
    return seconds


def _parse_start(text: str) -> float:
    """Returns the Unix time that a time of day, a delay or a date stands for."""
    now = datetime.now()
    try:
        if clock := re.fullmatch(r"(\d\d?):(\d\d)", text):
            return _next_time_of_day(now, hour=int(clock[1]), minute=int(clock[2])).timestamp()
        ends_in_unit = text[-1:].isalpha()
        if ends_in_unit and (delay := parse_duration(text.removeprefix("+"))):
            return now.timestamp() + delay
        start = datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise UserError(
            f"--at cannot be {text!r}. Write it like 02:30, '2027-01-05 09:00' or 2h."
        ) from None
    if start < now.timestamp():
        raise UserError(f"--at {text} is in the past. Give a later time.")
    return start


def _next_time_of_day(now: datetime, hour: int, minute: int) -> datetime:
    today = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
    return today if today > now else today + timedelta(days=1)
