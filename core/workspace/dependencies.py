"""Picks out, among a project's ignored files, those without which its code would not run."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Final

from pilothouse.core.system.generated import holds_dependencies, is_generated_name

_BUILT_SOURCES: Final = (".py", ".pyi", ".so", ".d.ts", ".pnp.cjs", ".pnp.loader.mjs")
"""An install leaves such files among the sources: `_version.py`, or an extension module."""


@dataclass
class Dependencies:
    """What a worktree gets from its project, by path from the root."""

    packages: list[str] = field(default_factory=list)
    """Folders of installed packages."""
    files: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """Links to such folders, which lie outside the project."""


def find_dependencies(project: Path, worktree: Path, ignored: Iterable[str]) -> Dependencies:
    """Leaves out what the worktree has already, and what has no folder there to go in."""
    found = Dependencies()
    for name in sorted(str(PurePosixPath(entry)) for entry in ignored):
        path = project / name
        place = worktree / name
        has_a_folder = place.parent.is_dir() and place.parent.resolve() == place.parent
        is_covered = any(name.startswith(f"{folder}/") for folder in found.packages)
        if is_covered or not has_a_folder or os.path.lexists(place):
            continue
        if not path.is_dir():
            if name.endswith(_BUILT_SOURCES) and not is_generated_name(path.parent.name):
                found.files.append(name)
        elif holds_dependencies(path):
            if path.is_symlink():
                found.links.append(name)
            else:
                found.packages.append(name)
    return found
