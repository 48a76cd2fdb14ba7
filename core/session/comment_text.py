"""Words comments as one message to the model."""

import re
from collections.abc import Sequence
from typing import Final

from pilothouse.core.prompts.loader import prompt
from pilothouse.core.session.comments import Comment
from pilothouse.core.session.places import Location, describe_place

_MOST_LINES_QUOTED: Final = 30
_QUOTED_LINE: Final = r"(?m)^ *\d+ │.*$"


def review_message(located: Sequence[tuple[Comment, Location]], summary: str) -> str:
    """The comments come in the order of their files and lines."""
    opening = prompt("comments")
    if any(comment.is_finding for comment, _ in located):
        opening += f" {prompt('findings')}"
    parts = [opening, summary] if summary else [opening]
    in_order = sorted(located, key=lambda pair: (pair[0].place.path, pair[1].first))
    for number, (comment, location) in enumerate(in_order, 1):
        lines = [f"{number}. {_heading(comment, location)}", *_quote(comment, location)]
        parts.append("\n".join([*lines, comment.text]))
    return "\n\n".join(parts)


def without_quoted_lines(message: str) -> str:
    """Returns what is left of a message without the code that its comments quote."""
    return re.sub(_QUOTED_LINE, "", message)


def _heading(comment: Comment, location: Location) -> str:
    place = comment.place
    remarks = [f"finding, {comment.severity}"] if comment.is_finding else []
    if place.side == "old" and place.quote:
        remarks.append("removed lines, numbered as before the change")
    elif location.state == "changed":
        remarks.append("these lines have changed since, and are quoted as they were")
    elif location.state == "gone":
        remarks.append("these lines are gone since, and are quoted as they were")
    where = describe_place(place, None if location.state == "gone" else location)
    where = where or "The change as a whole"
    return f"{where} ({'; '.join(remarks)})" if remarks else where


def _quote(comment: Comment, location: Location) -> list[str]:
    place = comment.place
    first = location.first if location.state == "kept" else place.first
    width = len(str(first + len(place.quote) - 1))
    rows = [f"{number:>{width}} │ {line}" for number, line in enumerate(place.quote, first)]
    if len(rows) <= _MOST_LINES_QUOTED:
        return rows
    half = _MOST_LINES_QUOTED // 2
    return [*rows[:half], "…", *rows[-half:]]
