"""The linters that are quick on a single file, and how to tell that a project uses one."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.lint.findings import LintFinding, read_eslint, read_github, read_lines
from pilothouse.core.system.shell import Shell

_MAX_SIGN_BYTES: Final = 1 << 20
_PROGRAM_FOLDERS: Final = (".venv/bin", "venv/bin", "env/bin", "node_modules/.bin")
_PYTHON: Final = (".py", ".pyi")
_SCRIPTS: Final = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
_TASK_FILES: Final = (".pre-commit-config.yaml", "Makefile", "justfile", "tox.ini", "package.json")
_REQUIREMENT_FILES: Final = ("requirements.txt", "requirements-dev.txt", "dev-requirements.txt")


@dataclass(frozen=True)
class Linter:
    """One linter. Its two commands are `program`, then `options`, then one of two endings.

    In an ending, `{files}` are the changed files and `{folders}` theirs. `{copies}` are the files'
    earlier versions, and `{overlay}` maps one to the other for Go. An ending with `{file}` and its
    `{copy}` is run once for each file.
    """

    program: str
    options: str
    earlier: str
    """The ending that lints the files as they were."""
    suffixes: tuple[str, ...]
    signs: Mapping[str, str] = field(compare=False)
    """Files that show that it is in use, each with a pattern that the file must match."""
    now: str = "{files}"
    """The ending that lints the files as they are."""
    read: Callable[[str], list[LintFinding]] = read_lines
    rules_by_path: str | None = None
    """If its settings match this, a copy at another path may be held to other rules."""


def _named_in_tasks(program: str) -> dict[str, str]:
    """A comment does not count, and nor does a longer name such as `flake8-bugbear`."""
    pattern = rf"(?m)^[^#\n]*(?<![\w.-]){program}(?![\w.-])"
    return dict.fromkeys((*_TASK_FILES, *_REQUIREMENT_FILES), pattern)


def _python_signs(program: str, *own_files: str) -> dict[str, str]:
    in_settings = rf"""(?m)^\[(tool\.)?{program}[\].]|^{program} *=|["']{program}["'<>=~\[ ]"""
    settings = dict.fromkeys(("pyproject.toml", "setup.cfg"), in_settings)
    return dict.fromkeys(own_files, "") | settings | _named_in_tasks(program)


_ESLINT_FILES: Final = (
    *(f"eslint.config.{suffix}" for suffix in ("js", "mjs", "cjs", "ts", "mts", "cts")),
    *(f".eslintrc{suffix}" for suffix in ("", ".js", ".cjs", ".json", ".yml", ".yaml")),
)
LINTERS: Final = (
    Linter(
        "ruff",
        "check --no-fix --no-fix-only --no-cache --force-exclude --output-format=pylint",
        earlier="--stdin-filename {file} - < {copy}",
        suffixes=_PYTHON,
        signs=_python_signs("ruff", "ruff.toml", ".ruff.toml"),
    ),
    Linter(
        "flake8",
        "--format=default --jobs=1",
        earlier="--stdin-display-name {file} - < {copy}",
        suffixes=(".py",),
        signs=_python_signs("flake8", ".flake8"),
    ),
    Linter("pyflakes", "", earlier="{copies}", suffixes=(".py",), signs=_python_signs("pyflakes")),
    Linter(
        "oxlint",
        "--format=unix",
        earlier="{copies}",
        suffixes=_SCRIPTS,
        signs={".oxlintrc.json": "", "oxlint.config.ts": "", "package.json": r'"oxlint[" ]'},
        rules_by_path="overrides|extends",
    ),
    Linter(
        "biome",
        "lint --reporter=github --max-diagnostics=1000 --colors=off",
        earlier="{copies}",
        suffixes=(*_SCRIPTS, ".css"),
        signs={"biome.json": "", "biome.jsonc": ""},
        read=read_github,
        rules_by_path="overrides|extends",
    ),
    Linter(
        "eslint",
        "--format=json",
        earlier="--stdin --stdin-filename {file} < {copy}",
        suffixes=_SCRIPTS,
        signs=dict.fromkeys(_ESLINT_FILES, "") | {"package.json": '"eslintConfig"'},
        read=read_eslint,
    ),
    Linter(
        "go",
        "vet",
        now="{folders}",
        earlier="-overlay {overlay} {folders}",
        suffixes=(".go",),
        signs={"go.mod": ""},
    ),
    Linter(
        "shellcheck",
        "--format=gcc",
        earlier="{copies}",
        suffixes=(".sh", ".bash"),
        signs={".shellcheckrc": ""} | _named_in_tasks("shellcheck"),
        rules_by_path=r"(?m)^\s*(disable|enable|shell|external-sources|source-path)=",
    ),
)
SETTINGS_FILES: Final = frozenset(name for linter in LINTERS for name in linter.signs)


@dataclass(frozen=True)
class Installed:
    """A linter as one part of a project uses it."""

    linter: Linter
    folder: Path
    """Where its settings are, and so where it runs."""
    program: str
    copies_are_exact: bool
    """It holds an earlier version of a file to the same rules as the file."""


def linters_for(file: Path, roots: Sequence[Path], shell: Shell) -> Iterator[Installed]:
    """Yields those that the project uses for a file, and has installed.

    The file is in the first of `roots`. If that is a worktree, the rest are the trees that it came
    from, which have the programs.
    """
    places = file.relative_to(roots[0]).parents
    for linter in LINTERS:
        if file.suffix not in linter.suffixes:
            continue
        sign = _nearest_sign(linter, [roots[0] / place for place in places])
        if sign is None:
            continue
        folders = [root / place for root in roots for place in places]
        if program := _find_program(linter.program, folders, shell):
            by_path = linter.rules_by_path and _matches(sign, linter.rules_by_path)
            yield Installed(linter, sign.parent, program, copies_are_exact=not by_path)


def _nearest_sign(linter: Linter, folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        for name, pattern in linter.signs.items():
            if _matches(folder / name, pattern):
                return folder / name
    return None


def _matches(file: Path, pattern: str) -> bool:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _MAX_SIGN_BYTES:
            return re.search(pattern, file.read_text("utf-8", "replace")) is not None
    return False


def _find_program(name: str, folders: Sequence[Path], shell: Shell) -> str | None:
    """Returns the path of the project's own copy, or else the name if it is on the `PATH`."""
    for folder in folders:
        for programs in _PROGRAM_FOLDERS:
            if os.access(folder / programs / name, os.X_OK):
                return str(folder / programs / name)
    return name if shell.which(name) else None
