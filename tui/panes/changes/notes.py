"""What is said about a file's lines, and about the file: comments, findings and remarks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final

from rich.segment import Segment

from pilothouse.core.protocol.changes import ChangedFile
from pilothouse.core.protocol.comments import Side
from pilothouse.core.session.comments import Comment
from pilothouse.core.session.places import describe_place, locate
from pilothouse.tui.panes.changes.versions import Versions
from pilothouse.tui.render.lines import Line, fit, span, wrap
from pilothouse.tui.render.palette import Palette

_AUTHOR_REMARKS: Final = {
    "other": "The agent did not make this change. You, a program or another session did.",
    "both": "Only some of this change is the agent's.",
    "unsure": "This change may not be the agent's.",
}
_SEVERITY_TONES: Final = {"high": "error", "medium": "warning"}
_WHAT_BECAME_OF_LINES: Final = {"changed": "changed since", "gone": "its lines are gone"}
_QUOTED_LINES: Final = 3
_WIDEST_NOTE: Final = 100


@dataclass(frozen=True)
class DiffNote:
    """Some words under a line of the diff, or at the top of the file."""

    text: str
    title: str = ""
    tone: str = "muted"
    """The name of a style in the palette."""
    side: Side = "new"
    line: int | None = None
    """Counted from 0. None is the top."""
    quote: tuple[str, ...] = ()
    """The lines that it was about, if they are no longer there."""
    comment: Comment | None = None

    def draw(self, width: int, palette: Palette) -> list[Line]:
        width = min(width, _WIDEST_NOTE)
        style = palette.named(self.tone)
        bar = [Segment("┃ ", style)]
        if not self.title:
            return wrap([span(self.text, style)], width, bar, bar)
        lines = [fit([*bar, span(self.title, palette.strong + style)], width)]
        for quoted in self.quote[:_QUOTED_LINES]:
            lines.append(fit([*bar, span(f"> {quoted.strip()}", palette.aside)], width))
        is_sent = self.comment is not None and self.comment.is_sent
        text = span(self.text, palette.muted if is_sent else palette.text)
        return lines + wrap([text], width, bar, bar)


def remarks_on(versions: Versions) -> Iterator[DiffNote]:
    """Yields what the lines do not show."""
    file = versions.file
    if remark := _AUTHOR_REMARKS.get(file.author):
        yield DiffNote(remark, tone="warning")
    yield from map(DiffNote, versions.remarks)
    if file.path and not (versions.hunks or versions.remarks):
        yield DiffNote(_why_no_lines(file))


def comments_on(versions: Versions, comments: Iterable[Comment]) -> Iterator[DiffNote]:
    """Yields each comment at the lines that it is about, wherever those are now."""
    for comment in comments:
        place = comment.place
        lines = versions.lines(place.side)
        if not (lines and place.quote):
            where = describe_place(place) or "the change as a whole"
            yield _note_of(comment, where, None, place.quote)
            continue
        location = locate(place, lines)
        where = describe_lines(place.side, location.first, location.last)
        quote: tuple[str, ...] = ()
        if fate := _WHAT_BECAME_OF_LINES.get(location.state):
            where = fate
            quote = place.quote
        yield _note_of(comment, where, location.last - 1 if location.last else None, quote)


def describe_lines(side: Side, first: int, last: int) -> str:
    """Words a range whose lines count from 1."""
    numbers = f"line {first}" if first == last else f"lines {first}–{last}"
    return f"old {numbers}" if side == "old" else numbers


def _note_of(comment: Comment, where: str, line: int | None, quote: tuple[str, ...]) -> DiffNote:
    who = "You"
    tone = "accent"
    if comment.severity:
        who = "Reviewer" if comment.severity == "unrated" else f"Reviewer, {comment.severity}"
        tone = _SEVERITY_TONES.get(comment.severity, "keyword")
    if comment.is_sent:
        tone = "muted"
    title = f"{who} · {where} · {'sent' if comment.is_sent else 'not sent yet'}"
    return DiffNote(comment.text, title, tone, comment.place.side, line, quote, comment)


def _why_no_lines(file: ChangedFile) -> str:
    if file.binary:
        return "A binary file, so there are no lines to show."
    if file.too_large:
        return "Too large to show."
    if file.generated and (file.added or file.removed):
        return "A tool generated this file, so it is folded."
    if file.status == "renamed":
        return "Renamed, with the same lines."
    return "No line has changed." if file.status == "modified" else "An empty file."
