"""Lengths of time, and times of day, as people write them."""

import re
import time
from typing import Final

_NUMBER: Final = r"\d+(?:\.\d+)?"
_UNIT: Final = r"d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?"
_PART: Final = rf"({_NUMBER}) *({_UNIT})"
_SECONDS_BY_INITIAL: Final = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_MAX_LENGTH: Final = 60
_PLAIN_TIME_WITHIN: Final = 12 * 3600


def parse_duration(text: str) -> float | None:
    """Returns the seconds in `90s`, `1h 30m` or `10 minutes`. A bare number is seconds.

    Returns None if the text is unreadable or comes to zero.
    """
    text = text.strip().lower()
    if re.fullmatch(_NUMBER, text):
        text += "s"
    if len(text) > _MAX_LENGTH or not re.fullmatch(rf"(?:{_PART} *)+", text):
        return None
    parts = re.findall(_PART, text)
    seconds = sum(float(number) * _SECONDS_BY_INITIAL[unit[0]] for number, unit in parts)
    return seconds or None


def format_duration(seconds: float) -> str:
    """Returns a duration such as `4.2s`, `3m 07s` or `1h 05m`."""
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {seconds:02}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m"


def format_clock_time(moment: float, now: float | None = None) -> str:
    """Returns a moment in local time, such as `14:05:30`, or `Jan 02 14:05` if it is far off."""
    is_near = abs(moment - (time.time() if now is None else now)) < _PLAIN_TIME_WITHIN
    return time.strftime("%H:%M:%S" if is_near else "%b %d %H:%M", time.localtime(moment))
