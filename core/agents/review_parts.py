"""Writes changes out for reviewers, in parts that each fit a reviewer's window.

Nothing is left out for lack of room. A file that fits in a part is kept whole. A longer one is cut
between lines, and each piece has the file's heading. Every line has its number, so that a finding
can name it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.protocol.changes import ChangedFile, FileChangeShown

_CONTEXT_LINES: Final = 5
_LONGEST_LINE: Final = 1000
_BY_AUTHOR: Final = {
    "other": "not changed by the agent",
    "both": "only some of this is the agent's",
    "unsure": "some of this may not be the agent's",
}


@dataclass
class Part:
    """What one reviewer reads."""

    paths: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    size: int = 0
    """In bytes."""

    @property
    def text(self) -> str:
        return "\n".join(self.texts)


def split_into_parts(
    changes: Iterable[FileChangeShown], room: int, *, name_authors: bool = True
) -> list[Part]:
    """`room` is the bytes that a part may take. Files keep their order, so a folder stays close."""
    parts: list[Part] = []
    for change in changes:
        for piece in _pieces(_heading(change, name_authors), _rows(change), room):
            size = _size_of(piece)
            if not parts or parts[-1].size + size > room:
                parts.append(Part())
            parts[-1].paths.append(change.file.path)
            parts[-1].texts.append(piece)
            parts[-1].size += size
    return parts


def _heading(change: FileChangeShown, name_authors: bool) -> str:
    file = change.file
    facts = [_status_of(file)]
    if name_authors and file.author in _BY_AUTHOR:
        facts.append(_BY_AUTHOR[file.author])
    return "\n".join([f"=== {file.path} ({'; '.join(facts)})", *change.remarks])


def _status_of(file: ChangedFile) -> str:
    return f"renamed from {file.old_path}" if file.old_path else file.status


def _pieces(heading: str, rows: Iterable[str], room: int) -> Iterator[str]:
    piece = [heading]
    size = _size_of(heading)
    for row in rows:
        if size + _size_of(row) > room and len(piece) > 1:
            yield "\n".join(piece)
            piece = [heading, "…"]
            size = sum(map(_size_of, piece))
        piece.append(row)
        size += _size_of(row)
    yield "\n".join(piece)


def _rows(change: FileChangeShown) -> Iterator[str]:
    old = split_lines(change.old_text)
    new = split_lines(change.new_text)
    next_starts = [hunk.new_start for hunk in change.hunks[1:]]
    shown_until = 0
    for hunk, next_start in zip(change.hunks, [*next_starts, len(new)], strict=False):
        start = max(shown_until, hunk.new_start - _CONTEXT_LINES)
        if start > shown_until:
            yield "…"
        end = hunk.new_start + hunk.new_count
        shown_until = min(end + _CONTEXT_LINES, next_start)
        yield from _numbered(" ", new, start, hunk.new_start)
        yield from _numbered("-", old, hunk.old_start, hunk.old_start + hunk.old_count)
        yield from _numbered("+", new, hunk.new_start, end)
        yield from _numbered(" ", new, end, shown_until)


def _numbered(sign: str, lines: list[str], start: int, end: int) -> Iterator[str]:
    for number, line in enumerate(lines[start:end], start + 1):
        cut = " [… the line goes on]" if len(line) > _LONGEST_LINE else ""
        yield f"{number} {sign}{line[:_LONGEST_LINE]}{cut}"


def _size_of(text: str) -> int:
    return len(text.encode()) + 1
