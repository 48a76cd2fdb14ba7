"""One call of a program, and the terms in which its effects on files are described."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final, Literal, NamedTuple

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.state import UNKNOWN_LINES, Lines
from pilothouse.core.safety.forecast.values import ALL_BELOW, ANY_NAME, UNKNOWN, UNKNOWN_MARKS

Action = Literal["delete", "overwrite", "move", "edit", "set_mode", "make_folder"]
"""Only `delete` and `overwrite` lose content. An `edit` adds to it, or keeps its meaning."""
Others = Literal["never", "unlikely", "possibly"]
"""Whether a command writes paths that it does not name."""

_LARGEST_FILE_READ: Final = 1 << 20
_LONGEST_PATH: Final = 4096


@dataclass(frozen=True)
class Target:
    """A path that a command changes."""

    path: str
    """Absolute, with the links before it resolved. It may hold marks."""
    action: Action
    recursive: bool = False
    """All that is below it is changed too."""
    suffixes: tuple[str, ...] = ()
    """If given, only the files whose names end so."""
    named: bool = True
    """False if the path is only the bounds of a guess."""
    anywhere: bool = False
    """Not even its folder is known."""
    source: str = ""
    """What is moved here."""
    doubt: str = field(default="", compare=False)
    """The mishap on which it depends."""

    def covers(self, path: str) -> bool:
        if self.suffixes and not path.endswith(self.suffixes):
            return False
        return values.matches(self.path, path, or_below=self.recursive)


class Effects(NamedTuple):
    """What one call does."""

    targets: Sequence[Target] = ()
    others: Others = "never"


UNKNOWN_EFFECTS: Final = Effects(others="possibly")


class Options(NamedTuple):
    """A call's arguments, sorted into options and operands."""

    given: dict[str, list[str]]
    """Each option with its values."""
    operands: list[str]

    def has(self, names: str) -> bool:
        """Whether any of the options is given. As everywhere here, spaces stand between them."""
        return any(name in self.given for name in names.split())

    def all(self, names: str) -> list[str]:
        return [value for name in names.split() for value in self.given.get(name, [])]

    def last(self, names: str) -> str:
        return "".join(self.all(names)[-1:])


@dataclass(frozen=True)
class Call:
    """A program with its expanded arguments, in the folder where it runs."""

    program: str
    arguments: tuple[str, ...]
    cwd: str
    stdin: Lines = UNKNOWN_LINES
    new_folders: frozenset[str] = frozenset()
    """Folders that are not on disk yet, but will be when it runs."""

    def options(self, with_values: str = "") -> Options:
        """Reads the arguments as getopt would. `with_values` lists the options that take one."""
        takes_value = with_values.split()
        options = Options({}, [])
        remaining = list(reversed(self.arguments))
        while remaining:
            argument = remaining.pop()
            if argument == "--":
                options.operands.extend(reversed(remaining))
                break
            if argument == "-" or not argument.startswith("-"):
                options.operands.append(argument)
                continue
            for name, value in _split_option(argument, takes_value):
                found = options.given.setdefault(name, [])
                if value is not None:
                    found.append(value)
                elif name in takes_value and remaining:
                    found.append(remaining.pop())
        return options

    def subcommand(self) -> "Call":
        """Returns the call with its first argument as part of the program, as in `git rm`."""
        program = " ".join((self.program, *self.arguments[:1]))
        return replace(self, program=program, arguments=self.arguments[1:])

    def inside(self, folder: str) -> "Call":
        return replace(self, cwd=self.path(folder))

    def path(self, name: str) -> str:
        return values.absolute(name, self.cwd)

    def is_folder(self, name: str) -> bool:
        return self.path(name) in self.new_folders or values.is_folder(self.path(name))

    def read_lines(self, name: str) -> Lines:
        """Returns the lines of a small file as it is now."""
        if not values.is_file(self.path(name)):
            return UNKNOWN_LINES
        try:
            with Path(self.path(name)).open(encoding="utf-8", errors="replace") as file:
                text = file.read(_LARGEST_FILE_READ + 1)
        except OSError:
            return UNKNOWN_LINES
        if len(text) > _LARGEST_FILE_READ or "\0" in text:
            return UNKNOWN_LINES
        return tuple(text.splitlines())

    def targets(
        self, names: Iterable[str], action: Action, *, recursive: bool = False
    ) -> list[Target]:
        """Returns the targets that these arguments stand for. An unknown part may be empty."""
        targets = []
        for name in names:
            if not name or len(name) > _LONGEST_PATH:
                continue
            targets.append(self._target(name, action, recursive))
            if UNKNOWN in name and (shortest := name.replace(UNKNOWN, "")):
                target = self._target(shortest, action, recursive)
                doubt = f"the unknown part of {values.shown(name)} is empty"
                targets.append(replace(target, named=False, doubt=doubt))
        return targets

    def _target(self, name: str, action: Action, recursive: bool) -> Target:
        path = self.path(name)
        named = not values.has_any(path, UNKNOWN_MARKS + values.SOME_BELOW + values.SOME_UNIGNORED)
        anywhere = not path.startswith("/")
        if anywhere:
            path = (
                f"/{ALL_BELOW}/{path}" if path[1:2] not in ("", "/") else f"/{ALL_BELOW}{path[1:]}"
            )
        path = re.sub(f"[{UNKNOWN_MARKS}]", ANY_NAME, path)
        # Removing or renaming a link leaves what it points to, unless a slash follows its name.
        follows_link = action not in ("delete", "move") or name.endswith(("/", "/."))
        return Target(
            _resolved(path, follows_link), action, recursive, named=named, anywhere=anywhere
        )


class Forecast(NamedTuple):
    """What a command may do to files."""

    targets: tuple[Target, ...]
    """In the order in which it reaches them."""
    redirected: tuple[Target, ...]
    """Those of the targets that output is redirected to."""
    calls: tuple[Call, ...]
    others: Others
    """Whether it may write paths that it does not name."""
    is_complete: bool
    """False if the walk was cut short."""


def _resolved(path: str, follows_link: bool) -> str:
    start, names = values.split_at_first_mark(path)
    if values.is_within(start, "/dev") or values.is_within(start, "/proc"):
        return path  # These links would lead to our own streams.
    if not names and not follows_link and start != "/":
        names = [values.name_of(start)]
        start = values.parent_of(start)
    return "/".join([os.path.realpath(start).rstrip("/"), *names]) or "/"


def _split_option(argument: str, takes_value: list[str]) -> list[tuple[str, str | None]]:
    """Returns the options in one argument, each with the value that is attached to it."""
    if argument.startswith("--") or argument in takes_value:
        name, equals, value = argument.partition("=")
        return [(name, value if equals else None)]
    options: list[tuple[str, str | None]] = []
    for index, letter in enumerate(argument[1:], start=2):
        if f"-{letter}" in takes_value:
            return [*options, (f"-{letter}", argument[index:] or None)]
        options.append((f"-{letter}", None))
    return options
