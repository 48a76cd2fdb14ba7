"""Fills a new worktree with the origin's files as they are, uncommitted work included.

The files are copied, and not checked out. So no filter runs and nothing is downloaded: a file of
Git LFS is what it is in the origin. A submodule, or any other repository inside, becomes a local
clone, so that work in it leaves the origin's alone.
"""

import os
import shutil
import stat
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.system.git import GitError, join_with_nuls
from pilothouse.core.worktrees.git import Git
from pilothouse.core.worktrees.uncommitted import EXCLUDES, commit_files

NESTED_BASE: Final = "refs/pilothouse/base"
NESTED_START: Final = "refs/pilothouse/start"
"""In a nested repository, these are its files and its `HEAD` when it was made."""


def copy_files(origin: Git, tree: Git, left_out: Set[Path]) -> list[str]:
    """Gives `tree`, which has only its `.git`, its files and its index.

    Returns the repositories inside it, at any depth. Raises `GitError` and `OSError`.
    """
    tree.run("read-tree", "HEAD")
    rows = origin.paths("ls-files", "-t", "--cached", "--others", *EXCLUDES)
    _keep_sparse(tree, {row[2:] for row in rows if row.startswith("S")})
    repositories = []
    for name in dict.fromkeys(row[2:].removesuffix("/") for row in rows):
        source = origin.root / name
        if any(map(source.is_relative_to, left_out)) or not _copy(source, tree.root / name):
            continue
        inner = _copy_repository(source, tree.root / name, origin, left_out)
        repositories += [os.path.normpath(f"{name}/{path}") for path in inner]
    with suppress(GitError):  # This only spares later commands from reading every file.
        tree.run("update-index", "-q", "--ignore-submodules", "--refresh")
    return repositories


def _keep_sparse(tree: Git, skipped: Set[str]) -> None:
    """What a sparse checkout leaves out would otherwise count as deleted."""
    if skipped:
        known = skipped & set(tree.paths("ls-files"))
        tree.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=join_with_nuls(known))


def _copy(source: Path, target: Path) -> bool:
    """Copies a file or a link. For a folder, it makes an empty one and returns True."""
    try:
        mode = source.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return False
    # Git still lists the files of a folder that has been replaced with a link.
    if os.path.realpath(source.parent) != str(source.parent):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISDIR(mode):
        target.mkdir(exist_ok=True)
        return True
    if stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and os.access(source, os.R_OK)):
        with suppress(FileNotFoundError):
            shutil.copy2(source, target, follow_symlinks=False)
    return False


def _copy_repository(source: Path, target: Path, outer: Git, left_out: Set[Path]) -> list[str]:
    """Returns the repositories made, from `target`. One with no commit is left empty."""
    origin = Git.at(source, outer.env)
    head = origin.commit_of("HEAD") if (source / ".git").exists() else None
    if head is None:
        return []
    outer.run("clone", "--quiet", "--no-checkout", "--origin=origin", str(source), str(target))
    clone = Git.at(target, outer.env)
    clone.run("update-ref", "--no-deref", "HEAD", head)
    try:
        clone.run("remote", "set-url", "origin", "--", origin.line("remote", "get-url", "origin"))
    except GitError:
        clone.run("remote", "remove", "origin")
    inner = copy_files(origin, clone, left_out)
    clone.run("update-ref", NESTED_START, head)
    clone.run("update-ref", NESTED_BASE, commit_files(clone))
    return [".", *inner]
