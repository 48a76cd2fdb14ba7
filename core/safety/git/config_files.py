"""Reads git's config files without starting git, since that is done before every command."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.paths import expand_home

Entries = list[tuple[str, str]]

_TOKEN: Final = r"""(?x)
    [#;].*
  | \[ (?P<section>[\w.-]+) (?:\s+"(?P<subsection>(?:\\.|[^"\\\n])*)")? \]
  | (?P<name>[A-Za-z][\w-]*) [ \t]*
    (?:= (?P<value>(?: \\[\s\S] | "(?:\\[\s\S]|[^"\\\n])*" | [^"\\\n#;] )*))?
"""
_ESCAPES: Final = {"n": "\n", "t": "\t", "b": "\b", "\n": ""}
_INCLUDE_KEY: Final = r"include\.path|includeif\..*\.path"
_MAX_FILES: Final = 100
_MAX_BYTES: Final = 1 << 20


def user_config_files(environ: Mapping[str, str], home: Path) -> tuple[Path, ...]:
    """Returns the files that hold for every repository, whether or not they exist."""
    system = Path(environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig")
    if chosen := environ.get("GIT_CONFIG_GLOBAL"):
        return system, Path(chosen)
    folder = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    return system, folder / "git/config", home / ".gitconfig"


def with_includes(files: Iterable[Path], home: Path) -> dict[Path, Entries]:
    """Reads the files and all that they include, on any condition, since that may come true."""
    found: dict[Path, Entries] = {}
    waiting = list(files)
    while waiting and len(found) < _MAX_FILES:
        file = waiting.pop()
        real = Path(os.path.realpath(file))
        if real not in found:
            found[real] = entries_of(real)
            names = [value for key, value in found[real] if re.fullmatch(_INCLUDE_KEY, key)]
            waiting += [path_of(name, file.parent, home) for name in names if name]
    return found


def path_of(value: str, folder: Path, home: Path) -> Path:
    """Returns the path that a setting names. A relative one starts at `folder`."""
    return folder / expand_home(value, home)


def entries_of(file: Path) -> Entries:
    """Returns each key, spelt as `git config --list` does, with its value."""
    return list(_parse(start_of(file, _MAX_BYTES).replace("\r\n", "\n")))


def start_of(file: Path, size: int) -> str:
    """Returns the first bytes of a plain file, or "" for anything else."""
    with suppress(OSError):
        if file.is_file():  # Reading a pipe would never end.
            with file.open("rb") as opened:
                return os.fsdecode(opened.read(size)).replace("\0", "")
    return ""


def _parse(text: str) -> Iterator[tuple[str, str]]:
    section = ""
    for token in re.finditer(_TOKEN, text):
        if token["section"]:
            section = token["section"].lower()
            if token["subsection"] is not None:
                section += f".{token['subsection']}"
        elif token["name"]:
            value = re.sub(r'(?s)\\(.)|"', _unescape, (token["value"] or "").strip())
            yield f"{section}.{token['name'].lower()}", value


def _unescape(found: re.Match[str]) -> str:
    return _ESCAPES.get(found[1], found[1] or "")
