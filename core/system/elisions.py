"""Finds a remark such as `# rest unchanged` that a model wrote in place of the text itself.

Words alone prove nothing, since files do hold such remarks. A line is an elision only if it reads
like one, the old text does not have it, and it stands where lines of the old text are gone.
"""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Final

from pilothouse.core.system.diffs import describe_change

_LONGEST_ELISION: Final = 160
_MOST_LINES_REWORDED: Final = 20
_ELLIPSIS: Final = r"\.\.\.|…"
# A comment anywhere in a line, or a whole line that opens with a bracket or an ellipsis.
_REMARK: Final = (
    r"(?:(?:^|[\s{])(?:#+|//+|/\*+|<!--|--|;+|%+)|^[*\[(<]|^(?=\.\.\.\s|…))"
    r"(?P<words>.*?)(?:\*/.*|-->.*)?$"
)
_THE_REST: Final = (
    r"(?:(?:all|the|your) )*"
    r"(?:rest|remainder|remaining|existing|previous|original|other|everything)"
)
_CODE: Final = r"(?:code|file|contents?|implementation|class|function|method|module|config|test)s?"
_AS_IT_WAS: Final = (
    r"(?:unchanged|unmodified|untouched|omitted|elided|(?:the )?same|(?:same )?as (?:before|is))"
    r"(?: here| below| above| for brevity| as before| from (?:the )?\w+)?"
)
# Each is matched against all of a remark's words, in lower case and without punctuation.
_PHRASES: Final = (
    rf"{_THE_REST}(?: \w+){{0,7}} {_AS_IT_WAS}",
    rf"{_THE_REST}(?: \w+){{0,3}} {_CODE}(?: goes)? here",
    rf"(?:keep |the )?(?:rest of|remainder of|existing)(?: the| your)?(?: \w+)? {_CODE}",
    rf"(?:(?:\w+ )?{_CODE} (?:\w+ )?)?{_AS_IT_WAS}",
    rf"unchanged(?: \w+)? (?:{_CODE}|lines)",
    r"(?:\w+ ){0,6}for brevity",
    r"no (?:other |further )?changes(?: below| above| here)",
)
_AFTER_AN_ELLIPSIS: Final = rf"(?:keep )?{_THE_REST}\b.*|.*\b{_AS_IT_WAS}|\d+ more lines"
"""An ellipsis leaves little doubt, so fewer words will do."""


def find_elision(old: str, new: str) -> str | None:
    """Returns a line of `new` that stands in for lines of `old`, if there is one."""
    old_lines = _bare_lines(old)
    new_lines = _bare_lines(new)
    added = Counter(new_lines) - Counter(old_lines)
    suspects = [line for line in added if _reads_like_an_elision(line)]
    if not suspects:
        return None
    if len(new_lines) < len(old_lines) / 2:
        return suspects[0]
    for removed, put_in in _changed_passages(old_lines, new_lines):
        suspect = next((line for line in put_in if line in suspects), None)
        if suspect and _drops_lines(removed, put_in):
            return suspect
    return None


def _changed_passages(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yields the lines that each passage lost, and those that it gained."""
    rows = describe_change("", "\n".join(old), "\n".join(new)).diff.split("\n")
    for is_changed, adjacent in groupby(rows, lambda row: row.startswith(("-", "+"))):
        if is_changed:
            passage = list(adjacent)
            removed = [row[1:] for row in passage if row.startswith("-")]
            yield removed, [row[1:] for row in passage if row.startswith("+")]


def _bare_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _reads_like_an_elision(line: str) -> bool:
    remark = re.search(_REMARK, line) if len(line) <= _LONGEST_ELISION else None
    if remark is None:
        return False
    words = " ".join(re.findall(r"\w+", remark["words"].lower()))
    is_phrase = any(re.fullmatch(phrase, words) for phrase in _PHRASES)
    if not words:
        return bool(re.fullmatch(rf"\s*(?:{_ELLIPSIS})[\s)\]]*", remark["words"]))
    if re.search(_ELLIPSIS, remark["words"]):
        return is_phrase or bool(re.fullmatch(_AFTER_AN_ELLIPSIS, words))
    # After code, as in `x = 1  # unchanged`, a remark is about that code.
    return is_phrase and remark.start() == 0


def _drops_lines(old_lines: list[str], new_lines: list[str]) -> bool:
    """A line that was only reworded is not dropped."""
    if len(old_lines) > min(len(new_lines), _MOST_LINES_REWORDED):
        return True
    return any(not difflib.get_close_matches(line, new_lines, n=1) for line in old_lines)
