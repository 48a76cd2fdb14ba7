"""Finds the files that a check rests on, so that a change to one of them can be pointed out.

A check proves nothing if the work made it pass by editing its tests. This guesses from the check's
words, and errs towards naming too many files, since it only warns.
"""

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
# A command like this runs no tests. Any other may.
_ONLY_INSPECTS_FILES: Final = re.compile(r"(! )?(grep|rg|test|\[|cat|ls|diff|cmp) [^|;&`$\n]*")
# These programs run whatever a file of the project says, so naming one names that file.
_TASK_RUNNER_FILES: Final = {
    "make": "Makefile",
    "just": "justfile",
    "tox": "tox.ini",
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
    "bun": "package.json",
}
_MAX_FILES_LISTED: Final = 20


def named_paths(check: Check, folder: str) -> set[str]:
    """Returns everything in a check that may be a path, relative to the workspace.

    `folder` is where the command runs.
    """
    text = f"{check.run or ''} {check.condition}"
    words = set(re.findall(r"[^\s'\"`;|&<>()=:,]+", text))
    words.update(re.findall(r"['\"]([^'\"]+)['\"]", text))

    names = words | _python_module_files(text, words)
    names.update(file for program, file in _TASK_RUNNER_FILES.items() if program in words)

    folders = [folder]
    folders += [f"{folder}/{target}" for target in re.findall(r"\bcd +([^\s;&]+)", text)]
    return {os.path.normpath(f"{base}/{name}") for name in names for base in folders}


def flagged_files(
    checks: Iterable[Check], changed: Mapping[str, str], folder: str
) -> dict[str, tuple[str, ...]]:
    """Returns the changed files that each check rests on, worded for display, by the check's id.

    `changed` maps files that were there before the run to `changed` or `deleted`.
    """
    flagged = {}
    for check in checks:
        paths = _paths_relied_on(check, changed, folder)
        labels = [f"{path} ({changed[path]})" for path in paths[:_MAX_FILES_LISTED]]
        if len(paths) > _MAX_FILES_LISTED:
            labels.append(f"{len(paths) - _MAX_FILES_LISTED:,} more")
        if labels:
            flagged[check.id] = tuple(labels)
    return flagged


def _python_module_files(text: str, words: set[str]) -> set[str]:
    """Returns the files that may be meant by `-m name`, or by a name like `tests.test_a.Case`."""
    files = {f"{name}.py" for name in re.findall(r"(?:-m|unittest) +(\w+)", text)}
    for word in words:
        if re.fullmatch(r"\w+(\.\w+)+", word):
            path, *inner_names = word.split(".")
            for name in inner_names:
                path = f"{path}/{name}"
                files.add(f"{path}.py")
    return files


def _paths_relied_on(check: Check, paths: Iterable[str], folder: str) -> list[str]:
    named = named_paths(check, folder)
    wildcards = [name for name in named if "*" in name and "." in name]
    may_run_tests = bool(check.run and not _ONLY_INSPECTS_FILES.fullmatch(check.run))

    def is_relied_on(path: str) -> bool:
        if path in named or (may_run_tests and _TEST_FILE.search(path)):
            return True
        return any(fnmatchcase(path, wildcard) for wildcard in wildcards)

    return [path for path in paths if is_relied_on(path)]
