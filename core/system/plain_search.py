"""Stands in for ripgrep. It lists files, or searches them when given `OPTIONS PATH...`.

`search.py` runs this file as a script, so it imports nothing of Pilothouse's. `OPTIONS` is JSON.
Its output and its exit codes are those of ripgrep with `--null`.
"""

import json
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Final, NamedTuple

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IgnoreRules = list[tuple[Path, "GitIgnoreSpec"]]
"""The patterns of each ignore file, after the folder that they apply to. Later ones win."""

_BINARY_SNIFF_BYTES: Final = 8192
_BAD_PATTERN_EXIT_CODE: Final = 2
_ANY_NAME: Final = "any name"
"""A name that only a rule for everything in a folder would match."""


class _Query(NamedTuple):
    """The fields of `search.Query`, and the width to which lines are cut."""

    pattern: str
    literal: bool
    ignore_case: bool
    multiline: bool
    spans_lines: bool
    before: int
    after: int
    first_only: bool
    width: int


def read_ignore_rules(folder: Path) -> IgnoreRules:
    from pathspec import GitIgnoreSpec  # Late, for a quick start.

    rules = []
    for name in (".git/info/exclude", ".gitignore"):
        with suppress(OSError, ValueError):
            lines = (folder / name).read_text("utf-8-sig", "replace").splitlines()
            rules.append((folder, GitIgnoreSpec.from_lines(lines)))
    return rules


def inherited_ignore_rules(folder: Path) -> IgnoreRules:
    """Returns the rules of the folders above this one, up to the root of its repository."""
    rules: IgnoreRules = []
    while not (folder / ".git").exists() and folder != folder.parent:
        folder = folder.parent
        rules = read_ignore_rules(folder) + rules
    return rules


def is_ignored(path: Path, rules: IgnoreRules, *, is_folder: bool) -> bool:
    suffix = "/" if is_folder else ""
    for folder, patterns in reversed(rules):
        verdict = patterns.check_file(f"{path.relative_to(folder)}{suffix}").include
        if verdict is not None:
            return verdict
    return False


def is_ignored_folder(folder: Path) -> bool:
    """Whether the rules leave out a folder, one above it, or all that is in one of those."""
    inherited = inherited_ignore_rules(folder)
    for each in (folder, *folder.parents):
        if (each / ".git").exists():
            break
        above = [(base, patterns) for base, patterns in inherited if base in each.parents]
        if is_ignored(each, above, is_folder=True):
            return True
        if is_ignored(each / _ANY_NAME, above + read_ignore_rules(each), is_folder=True):
            return True
    return False


def walk(folder: Path, inherited_rules: IgnoreRules | None) -> Iterator[Path]:
    """Yields the files under a folder, in order. Links are skipped. None lifts all ignore rules."""
    rules = None if inherited_rules is None else inherited_rules + read_ignore_rules(folder)
    with suppress(OSError):
        for child in sorted(folder.iterdir()):
            if child.name == ".git" or child.is_symlink():
                continue
            if child.is_dir() and not is_ignored(child, rules or [], is_folder=True):
                yield from walk(child, rules)
            elif child.is_file() and not is_ignored(child, rules or [], is_folder=False):
                yield child


def files_under(path: str, *, unfiltered: bool) -> Iterator[Path]:
    """Yields the files to search, each named by a path that starts with `path`."""
    start = Path(path).resolve()
    if start.is_file():
        yield Path(path)
        return
    for file in walk(start, None if unfiltered else inherited_ignore_rules(start)):
        yield Path(path) / file.relative_to(start)


def _print_matches(query: _Query, files: Iterable[Path]) -> int:
    """Returns the exit code."""
    flags = re.MULTILINE
    if query.ignore_case:
        flags |= re.IGNORECASE
    if query.multiline:
        flags |= re.DOTALL
    try:
        regex = re.compile(re.escape(query.pattern) if query.literal else query.pattern, flags)
    except re.error as error:
        print(error)
        return _BAD_PATTERN_EXIT_CODE
    judge_lines = _judge_whole_text if query.spans_lines else _judge_each_line
    for path in files:
        with suppress(OSError), path.open("rb") as file:
            if b"\0" not in file.peek(_BINARY_SNIFF_BYTES):
                for row in _rows(judge_lines(file, regex), query):
                    sys.stdout.buffer.write(os.fsencode(path) + b"\0" + row.encode())
    return 0


def _judge_each_line(file: BinaryIO, regex: re.Pattern[str]) -> Iterator[tuple[str, bool]]:
    """Yields each line, and whether it matches."""
    for line in file:
        text = line.decode("utf-8", "replace").removeprefix("\ufeff").rstrip("\r\n")
        yield text, bool(regex.search(text))


def _judge_whole_text(file: BinaryIO, regex: re.Pattern[str]) -> Iterator[tuple[str, bool]]:
    """Yields each line, and whether a match covers some of it."""
    text = file.read().decode("utf-8-sig", "replace")
    matches = regex.finditer(text)
    match = next(matches, None)
    for line in re.finditer(r".*\n|.+", text):
        while match and match.start() < line.start() and match.end() <= line.start():
            match = next(matches, None)
        yield line[0].rstrip("\r\n"), match is not None and match.start() < line.end()


def _rows(lines: Iterable[tuple[str, bool]], query: _Query) -> Iterator[str]:
    earlier: deque[tuple[int, str]] = deque(maxlen=query.before)
    last_of_context = 0
    for number, (line, matches) in enumerate(lines, 1):
        text = line
        if len(line) > query.width:
            text = f"{line[: query.width]} [... omitted end of long line]"
        if matches:
            yield from (f"{place}-{context}\n" for place, context in earlier)
            earlier.clear()
            yield f"{number}:{text}\n"
            if query.first_only:
                return
            last_of_context = number + query.after
        elif number <= last_of_context:
            yield f"{number}-{text}\n"
        else:
            earlier.append((number, text))


def main(encoded_options: str, *paths: str) -> int:
    options = json.loads(encoded_options)
    unfiltered = options["unfiltered"]
    files = (file for path in paths or ["."] for file in files_under(path, unfiltered=unfiltered))
    if "query" in options:
        return _print_matches(_Query(**options["query"]), files)
    sys.stdout.buffer.writelines(os.fsencode(file) + b"\0" for file in files)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
