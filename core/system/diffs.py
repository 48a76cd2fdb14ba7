"""Describes a change to a file as a unified diff.

The time that difflib takes grows with the square of the length, or worse, so it compares only short
passages. Git compares the rest. It is given a number in place of each line, so that no contents go
to a temporary file and none can be taken for binary.
"""

import difflib
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import FileChange

CONTEXT_LINES: Final = 3
MAX_DIFF_LENGTH: Final = 400_000
_SHORT_PASSAGE_LINES: Final = 150
_MAX_LINE_PAIRS_WITHOUT_GIT: Final = 4_000_000
"""Old lines times new lines. Beyond it difflib can take minutes, so all count as replaced."""
_GIT_TIMEOUT: Final = 10.0
_GIT_FOUND_DIFFERENCES: Final = 1
_START_LINE: Final = r"(?<=[-+])\d+"
_NUMSTAT_ROW: Final = r"(\d+)\t(\d+)\t\0old/(\d+)\0"


class _Passage(NamedTuple):
    """What is left of two texts without most of the lines that they begin and end with."""

    start: int
    old: list[str]
    new: list[str]


def describe_change(path: str, before: str, after: str) -> FileChange:
    """Returns the diff between two texts, with its line counts. Line endings are not compared."""
    lines = _diff_lines(lines_of(before), lines_of(after))
    diff = "\n".join(lines)
    if len(diff) > MAX_DIFF_LENGTH:
        diff = f"{diff[:MAX_DIFF_LENGTH]}\n\\ The rest of this change is too long to show."
    added, removed = _counts_in(lines)
    return FileChange(path=path, diff=clean(diff), added=added, removed=removed)


def count_changes(texts: Sequence[tuple[str, str]]) -> list[tuple[int, int]]:
    """Returns what `describe_change` would count for each pair, and starts git at most once."""
    passages = [_passage_of(lines_of(before), lines_of(after)) for before, after in texts]
    for_git = {index: passage for index, passage in enumerate(passages) if _needs_git(passage)}
    counts = {}
    with suppress(OSError, subprocess.SubprocessError):
        counts = _counts_by_git(for_git)
    return [
        counts.get(index) or _counts_in(_hunks_without_git(passage))
        for index, passage in enumerate(passages)
    ]


def changed_runs(old: list[str], new: list[str]) -> list[tuple[range, range]]:
    """Returns the indexes of each run of removed lines, and of the lines added in their place."""
    passage = _passage_of(old, new)
    runs = []
    old_index = 0
    new_index = 0
    rows = _hunks_of(passage)
    for is_change, group in groupby(rows, lambda row: row[0] in "+-"):
        if is_change:
            added, removed = _counts_in(list(group))
            runs.append(
                (range(old_index, old_index + removed), range(new_index, new_index + added))
            )
            old_index += removed
            new_index += added
            continue
        for row in group:
            if row.startswith("@"):
                # A side with no lines names the line before it, and only an empty text has none.
                starts = (max(0, int(number) - 1) for number in re.findall(_START_LINE, row))
                old_index, new_index = (passage.start + start for start in starts)
            else:
                old_index += 1
                new_index += 1
    return runs


def lines_of(text: str) -> list[str]:
    """Returns the lines as they are compared, without their endings."""
    return split_lines(text.replace("\r\n", "\n"))


def common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """Returns how many lines both begin with, and how many of the others both end with."""
    at_start = _common_prefix_length(old, new)
    return at_start, _common_prefix_length(old[at_start:][::-1], new[at_start:][::-1])


def _counts_in(rows: list[str]) -> tuple[int, int]:
    signs = [row[0] for row in rows]
    return signs.count("+"), signs.count("-")


def _diff_lines(old: list[str], new: list[str]) -> list[str]:
    """Returns the rows of a unified diff's hunks, each with its header."""
    passage = _passage_of(old, new)
    rows = _hunks_of(passage)
    return [_shift_hunk_header(row, passage.start) if row.startswith("@") else row for row in rows]


def _passage_of(old: list[str], new: list[str]) -> _Passage:
    """Most edits are to one place, and what is left of a long file is then short."""
    same_at_start, same_at_end = common_ends(old, new)
    start = max(0, same_at_start - CONTEXT_LINES)
    cut_at_end = max(0, same_at_end - CONTEXT_LINES)
    return _Passage(start, old[start : len(old) - cut_at_end], new[start : len(new) - cut_at_end])


def _hunks_of(passage: _Passage) -> list[str]:
    if _needs_git(passage):
        with suppress(OSError, subprocess.SubprocessError):
            return _hunks_by_git(passage)
    return _hunks_without_git(passage)


def _is_short(passage: _Passage) -> bool:
    return max(len(passage.old), len(passage.new)) <= _SHORT_PASSAGE_LINES


def _needs_git(passage: _Passage) -> bool:
    return not _is_short(passage) and not set(passage.old).isdisjoint(passage.new)


def _hunks_without_git(passage: _Passage) -> list[str]:
    _, old, new = passage
    is_feasible = len(old) * len(new) <= _MAX_LINE_PAIRS_WITHOUT_GIT
    if _is_short(passage) or (is_feasible and _needs_git(passage)):
        return _hunks_by_difflib(old, new)
    return _all_replaced(old, new)


def _hunks_by_difflib(old: list[str], new: list[str]) -> list[str]:
    lines = list(difflib.unified_diff(old, new, n=CONTEXT_LINES, lineterm=""))
    return lines[2:]  # The first two name the files.


def _hunks_by_git(passage: _Passage) -> list[str]:
    _file_headers, first_hunk, rest = _git_diff({0: passage}, f"-U{CONTEXT_LINES}").partition("@@")
    lines = passage.old + passage.new
    return [
        row if row.startswith("@") else row[0] + lines[int(row[1:])]
        for row in split_lines(first_hunk + rest)
    ]


def _counts_by_git(passages: Mapping[int, _Passage]) -> dict[int, tuple[int, int]]:
    output = _git_diff(passages, "--numstat", "-z") if passages else ""
    rows = re.findall(_NUMSTAT_ROW, output)
    return {int(index): (int(added), int(removed)) for added, removed, index in rows}


def _git_diff(passages: Mapping[int, _Passage], *options: str) -> str:
    """Each line is given as the last index that it has among its passage's old and new lines.

    Raises `OSError` or `SubprocessError` if git is missing, fails or takes too long.
    """
    most_lines = max(len(old) + len(new) for _, old, new in passages.values())
    numerals = [f"{number}\n" for number in range(most_lines)]
    with tempfile.TemporaryDirectory(prefix="pilothouse-diff-") as folder:
        Path(folder, "old").mkdir()
        Path(folder, "new").mkdir()
        for index, passage in passages.items():
            numbers = dict(zip(passage.old + passage.new, numerals, strict=False))
            for side, lines in (("old", passage.old), ("new", passage.new)):
                numbered = "".join([numbers[line] for line in lines])
                Path(folder, side, str(index)).write_bytes(numbered.encode())
        git = subprocess.run(
            ["git", "diff", "--no-index", *options, "old", "new"],
            cwd=folder,
            # With no home and no repository, no setting can change the form of the output.
            env={
                "PATH": os.environ.get("PATH", os.defpath),
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_DIR": os.devnull,
            },
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_GIT_TIMEOUT,
            check=False,
        )
    if git.returncode != _GIT_FOUND_DIFFERENCES:
        raise subprocess.SubprocessError(git.stderr)
    return git.stdout


def _all_replaced(old: list[str], new: list[str]) -> list[str]:
    header = f"@@ -{_whole_range(old)} +{_whole_range(new)} @@"
    return [header, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]


def _whole_range(lines: list[str]) -> str:
    return f"1,{len(lines)}" if lines else "0,0"


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    for index, (old_line, new_line) in enumerate(zip(old, new, strict=False)):
        if old_line != new_line:
            return index
    return min(len(old), len(new))


def _shift_hunk_header(header: str, offset: int) -> str:
    """Adds `offset` to the two line numbers in `@@ -1,4 +1,5 @@`."""
    return re.sub(_START_LINE, lambda number: str(int(number[0]) + offset), header)
