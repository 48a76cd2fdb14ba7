"""Says which tools a project is built with, from its files. It runs none of them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import one_line

_MOST_BYTES_READ: Final = 200_000
_LONGEST_LIST: Final = 200
_PROGRAM_BY_FILE: Final = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "pdm.lock": "pdm",
    "Pipfile": "pipenv",
    "tox.ini": "tox",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "deno.json": "deno",
    "Cargo.toml": "cargo",
    "go.mod": "go",
    "pom.xml": "mvn",
    "gradlew": "java",
    "CMakeLists.txt": "cmake",
    "Gemfile": "bundle",
    "composer.json": "composer",
    "mix.exs": "mix",
    "justfile": "just",
}
_PYTHON_FILES: Final = ("pyproject.toml", "setup.py", "requirements.txt")
_VIRTUALENVS: Final = (".venv", "venv")
_MAKE_TARGET: Final = r"(?m)^([A-Za-z][\w-]*):(?!=)"

Which = Callable[[str], object]
"""Gives something true for a program that is on the path."""


def describe_toolchain(folder: Path, which: Which) -> list[str]:
    """Returns a few short phrases, such as `cargo (Cargo.toml)`."""
    phrases = []
    for name, program in _PROGRAM_BY_FILE.items():
        if (folder / name).exists():
            missing = "" if which(program) else ", but not installed"
            phrases.append(f"{program} ({name}{missing})")
    return [*_python(folder, which), *phrases, *_node(folder), *_make(folder)]


def _python(folder: Path, which: Which) -> Iterator[str]:
    for name in _VIRTUALENVS:
        if (folder / name / "pyvenv.cfg").exists():
            yield f"Python's virtualenv {name} (use {name}/bin/python)"
            return
    if any((folder / name).exists() for name in _PYTHON_FILES):
        program = next(filter(which, ("python", "python3")), "not installed")
        yield f"Python ({program}; no virtualenv here)"


def _node(folder: Path) -> Iterator[str]:
    if not (folder / "package.json").exists():
        return
    phrase = "package.json"
    if not (folder / "node_modules").exists():
        phrase += " with no node_modules"
    with suppress(ValueError, TypeError, KeyError):
        scripts = json.loads(_start_of(folder / "package.json"))["scripts"]
        phrase += f" (scripts: {one_line(' '.join(scripts), _LONGEST_LIST)})"
    yield phrase


def _make(folder: Path) -> Iterator[str]:
    if targets := dict.fromkeys(re.findall(_MAKE_TARGET, _start_of(folder / "Makefile"))):
        yield f"make (targets: {one_line(' '.join(targets), _LONGEST_LIST)})"


def _start_of(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_MOST_BYTES_READ)
    return ""
