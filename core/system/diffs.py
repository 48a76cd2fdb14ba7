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
from contextlib import suppress
from pathlib import Path
from typing import Final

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


def describe_change(path: str, before: str, after: str) -> FileChange:
    """Returns the diff between two texts, with its line counts. Line endings are not compared."""
    lines = _diff_lines(_lines_of(before), _lines_of(after))
    diff = "\n".join(lines)
    if len(diff) > MAX_DIFF_LENGTH:
        diff = f"{diff[:MAX_DIFF_LENGTH]}\n\\ The rest of this change is too long to show."
    signs = [line[0] for line in lines]
    return FileChange(path=path, diff=clean(diff), added=signs.count("+"), removed=signs.count("-"))


def _diff_lines(old: list[str], new: list[str]) -> list[str]:
    """Returns the rows of a unified diff's hunks, each with its header."""
    # Most edits are to one place, and what is left of a long file is then a short passage.
    same_at_start = _common_prefix_length(old, new)
    same_at_end = _common_prefix_length(old[same_at_start:][::-1], new[same_at_start:][::-1])
    cut_at_start = max(0, same_at_start - CONTEXT_LINES)
    cut_at_end = max(0, same_at_end - CONTEXT_LINES)
    old = old[cut_at_start : len(old) - cut_at_end]
    new = new[cut_at_start : len(new) - cut_at_end]
    return [
        _shift_hunk_header(line, cut_at_start) if line.startswith("@") else line
        for line in _hunks(old, new)
    ]


def _lines_of(text: str) -> list[str]:
    return split_lines(text.replace("\r\n", "\n"))


def _hunks(old: list[str], new: list[str]) -> list[str]:
    if max(len(old), len(new)) <= _SHORT_PASSAGE_LINES:
        return _hunks_by_difflib(old, new)
    if set(old).isdisjoint(new):
        return _all_replaced(old, new)
    with suppress(OSError, subprocess.SubprocessError):
        return _hunks_by_git(old, new)
    if len(old) * len(new) <= _MAX_LINE_PAIRS_WITHOUT_GIT:
        return _hunks_by_difflib(old, new)
    return _all_replaced(old, new)


def _hunks_by_difflib(old: list[str], new: list[str]) -> list[str]:
    lines = list(difflib.unified_diff(old, new, n=CONTEXT_LINES, lineterm=""))
    return lines[2:]  # The first two name the files.


def _hunks_by_git(old: list[str], new: list[str]) -> list[str]:
    """Raises `OSError` or `SubprocessError` if git is missing, fails or takes too long."""
    distinct = list(dict.fromkeys([*old, *new]))
    numbers = {line: f"{number}\n" for number, line in enumerate(distinct)}
    with tempfile.TemporaryDirectory(prefix="pilothouse-diff-") as folder:
        Path(folder, "old").write_text("".join(numbers[line] for line in old))
        Path(folder, "new").write_text("".join(numbers[line] for line in new))
        git = subprocess.run(
            ["git", "diff", "--no-index", f"--unified={CONTEXT_LINES}", "old", "new"],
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
    _file_headers, first_hunk, rest = git.stdout.partition("@@")
    if git.returncode != _GIT_FOUND_DIFFERENCES or not first_hunk:
        raise subprocess.SubprocessError(git.stderr)
    return [
        row if row.startswith("@") else row[0] + distinct[int(row[1:])]
        for row in split_lines(first_hunk + rest)
    ]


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
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + offset), header)
