"""Turns our unified diffs into the old and new texts that an editor compares.

The log has only hunks. While the file on disk still fits them, the editor gets both versions whole,
so that its line numbers are right. Otherwise it gets the hunks' own lines.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal

from acp import schema

OnDisk = Literal["old", "new"] | None
"""Which version the file holds now. None if that is not known, as in a replay."""

_LARGEST_WHOLE_FILE: Final = 200_000
_HUNK_HEADER: Final = r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@"
_FILE_HEADER: Final = r"(?m)^--- (.+)\n\+\+\+ \1(?:\n|$)"
_GAP: Final = "⋯\n"


@dataclass
class _Side:
    """One version of the lines in a hunk."""

    start: int
    lines: list[str] = field(default_factory=list)

    @property
    def span(self) -> slice:
        # A side with no lines names the line before it.
        first = self.start - 1 if self.lines else self.start
        return slice(first, first + len(self.lines))


def split_by_file(diff: str, only_path: str) -> dict[str, str]:
    """Reverses `joined_diffs`."""
    _, *pieces = re.split(_FILE_HEADER, diff)
    if not diff.startswith("--- ") or not pieces:
        return {only_path: diff}
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def first_changed_line(diff: str) -> int | None:
    for old, new in _hunks(diff):
        pairs = enumerate(zip(old.lines, new.lines, strict=False))
        shorter = min(len(old.lines), len(new.lines))
        offset = next((index for index, (before, after) in pairs if before != after), shorter)
        return max(1, new.start + offset)
    return None


def editor_diff(path: Path, diff: str, on_disk: OnDisk) -> schema.FileEditToolCallContent | None:
    """Returns None if no line changed, as when a file only moved."""
    hunks = _hunks(diff)
    if not hunks:
        return None
    old_sides = [old for old, _ in hunks]
    new_sides = [new for _, new in hunks]
    old_text = _GAP.join(_text(side.lines) for side in old_sides)
    new_text = _GAP.join(_text(side.lines) for side in new_sides)
    if on_disk == "old" and (whole := _both_versions(path, old_sides, new_sides)):
        old_text, new_text = whole
    elif on_disk == "new" and (whole := _both_versions(path, new_sides, old_sides)):
        new_text, old_text = whole
    return schema.FileEditToolCallContent(
        path=str(path), old_text=old_text or None, new_text=new_text
    )


def _hunks(diff: str) -> list[tuple[_Side, _Side]]:
    hunks: list[tuple[_Side, _Side]] = []
    for row in diff.split("\n"):
        if header := re.match(_HUNK_HEADER, row):
            hunks.append((_Side(int(header[1])), _Side(int(header[2]))))
        elif hunks:
            old, new = hunks[-1]
            if row.startswith((" ", "-")):
                old.lines.append(row[1:])
            if row.startswith((" ", "+")):
                new.lines.append(row[1:])
    return hunks


def _both_versions(path: Path, present: list[_Side], other: list[_Side]) -> tuple[str, str] | None:
    """Returns the file's text and its other version, if it has the `present` lines in place."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_WHOLE_FILE:
            return None
        lines = path.read_text("utf-8").removesuffix("\n").split("\n")
    except (OSError, ValueError):
        return None
    if not all(side.lines and lines[side.span] == side.lines for side in present):
        return None
    other_lines = list(lines)
    for side, replacement in zip(reversed(present), reversed(other), strict=True):
        other_lines[side.span] = replacement.lines
    return _text(lines), _text(other_lines)


def _text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
