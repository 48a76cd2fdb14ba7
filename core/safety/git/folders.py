"""Which parts of a repository's git folders a sandboxed command may write.

A repository has several git folders: its own, one for each linked worktree, and one for each
submodule, which may have more in turn. Each has files that can make git run a program.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.safety.mounts import Mount
from pilothouse.core.system.repository import common_git_folder

CONFIG_FILES: Final = ("config", "config.worktree")
_POINTERS: Final = ("commondir", "gitdir")
_HOLD_GIT_FOLDERS: Final = ("modules", "worktrees")
_MAX_CHILDREN_SCANNED: Final = 2000


def git_folders(repository: Path) -> Iterator[Path]:
    """Yields a git folder and all those in it. A link in their place is yielded, not followed."""
    yield repository
    if not repository.is_symlink():
        for name in _HOLD_GIT_FOLDERS:
            yield from _git_folders_below(repository / name)


def repository_mounts(
    repository: Path, *, opens_config: bool, is_out_of_bounds: Callable[[Path], bool]
) -> Iterator[Mount]:
    """Yields the mounts that open a repository, but not what could make git run a program.

    Only what exists can be made read-only, so `inspection` deals with the rest.
    """
    yield Mount(repository, "write")
    for folder in git_folders(repository):
        if folder.is_symlink():
            continue
        if (tree := linked_worktree(folder)) and is_out_of_bounds(tree):
            # Git would take a worktree that it cannot see for a deleted one, and prune it.
            yield Mount(folder, "read")
            continue
        if folder == repository:
            with suppress(OSError):
                (folder / "hooks").mkdir(exist_ok=True)
        for name in ("hooks",) if opens_config else ("hooks", *CONFIG_FILES, *_POINTERS):
            yield Mount((folder / name).resolve(), "read")


def lfs_mounts(root: Path) -> list[Mount]:
    """Opens the stores of Git LFS, whose filter writes there even for `git status`."""
    repository = common_git_folder(root)
    folders = [folder for folder in git_folders(repository) if not folder.is_symlink()]
    stores = [folder / "lfs" for folder in folders]
    return [Mount(store, "write") for store in stores if store.is_dir() and not store.is_symlink()]


def nested_git_folders(tree: Path) -> list[Path]:
    """Returns the `.git` of each repository directly below `tree`."""
    candidates = (f"{child}/.git" for child in _children(tree) if not child.is_symlink())
    return [Path(name) for name in candidates if os.path.lexists(name)]


def _git_folders_below(folder: Path) -> Iterator[Path]:
    """A submodule's name may have slashes in it, so its folder can lie at any depth."""
    if folder.is_symlink() or os.path.lexists(folder / "HEAD"):
        yield from git_folders(folder)
    else:
        for child in _children(folder):
            yield from _git_folders_below(child)


def _children(folder: Path) -> list[Path]:
    """Returns the folders in a folder, and the links."""
    with suppress(OSError), os.scandir(folder) as entries:
        scanned = islice(entries, _MAX_CHILDREN_SCANNED)
        return [Path(entry.path) for entry in scanned if entry.is_symlink() or entry.is_dir()]
    return []


def linked_worktree(folder: Path) -> Path | None:
    with suppress(OSError, ValueError):
        if (folder / "gitdir").is_file():
            return (folder / (folder / "gitdir").read_text().strip()).resolve().parent
    return None
