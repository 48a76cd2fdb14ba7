"""Finds the files that a check rests on, so that a change to one of them can be pointed out."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Final

from pilothouse.core.protocol.plans import Check

_TEST_FILE: Final = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata|e2e)/"
    r"|(^|/)(tests?[_.-][^/]*|conftest\.py|pytest\.ini|(jest|vitest)\.config\.\w+)$"
    r"|[_.-](tests?|spec)\.\w+$|[a-z](Tests?|Spec)\.\w+$"
)
_ONLY_LOOKS: Final = re.compile(r"(! )?(grep|rg|test|\[|cat|ls|diff|cmp) [^|;&`$\n]*")
# These programs run whatever a file of the project says, so naming one names that file.
_RECIPES: Final = {
    "make": ("Makefile",),
    "just": ("justfile",),
    "tox": ("tox.ini",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_FILES_LISTED: Final = 20


def named_paths(check: Check, folder: str) -> set[str]:
    """All that may be a path, relative to the workspace. `folder` is where the command runs."""
    text = f"{check.run or ''} {check.condition}"
    words = {*re.findall(r"[^\s'\"`;|&<>()=:,]+", text), *re.findall(r"['\"]([^'\"]+)['\"]", text)}
    modules = {
        f"{'/'.join(parts[:end])}.py"
        for parts in (word.split(".") for word in words if re.fullmatch(r"\w+(\.\w+)+", word))
        for end in range(2, len(parts) + 1)
    }
    modules |= {f"{name}.py" for name in re.findall(r"(?:-m|unittest) +(\w+)", text)}
    words |= {file for program, files in _RECIPES.items() if program in words for file in files}
    folders = [folder, *(f"{folder}/{to}" for to in re.findall(r"\bcd +([^\s;&]+)", text))]
    return {os.path.normpath(f"{base}/{word}") for word in words | modules for base in folders}


def flagged_files(
    checks: Iterable[Check], changed: Mapping[str, str], folder: str
) -> dict[str, tuple[str, ...]]:
    """`changed` maps files that were there before the run to `changed` or `deleted`."""
    flagged = {}
    for check in checks:
        named = named_paths(check, folder)
        patterns = [name for name in named if "*" in name and "." in name]
        runs_tests = bool(check.run and not _ONLY_LOOKS.fullmatch(check.run))
        files = [
            f"{path} ({how})"
            for path, how in changed.items()
            if path in named
            or (runs_tests and _TEST_FILE.search(path))
            or any(fnmatchcase(path, pattern) for pattern in patterns)
        ]
        if (extra := len(files) - _FILES_LISTED) > 0:
            files[_FILES_LISTED:] = [f"{extra:,} more"]
        if files:
            flagged[check.id] = tuple(files)
    return flagged
