"""Works out which lines a reviewer's finding is about, from the `path:line` in its words.

A finding is never lost for a bad place. With a line that the file lacks it goes on the whole file,
and with no changed file named it goes on the change as a whole.
"""

import re
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.protocol.changes import FileChangeShown
from pilothouse.core.protocol.comments import Place, Side
from pilothouse.core.session.places import place_at

_LINES: Final = (
    r"(?:(?::L?|#L|,? \(?lines? )(?P<first>\d{1,9})(?:[-–]L?(?P<last>\d{1,9})|:\d+)?)?"
    r"[`*]*(?P<removed> \(removed\))?"
)
_OPENING_MARKS: Final = "`*"
_SEPARATORS: Final = " :,-–—"


def place_finding(text: str, changes: Mapping[str, FileChangeShown]) -> tuple[Place, str]:
    """Returns a finding's place, and its text without that place if it began with it."""
    mentions = [
        (match, change)
        for name, change in _by_name(changes).items()
        if name in text
        for match in re.finditer(_pattern_for(name), text)
    ]
    if not mentions:
        return Place(path=""), text
    # One with a line comes before one without, and of two names that start alike, the longer.
    match, change = min(
        mentions, key=lambda pair: (not pair[0]["first"], pair[0].start(), -pair[0].end())
    )
    place = _place_in(change, match)
    rest = text[match.end() :]
    is_prefix = not text[: match.start()].strip(_OPENING_MARKS) and not rest.startswith(")")
    if place.first and is_prefix:
        return place, rest.lstrip(_SEPARATORS) or text
    return place, text


def _by_name(changes: Mapping[str, FileChangeShown]) -> dict[str, FileChangeShown]:
    """A file also goes by its old path, and by its bare name if no other changed file has that."""
    by_bare_name: dict[str, list[FileChangeShown]] = {}
    for path, change in changes.items():
        by_bare_name.setdefault(path.rpartition("/")[2], []).append(change)
    names = {name: found[0] for name, found in by_bare_name.items() if len(found) == 1}
    names |= {change.file.old_path: change for change in changes.values() if change.file.old_path}
    return names | dict(changes)


def _pattern_for(name: str) -> str:
    """The name may follow a diff's `a/` or `b/`, or an absolute path, but no other folder."""
    return rf"(?<![\w./-])(?:[ab.]/|/\S*/)?{re.escape(name)}(?![\w/-]|\.\w){_LINES}"


def _place_in(change: FileChangeShown, match: re.Match[str]) -> Place:
    path = change.file.path
    side: Side = "old" if match["removed"] or change.file.status == "deleted" else "new"
    lines = split_lines(change.old_text if side == "old" else change.new_text)
    first = int(match["first"] or 0)
    if not 1 <= first <= len(lines):
        return Place(path=path)
    last = min(max(first, int(match["last"] or 0)), len(lines))
    return place_at(path, side, lines, first, last)
