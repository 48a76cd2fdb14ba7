"""Stands in for ripgrep. It lists files, or searches them when given `PATTERN PATH WIDTH`."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

Rules = list[tuple[Path, GitIgnoreSpec]]


def rules_in(folder: Path) -> Rules:
    rules = []
    for name in (".git/info/exclude", ".gitignore"):
        with suppress(OSError, ValueError):
            lines = (folder / name).read_text("utf-8-sig", "replace").splitlines()
            rules.append((folder, GitIgnoreSpec.from_lines(lines)))
    return rules


def ignored(path: Path, suffix: str, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(f"{path.relative_to(folder)}{suffix}").include) is not None:
            return verdict
    return False


def walk(folder: Path, rules: Rules) -> Iterator[Path]:
    rules = rules + rules_in(folder)
    with suppress(OSError):
        for child in sorted(folder.iterdir()):
            if child.name == ".git" or child.is_symlink():
                continue
            if child.is_dir() and not ignored(child, "/", rules):
                yield from walk(child, rules)
            elif child.is_file() and not ignored(child, "", rules):
                yield child


def files_under(path: str) -> Iterator[Path]:
    start = Path(path).resolve()
    if start.is_file():
        yield Path(path)
        return
    inherited: Rules = []
    for folder in (start, *start.parents):
        inherited = (rules_in(folder) if folder != start else []) + inherited
        if (folder / ".git").exists():
            break
    for file in walk(start, inherited):
        yield Path(path) / file.relative_to(start)


def search(pattern: str, path: str, width: str) -> int:
    try:
        wanted = re.compile(pattern)
    except re.error as error:
        print(error)
        return 2
    for file in files_under(path):
        with suppress(OSError), file.open("rb") as lines:
            if b"\0" in lines.peek(8192):
                continue
            for number, line in enumerate(lines, 1):
                if wanted.search(text := line.decode("utf-8", "replace").rstrip("\r\n")):
                    found = f"\0{number}:{text[: int(width)]}\n"
                    sys.stdout.buffer.write(os.fsencode(file) + found.encode())
    return 0


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(search(*sys.argv[1:]))
    sys.stdout.buffer.writelines(os.fsencode(file) + b"\0" for file in files_under("."))
