"""Which parts of a repository's git folders a sandboxed command may write."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.safety.mounts import Mount
from pilothouse.core.system.repository import common_git_folder, git_folder

_PROTECTED_GIT_PATHS: Final = (
    "hooks",
    "config",
    "config.worktree",
    "commondir",
    "modules",
    "worktrees",
)
"""What in a git folder can make a later git command run a program."""
_MAX_CHILDREN_SCANNED: Final = 2000


def git_mounts(root: Path) -> Iterator[Mount]:
    """Yields the mounts that open the repository, but not what could make git run a program."""
    # In a linked worktree these are two folders.
    folders = [common_git_folder(root), git_folder(root).resolve()]
    for folder in dict.fromkeys(folders):
        if not (folder / "HEAD").is_file():
            continue
        # Only a folder that exists can be made read-only.
        with suppress(OSError):
            (folder / "hooks").mkdir(exist_ok=True)
        yield Mount(folder, "write")
        for name in _PROTECTED_GIT_PATHS:
            yield Mount((folder / name).resolve(), "read")


def nested_git_folders(tree: Path) -> list[Path]:
    """Returns the `.git` of each repository directly below `tree`."""
    try:
        with os.scandir(tree) as children:
            scanned = islice(children, _MAX_CHILDREN_SCANNED)
            folders = [child.path for child in scanned if child.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    candidates = (f"{folder}/.git" for folder in folders)
    return [Path(name) for name in candidates if os.path.lexists(name)]
