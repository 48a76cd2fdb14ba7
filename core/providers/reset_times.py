"""Reads when a rate limit or a usage limit is lifted, from all the ways in which vendors say it.

A time of day with no zone is not read. The vendor's zone need not be ours, and a wrong guess could
cost hours, where trying again now and then costs minutes.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Final
from zoneinfo import ZoneInfo

from pilothouse.core.messages.types import Json

_NUMBER: Final = r"\d+(?:\.\d+)?"
_DURATION_PART: Final = rf"({_NUMBER}) ?(ms|milli|d|h|m|s)[a-z]*"
_DURATION: Final = rf"(?:{_DURATION_PART}(?:,? ?(?:and )?))+"
_SECONDS_BY_UNIT: Final = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_LEAD_IN: Final = r"(?:try again|retry|resets?|regain access)(?: (?:in|after|at|on))? "
_MOMENT: Final = r"(\d{4}-\d\d-\d\d)(?:t| at | )(\d\d:\d\d(?::\d\d)?)[.\d]* ?(z|utc|[+-]\d\d:?\d\d)"
_TIME_OF_DAY: Final = r"(\d\d?)(?::(\d\d))? ?([ap]m)? \(?(utc|\w+/[\w/-]+)"
_RESET_HEADER: Final = r"(?:x|anthropic)-ratelimit-(?:.+-)?reset(?:-.+)?"
_SMALLEST_TIMESTAMP: Final = 1e9
"""A larger number is a moment, and a smaller one a number of seconds."""
_SMALLEST_TIMESTAMP_IN_MS: Final = 1e12
_LONGEST_MESSAGE: Final = 2000
_LONGEST_BELIEVABLE: Final = 400 * 86_400.0


def reset_in_body(fields: Json, message: str, now: float) -> float | None:
    """Returns the seconds until the limit is lifted, by an error's fields or else its message."""
    for name in ("resets_in_seconds", "resets_at"):
        if seconds := _seconds_until(str(fields.get(name)), now):
            return seconds
    metadata = fields.get("metadata")  # Where OpenRouter puts the headers.
    headers = metadata.get("headers") if isinstance(metadata, dict) else None
    if isinstance(headers, dict) and (seconds := reset_in_headers(headers, now)):
        return seconds
    message = message[:_LONGEST_MESSAGE]
    for lead_in in re.finditer(_LEAD_IN, message, re.IGNORECASE):
        if seconds := _read_wording(message[lead_in.end() :], now):
            return seconds
    return None


def reset_in_headers(headers: Mapping[str, object], now: float) -> float | None:
    """Returns the seconds until every allowance that is used up has been renewed."""
    lowered = {name.lower(): str(value) for name, value in headers.items()}
    return max(_resets_of_spent_allowances(lowered, now), default=None)


def _resets_of_spent_allowances(headers: Mapping[str, str], now: float) -> Iterator[float]:
    for name, value in headers.items():
        if not re.fullmatch(_RESET_HEADER, name):
            continue
        # Every allowance is listed, including a day's or a week's that has plenty left.
        remaining = headers.get(name.replace("reset", "remaining"))
        status = headers.get(name.replace("reset", "status"))
        is_the_only_one = name == "x-ratelimit-reset" and remaining is None
        is_spent = remaining == "0" or status == "rejected" or is_the_only_one
        if is_spent and (seconds := _seconds_until(value, now)):
            yield seconds


def _seconds_until(value: str, now: float) -> float | None:
    """Reads a number of seconds, a timestamp, a duration or a moment."""
    if not re.fullmatch(_NUMBER, value):
        return _read_wording(value, now)
    number = float(value)
    if number > _SMALLEST_TIMESTAMP_IN_MS:
        number /= 1000
    return _if_believable(number - now if number > _SMALLEST_TIMESTAMP else number)


def _read_wording(text: str, now: float) -> float | None:
    """Reads the moment, the time of day or the duration with which `text` starts."""
    with suppress(ValueError, KeyError, OSError):  # No such date or zone.
        if found := re.match(_MOMENT, text, re.IGNORECASE):
            day, time, zone = found.groups()
            offset = "+00:00" if zone.isalpha() else zone
            return _if_believable(datetime.fromisoformat(f"{day}T{time}{offset}").timestamp() - now)
        if found := re.match(_TIME_OF_DAY, text, re.IGNORECASE):
            return _until_time_of_day(found, now)
        if found := re.match(_DURATION, text.lower()):
            parts = re.findall(_DURATION_PART, found[0])
            return _if_believable(sum(float(n) * _SECONDS_BY_UNIT[unit] for n, unit in parts))
    return None


def _until_time_of_day(found: re.Match[str], now: float) -> float:
    hour = int(found[1])
    if half_of_day := found[3]:
        hour = hour % 12 + (12 if half_of_day.lower() == "pm" else 0)
    there = datetime.fromtimestamp(now, ZoneInfo(found[4]))
    reset = there.replace(hour=hour, minute=int(found[2] or 0), second=0, microsecond=0)
    if reset <= there:
        reset += timedelta(days=1)
    return reset.timestamp() - now


def _if_believable(seconds: float) -> float | None:
    return seconds if 0 < seconds < _LONGEST_BELIEVABLE else None
