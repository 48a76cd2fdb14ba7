"""Stands in for ripgrep. It lists files, or searches them when given `PATTERN PATH WIDTH`.

`search.py` runs this file as a script, so it imports nothing of Pilothouse's. Its output and its
exit codes are those of ripgrep with `--null`.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from pathspec import GitIgnoreSpec

IgnoreRules = list[tuple[Path, GitIgnoreSpec]]
"""The patterns of each ignore file, after the folder that they apply to. Later ones win."""

_BINARY_SNIFF_BYTES: Final = 8192
_BAD_PATTERN_EXIT_CODE: Final = 2


def read_ignore_rules(folder: Path) -> IgnoreRules:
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


def walk(folder: Path, inherited_rules: IgnoreRules) -> Iterator[Path]:
    """Yields the files under a folder that are not ignored, in order. Links are skipped."""
    rules = inherited_rules + read_ignore_rules(folder)
    with suppress(OSError):
        for child in sorted(folder.iterdir()):
            if child.name == ".git" or child.is_symlink():
                continue
            if child.is_dir() and not is_ignored(child, rules, is_folder=True):
                yield from walk(child, rules)
            elif child.is_file() and not is_ignored(child, rules, is_folder=False):
                yield child


def files_under(path: str) -> Iterator[Path]:
    """Yields the files to search, each named by a path that starts with `path`."""
    start = Path(path).resolve()
    if start.is_file():
        yield Path(path)
        return
    for file in walk(start, inherited_ignore_rules(start)):
        yield Path(path) / file.relative_to(start)


def print_files() -> None:
    sys.stdout.buffer.writelines(os.fsencode(file) + b"\0" for file in files_under("."))


def print_matches(pattern: str, path: str, width: int) -> int:
    """Prints each matching line, cut to `width` characters. Returns the exit code."""
    try:
        regex = re.compile(pattern)
    except re.error as error:
        print(error)
        return _BAD_PATTERN_EXIT_CODE
    for file in files_under(path):
        with suppress(OSError):
            _print_matches_in(file, regex, width)
    return 0


def _print_matches_in(path: Path, regex: re.Pattern[str], width: int) -> None:
    with path.open("rb") as file:
        if b"\0" in file.peek(_BINARY_SNIFF_BYTES):
            return
        for number, line in enumerate(file, 1):
            text = line.decode("utf-8", "replace").rstrip("\r\n")
            if regex.search(text):
                match = f"{number}:{text[:width]}\n"
                sys.stdout.buffer.write(os.fsencode(path) + b"\0" + match.encode())


def main(arguments: list[str]) -> int:
    if not arguments:
        print_files()
        return 0
    pattern, path, width = arguments
    return print_matches(pattern, path, int(width))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
