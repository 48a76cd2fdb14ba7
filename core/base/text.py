"""Makes outside text safe to store, send and show."""

import re
from collections.abc import Sequence
from typing import Any, Final

from pilothouse.core.base.screen import TERMINAL_CODE, Screen

FENCE_LENGTH: Final = 3
"""The fewest backticks that open a block of code in Markdown."""
_SURROGATE: Final = re.compile("[\ud800-\udfff]")
_UNPRINTABLE: Final = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
)
_CONTROL_PICTURES: Final = 0x2400
"""Where Unicode's symbols for the control characters begin."""


def clean(text: str) -> str:
    """Replaces NULs and lone surrogates, which JSON encoders and servers reject."""
    if not text.isascii() and _SURROGATE.search(text):
        # The round trip also joins a pair whose halves arrived in separate deltas.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\x00", "\ufffd")


def clean_json(value: Any) -> Any:
    """Applies `clean` to every string in a JSON value, keys included."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list | tuple):
        return [clean_json(item) for item in value]
    if isinstance(value, dict):
        return {clean(key): clean_json(item) for key, item in value.items()}
    return value


def printable(text: str) -> str:
    """Spells out control characters, so that text can neither drive a terminal nor hide in one."""
    return _UNPRINTABLE.sub(_spell_out, clean(text).replace("\r\n", "\n"))


def _spell_out(match: re.Match[str]) -> str:
    code_point = ord(match[0])
    if code_point < ord(" "):
        return chr(_CONTROL_PICTURES + code_point)
    return f"<U+{code_point:04X}>"


def one_line(text: str, limit: int = 400) -> str:
    """Collapses white space, and cuts the text to `limit` characters."""
    # Only the start is looked at, so that a huge text costs no more than a short one.
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def clip(text: str, limit: int) -> str:
    """Keeps the head and the tail of a text that is longer than `limit` characters."""
    if len(text) <= limit:
        return text
    half = max(1, limit // 2)
    left_out = len(text) - 2 * half
    return f"{text[:half]}\n[… {left_out:,} characters left out …]\n{text[-half:]}"


def counted(count: int, noun: str) -> str:
    """Returns a phrase such as `1 file` or `1,200 files`."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def first_few(names: Sequence[str], most: int) -> str:
    """Returns a phrase such as `a, b and 3 more`, which has at most `most` names."""
    named = ", ".join(names[:most])
    unnamed_count = len(names) - most
    return f"{named} and {unnamed_count:,} more" if unnamed_count > 0 else named


def code_span(text: str) -> str:
    """Returns `text` as inline Markdown code, whatever backticks it holds."""
    if "`" not in text:
        return f"`{text}`"
    ticks = "`" * (_longest_backtick_run(text) + 1)
    return f"{ticks} {text} {ticks}"


def fenced(text: str, language: str = "") -> str:
    """Returns `text` as a Markdown code block, whatever backticks it holds."""
    ticks = "`" * max(FENCE_LENGTH, _longest_backtick_run(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def as_displayed(output: str, *, colour: bool = False) -> str:
    """Returns what a terminal would be left showing: overwrites applied and other codes dropped."""
    if not TERMINAL_CODE.search(output):
        return output
    screen = Screen(colour=colour)
    screen.write(output)
    return screen.text()
