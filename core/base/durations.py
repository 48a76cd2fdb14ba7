"""Lengths of time as people write them."""

import re
from typing import Final

_PART: Final = (
    r"(\d+(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
)
_SECONDS: Final = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def parse_duration(text: str) -> float | None:
    """Seconds in `90s`, `1h 30m` or `10 minutes`. A bare number is seconds. None if unreadable."""
    text = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        text += "s"
    if len(text) > 60 or not re.fullmatch(rf"(?:{_PART} *)+", text):
        return None
    return sum(float(count) * _SECONDS[unit[0]] for count, unit in re.findall(_PART, text)) or None


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes}m {second:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"
