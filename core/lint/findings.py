"""Reads what linters print, and tells a file's new findings from those that it had already."""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Final, NamedTuple

_LINE_FORMAT: Final = r"(?m)^(?:vet: )?(\S[^:\n]*):(\d+):(?:\d+:?)? +(.+)$"
_GITHUB_FORMAT: Final = r"(?m)^::\w+ title=([^,]*),file=(.+?),line=(\d+),.*?::(.*)$"
_MAX_LINES_COMPARED: Final = 5000
"""From the first changed line to the last. The time that it takes can grow as their square."""


class LintFinding(NamedTuple):
    """One complaint of a linter's. Lines are numbered from 1."""

    path: str
    line: int
    message: str


@dataclass(frozen=True)
class Version:
    """A file at one moment."""

    text: str
    findings: Sequence[LintFinding]

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")


def read_lines(output: str) -> list[LintFinding]:
    """Reads `PATH:LINE:COLUMN: MESSAGE`, in which the column is optional."""
    rows = re.findall(_LINE_FORMAT, output)
    return [LintFinding(path, int(line), message) for path, line, message in rows]


def read_github(output: str) -> list[LintFinding]:
    """Reads the annotations of GitHub Actions, as Biome writes them."""
    rows = re.findall(_GITHUB_FORMAT, output)
    return [
        LintFinding(path, int(line), f"{message} [{rule}]") for rule, path, line, message in rows
    ]


def read_eslint(output: str) -> list[LintFinding]:
    """The report is one line of JSON, among any warnings of Node's."""
    for row in output.split("\n"):
        with suppress(ValueError, TypeError, KeyError):
            return [
                LintFinding(file["filePath"], int(each["line"]), _with_rule(each))
                for file in json.loads(row)
                for each in file["messages"]
                if each.get("line")  # One with no line only says that the file is ignored.
            ]
    return []


def _with_rule(message: dict[str, str]) -> str:
    rule = message.get("ruleId")
    return f"{message['message']} [{rule}]" if rule else message["message"]


def new_findings(before: Version, after: Version) -> list[LintFinding]:
    """Returns the findings of `after` that `before` did not have.

    A finding is an old one if it says the same, numbers apart, and its line has only been shifted,
    edited in place or moved. Each old finding accounts for one new one at most.
    """
    old_lines = before.lines
    new_lines = after.lines
    places = _Places.of(old_lines, new_lines)
    old_texts = {number: line.strip() for number, line in enumerate(old_lines, 1)}
    new_texts = {number: line.strip() for number, line in enumerate(new_lines, 1)}
    # The surest pairs come first, or a moved line could be taken for the edit of another.
    old, new = _cancel(
        before.findings,
        lambda line: (places.old.get(line), old_texts.get(line)),
        after.findings,
        lambda line: (places.new.get(line), new_texts.get(line)),
    )
    old, new = _cancel(old, old_texts.get, new, new_texts.get)
    _, new = _cancel(old, places.old.get, new, places.new.get)
    return new


def on_changed_lines(findings: Sequence[LintFinding], before: str, after: str) -> list[LintFinding]:
    """For when a file's earlier findings are not known. Those elsewhere may well be old."""
    old_lines = {line.strip() for line in before.split("\n")}
    lines = enumerate(after.split("\n"), 1)
    changed = {number for number, line in lines if line.strip() not in old_lines}
    return [finding for finding in findings if finding.line in changed]


class _Places(NamedTuple):
    """A label for each line of two versions. Lines that correspond have the same label."""

    old: dict[int, Hashable]
    new: dict[int, Hashable]

    @classmethod
    def of(cls, old_lines: list[str], new_lines: list[str]) -> "_Places":
        places = cls({}, {})
        for hunk, (is_same, old_range, new_range) in enumerate(_hunks(old_lines, new_lines)):
            for labels, indexes in ((places.old, old_range), (places.new, new_range)):
                for offset, index in enumerate(indexes):
                    labels[index + 1] = (hunk, offset) if is_same else hunk
        return places


def _hunks(old: list[str], new: list[str]) -> list[tuple[bool, range, range]]:
    """Cuts two versions into runs of lines, and says of each pair whether they are the same."""
    head = _count_same_at_start(old, new)
    tail = _count_same_at_start(old[head:][::-1], new[head:][::-1])
    old_middle = range(head, len(old) - tail)
    new_middle = range(head, len(new) - tail)
    hunks = [
        (True, range(head), range(head)),
        (True, range(old_middle.stop, len(old)), range(new_middle.stop, len(new))),
    ]
    if max(len(old_middle), len(new_middle)) > _MAX_LINES_COMPARED:
        return [*hunks, (False, old_middle, new_middle)]
    matcher = SequenceMatcher(None, old[head : old_middle.stop], new[head : new_middle.stop])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        hunks.append((tag == "equal", old_middle[old_start:old_end], new_middle[new_start:new_end]))
    return hunks


def _count_same_at_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def _cancel(
    old: Sequence[LintFinding],
    old_label: Callable[[int], Hashable],
    new: Sequence[LintFinding],
    new_label: Callable[[int], Hashable],
) -> tuple[list[LintFinding], list[LintFinding]]:
    """Pairs off findings that say the same at lines with the same label. Returns the rest."""
    old_keys = [(_gist(each), old_label(each.line)) for each in old]
    new_keys = [(_gist(each), new_label(each.line)) for each in new]
    return _unpaired(old, old_keys, new_keys), _unpaired(new, new_keys, old_keys)


def _unpaired(
    findings: Sequence[LintFinding], keys: Sequence[Hashable], other_keys: Sequence[Hashable]
) -> list[LintFinding]:
    partners = Counter(other_keys)
    unpaired = []
    for finding, key in zip(findings, keys, strict=True):
        if partners[key]:
            partners[key] -= 1
        else:
            unpaired.append(finding)
    return unpaired


def _gist(finding: LintFinding) -> str:
    """Messages such as "first defined on line 12" change when lines move."""
    return re.sub(r"\b\d+\b", "0", finding.message)
