"""Text of which parts are known only when a command runs, and the paths that it can stand for.

A value is a plain string, so it can be joined, split and read as an option like any other. Each
open part is a *mark*: one of the characters that Unicode reserves for a program's internal use.
A star that was quoted therefore stays a star, and never acts as a wildcard.
"""

import os
import re
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Final

STAR: Final = "\ufdd0"
"""The shell's `*`, which passes over hidden files."""
ONE: Final = "\ufdd1"
"""The shell's `?`."""
BRACKET: Final = "\ufdd2"
"""The `[` that opens a set of characters."""
ANY_NAME: Final = "\ufdd3"
"""Any text within one name, as `*` is for `find`."""
NUMBER: Final = "\ufdd4"
"""Text with a digit in it, such as a date or a process id."""
ALL_BELOW: Final = "\ufdd5"
"""Every path below a folder. With a slash after it, it also stands for no folder at all."""
SOME_BELOW: Final = "\ufdd6"
"""Some of those paths, as `grep -rl` prints."""
SOME_UNIGNORED: Final = "\ufdd7"
"""Some of those that git does not ignore, as `git ls-files` prints."""
UNKNOWN: Final = "\ufdd8"
"""Any text, or none."""
NOT_EMPTY: Final = "\ufdd9"
"""Any text, but some."""

DEEP_MARKS: Final = ALL_BELOW + SOME_BELOW + SOME_UNIGNORED
UNKNOWN_MARKS: Final = UNKNOWN + NOT_EMPTY
_ALL_MARKS: Final = STAR + ONE + BRACKET + ANY_NAME + NUMBER + DEEP_MARKS + UNKNOWN_MARKS
_SPELLINGS: Final = dict(
    zip(_ALL_MARKS, ("*", "?", "[", "*", "*", "**", "**", "**", "…", "…"), strict=True)
)
_REGEX_OF_MARK: Final = {
    STAR: "[^/]*",
    ONE: "[^/]",
    BRACKET: r"\[",
    ANY_NAME: "[^/]*",
    NUMBER: r"[^/\d]*\d[^/]*",
} | dict.fromkeys(DEEP_MARKS + UNKNOWN_MARKS, ".*")
_MAX_MARKS: Final = 8
"""With more, a match could take very long."""
_MAX_ENTRIES: Final = 20_000
"""The most entries of the disk that one search looks at."""


class TooMuch(Exception):
    """There is more to look at than a forecast has time for."""


def has_any(value: str, marks: str) -> bool:
    return any(mark in value for mark in marks)


def is_literal(value: str) -> bool:
    return value.isascii() or not has_any(value, _ALL_MARKS)


def shown(value: str) -> str:
    """Returns the value as a person would write it."""
    return value.translate(str.maketrans(_SPELLINGS))


def with_wildcards(text: str, star: str = STAR) -> str:
    """Returns `text` with its `*`, `?` and `[` as marks."""
    return text.replace("*", star).replace("?", ONE).replace("[", BRACKET)


def absolute(value: str, cwd: str) -> str:
    """Returns the path that `value` names in `cwd`. If its start is unknown, it stays so."""
    if value.startswith(tuple(UNKNOWN_MARKS)):
        return value
    path = os.path.normpath(value if value.startswith("/") else f"{cwd}/{value}")
    return path.removeprefix("/") if path.startswith("//") else path


def name_of(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def parent_of(path: str) -> str:
    folder, slash, _ = path.rstrip("/").rpartition("/")
    return folder or slash or "."


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")


def split_at_first_mark(pattern: str) -> tuple[str, list[str]]:
    """Returns the literal start of an absolute pattern, and the names that follow it."""
    names = pattern.split("/")
    for index, name in enumerate(names):
        if not is_literal(name):
            return "/".join(names[:index]) or "/", names[index:]
    return pattern, []


def matches(pattern: str, text: str, *, or_below: bool = False) -> bool:
    if is_literal(pattern):
        return is_within(text, pattern) if or_below else text == pattern
    return bool(_compiled(pattern, or_below).fullmatch(text))


@lru_cache(maxsize=512)
def _compiled(pattern: str, or_below: bool) -> re.Pattern[str]:
    pattern = re.sub(f"{STAR}+", STAR, pattern)
    marks = [index for index, character in enumerate(pattern) if character in _SPELLINGS]
    open_ended = [index for index in marks if pattern[index] not in (ONE, BRACKET)]
    if len(open_ended) > _MAX_MARKS:
        pattern = pattern[: open_ended[0]] + UNKNOWN
    regex = ""
    for token in re.finditer(f"{BRACKET}[!^]?[^]/]+]|[{DEEP_MARKS}]/|.", pattern, re.DOTALL):
        starts_a_name = pattern[: token.start()].endswith("/")
        if starts_a_name and token[0][0] in (STAR, ONE, BRACKET):
            regex += r"(?!\.)"
        regex += _regex_of(token[0])
    try:
        return re.compile(regex + ("(/.*)?" if or_below else ""), re.DOTALL)
    except re.error:  # A range that runs backwards matches nothing in bash either.
        return re.compile("(?!)")


def _regex_of(token: str) -> str:
    if len(token) == 1:
        return _REGEX_OF_MARK.get(token) or re.escape(token)
    if token.endswith("/"):
        return "(.*/)?"
    members = token[1:-1]
    if ":" in members:  # A named class, such as [:digit:].
        return "[^/]"
    negation = "^/" if members[0] in "!^" else ""
    escaped = "-".join(map(re.escape, members.lstrip("!^").split("-")))
    return f"[{negation}{escaped}]"


def existing(
    pattern: str,
    skipping: Sequence[str] = (),
    *,
    pruned: Container[str] = (),
    limit: int = _MAX_ENTRIES,
) -> list[str]:
    """Returns the paths on disk that an absolute pattern matches. Raises `TooMuch`.

    What matches one of the patterns in `skipping` is left out, with all that is below it. A
    search in depth does not enter folders with the names in `pruned`.
    """
    if not pattern.startswith("/"):
        return []
    start, names = split_at_first_mark(pattern)
    if has_any(pattern, DEEP_MARKS):
        return sorted(
            path for path in paths_below(start, skipping, pruned, limit) if matches(pattern, path)
        )
    paths = [start.rstrip("/")]
    for name in names:
        if is_literal(name):
            paths = [f"{folder}/{name}" for folder in paths]
            continue
        children = (f"{folder}/{child.name}" for folder in paths for child in _entries(folder))
        seen = list(islice(children, limit + 1))
        if len(seen) > limit:
            raise TooMuch
        paths = [path for path in seen if matches(f"/{name}", f"/{name_of(path)}")]
    paths = [path for path in paths if not any(matches(each, path) for each in skipping)]
    return sorted(path or "/" for path in paths if os.path.lexists(path or "/"))


def expanded(value: str, cwd: str) -> list[str]:
    """Returns the words that a glob becomes, or the value alone if the disk does not tell."""
    if is_literal(value) or has_any(value, DEEP_MARKS + UNKNOWN_MARKS + NUMBER):
        return [value]
    try:
        paths = existing(absolute(value, cwd))
    except TooMuch:
        return [value]
    if value.endswith("/"):
        paths = [f"{path}/" for path in paths if is_folder(path)]
    if not value.startswith("/"):
        paths = [path.removeprefix(f"{cwd}/") for path in paths]
    return paths or [value]


def paths_below(
    folder: str,
    skipping: Sequence[str] = (),
    pruned: Container[str] = (),
    limit: int = _MAX_ENTRIES,
) -> Iterator[str]:
    """Yields all that is below a folder, without following links. Raises `TooMuch`."""
    pending = [folder.rstrip("/")]
    count = 0
    while pending:
        current = pending.pop()
        for entry in _entries(current):
            count += 1
            if count > limit:
                raise TooMuch
            path = f"{current}/{entry.name}"
            if any(matches(pattern, path) for pattern in skipping):
                continue
            yield path
            if entry.is_dir(follow_symlinks=False) and entry.name not in pruned:
                pending.append(path)


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder or "/") as entries:
            yield from entries
    except (OSError, ValueError):
        return


# Path's own methods raise for a name that is too long, or below a folder that we may not enter.
def is_folder(path: str) -> bool:
    return path.startswith("/") and os.path.isdir(path)  # noqa: PTH112


def is_file(path: str) -> bool:
    return path.startswith("/") and os.path.isfile(path)  # noqa: PTH113
