"""Works out which existing files a command would destroy, and words the question about them.

Whether undo could restore them is for the checkpoints to say. The guard asks them, and gives the
answer to the policy as a `Loss`.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.paths import short_name
from pilothouse.core.base.text import one_line
from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import Forecast, Target
from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.mounts import access_at
from pilothouse.core.system.generated import is_generated_name

_SYSTEM_FOLDERS: Final = ("/dev", "/proc", "/sys")
# A search passes over these. They are large, and hold nothing that a pattern is meant for.
_NOT_SEARCHED: Final = frozenset({".git", "node_modules", ".venv", "__pycache__"})
_MAX_ENTRIES_SEARCHED: Final = 300_000
_MAX_FILES_NAMED: Final = 3
_LONGEST_NAME: Final = 120

Endangered = dict[Path, Target]
"""Existing files and folders, each with the target that would destroy it."""


class Loss(NamedTuple):
    """What a command would destroy that undo could not restore."""

    files: tuple[Path, ...]
    """A few examples."""
    causes: tuple[tuple[Path, Target], ...]
    """The endangered paths that hold them."""
    checkpoint_problem: str = ""
    """Why there are no checkpoints, if that is the only reason."""


def endangered(
    forecast: Forecast, layout: SandboxLayout, confinement: Confinement | None
) -> Endangered:
    """Returns what the command may delete or overwrite, has the right to, and is not temporary."""
    found: Endangered = {}
    for target in _destroying(forecast.targets):
        for path in _existing(target, layout.root):
            if not _is_disposable(path, layout):
                found.setdefault(path, target)
    if confinement is None or not found:
        return found
    mounts = layout.mounts(confinement)
    # What is directly in one folder has one access, unless it is a mount itself.
    own_mounts = {mount.path for mount in mounts}
    places = {path: path if path in own_mounts else path.parent for path in found}
    writable = {place for place in set(places.values()) if access_at(place, mounts) == "write"}
    return {path: target for path, target in found.items() if places[path] in writable}


def loss_of(files: Sequence[Path], at_stake: Endangered, checkpoint_problem: str = "") -> Loss:
    """`files` are those in `at_stake` that no checkpoint holds."""
    holders = [path for file in files for path in (file, *file.parents) if path in at_stake]
    # On a disk that ignores case, the checkpoints may spell a path in another way.
    causes = tuple((path, at_stake[path]) for path in dict.fromkeys(holders or at_stake))
    return Loss(tuple(dict.fromkeys(files)), causes, checkpoint_problem)


def describe(loss: Loss, root: Path, home: Path) -> str:
    """Says what would be lost, and why undo cannot help."""
    targets = [target for _, target in loss.causes]
    verbs = " or ".join(sorted({target.action for target in targets}))
    names = ", ".join(_display(file, root, home) for file in loss.files[:_MAX_FILES_NAMED])
    if len(loss.files) > _MAX_FILES_NAMED:
        names += " and more"
    if all(target.doubt for target in targets):
        opening = f"If {one_line(targets[0].doubt, _LONGEST_NAME)}, it would"
    else:
        opening = "It would" if any(target.named for target in targets) else "It may"

    if loss.checkpoint_problem:
        why = f"checkpoints are off ({loss.checkpoint_problem})"
    elif all(file.is_relative_to(root) for file in loss.files):
        why = "checkpoints leave out large files, and ignored files beyond their caps"
    else:
        why = "checkpoints hold nothing outside the project's folder"
    return f"{opening} {verbs} {names}. Undo could not bring that back, because {why}."


def _display(path: Path, root: Path, home: Path) -> str:
    name = short_name(path, root, home)
    return one_line(os.fsencode(name).decode(errors="replace"), _LONGEST_NAME)


def _destroying(targets: Sequence[Target]) -> Iterator[Target]:
    """Yields the targets that lose content. What is moved first is lost under its old name."""
    moves: list[Target] = []
    for target in targets:
        if target.action in ("delete", "overwrite"):
            yield target
            for move in moves:
                if target.covers(move.path):
                    yield replace(target, path=move.source)
                elif values.is_within(target.path, move.path):
                    yield replace(target, path=move.source + target.path.removeprefix(move.path))
        if target.source:
            moves.append(target)


def _existing(target: Target, root: Path) -> list[Path]:
    """Returns the files that a target stands for, and the folders that it takes whole."""
    pattern = f"{str(root).rstrip('/')}{target.path}" if target.anywhere else target.path
    deletes_by_name = target.action == "delete" and not pattern.endswith(values.SOME_UNIGNORED)
    if values.SOME_UNIGNORED in pattern and not deletes_by_name:
        return []  # Checkpoints hold all of those but large ones, which are rarely text.
    takes_folders = target.recursive
    skipped = []
    if values.name_of(pattern) in (values.ALL_BELOW, values.SOME_BELOW):
        pattern = pattern[:-1] + values.ANY_NAME
        takes_folders = True
        skipped.append(f"{root}/.git")
    try:
        paths = values.existing(pattern, skipped, pruned=_NOT_SEARCHED, limit=_MAX_ENTRIES_SEARCHED)
    except values.TooMuch:
        return [Path(values.split_at_first_mark(pattern)[0])]
    if target.action == "overwrite" and not values.has_any(target.path, values.DEEP_MARKS):
        paths = [os.path.realpath(path) for path in paths if not _is_system_path(path)]
    return [Path(path) for path in paths if _has_content(path, or_is_folder=takes_folders)]


def _has_content(path: str, *, or_is_folder: bool) -> bool:
    with suppress(OSError, ValueError):
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return or_is_folder
        return stat.S_ISREG(status.st_mode) and status.st_size > 0
    return False


def _is_system_path(path: str) -> bool:
    return any(values.is_within(path, folder) for folder in _SYSTEM_FOLDERS)


def _is_disposable(path: Path, layout: SandboxLayout) -> bool:
    """The innermost folder decides, because a project or a home can lie in a temporary one."""
    if path.is_relative_to(layout.root):
        return False
    for folder in (path, *path.parents):
        if folder in layout.extra_paths:
            return any(map(is_generated_name, path.relative_to(folder).parts))
        if folder in layout.temporary:
            return True
        if folder == layout.home:
            return False
    return _is_system_path(str(path))
