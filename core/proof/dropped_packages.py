"""Notices old tests that cannot run because the change removes a package that they need.

That happens when a project moves to another test runner. Those tests were not red, so their failure
in a side run says nothing of the change.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Final

from pilothouse.core.proof.judges import BeforeAndAfter

_MANIFEST: Final = (
    r"package\.json|pyproject\.toml|setup\.(cfg|py)|Pipfile|.*requirements.*\.(txt|in)"
)
_MISSING: Final = r"(?:Cannot find (?:module|package)|No module named) '(@[\w.-]+/[\w.-]+|[\w-]+)"


def dropped_package(files: Iterable[BeforeAndAfter], output: str) -> str | None:
    """Returns a package that `output` says is missing, and that a manifest no longer names."""
    missing: dict[str, str] = {_normal(name): name for name in re.findall(_MISSING, output)}
    if not missing:
        return None
    for file in files:
        if not re.fullmatch(_MANIFEST, PurePosixPath(file.path).name):
            continue
        if dropped := missing.keys() & (_names_in(file.old) - _names_in(file.new)):
            return missing[min(dropped)]
    return None


def _names_in(manifest: bytes | None) -> set[str]:
    text = (manifest or b"").decode(errors="replace")
    return set(map(_normal, re.findall(r"@[\w.-]+/[\w.-]+|[\w-]+", text)))


def _normal(name: str) -> str:
    return name.lower().replace("-", "_")
