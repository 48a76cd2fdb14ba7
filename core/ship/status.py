"""What git has to commit, and what it is in the middle of."""

from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.protocol.changes import FileStatus
from pilothouse.core.ship.programs import Repository
from pilothouse.core.system.git import split_at_nuls
from pilothouse.core.system.repository import git_folder

_OPERATIONS: Final = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_NO_MODE: Final = "000000"
_FIELDS_BEFORE_PATH: Final = {"1": 8, "u": 10, "?": 1}
"""By the kind of line, in `git status --porcelain=v2`."""


class DirtyFile(NamedTuple):
    """A path whose last commit, index and working tree do not all agree."""

    path: str
    committed: str = ""
    """`MODE BLOB` in the last commit, or "" for no file."""
    indexed: str = ""
    is_staged: bool = False
    is_unstaged: bool = True
    exists: bool = True
    is_conflicted: bool = False

    @property
    def status(self) -> FileStatus:
        if not self.exists:
            return "deleted"
        return "modified" if self.committed else "added"


async def dirty_files(repository: Repository) -> dict[str, DirtyFile]:
    """Returns them by their exact paths, sorted. Raises `GitError`."""
    options = ("--porcelain=v2", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty")
    files: dict[str, DirtyFile] = {}
    for line in split_at_nuls(await repository.git("status", *options)):
        if line[0] not in _FIELDS_BEFORE_PATH or line.endswith("/"):  # Another repository.
            continue
        file = _parse(line)
        if file.path in files:  # After `git rm --cached`, it is both deleted and untracked.
            file = files[file.path]._replace(is_unstaged=True, exists=True)
        files[file.path] = file
    return dict(sorted(files.items()))


def _parse(line: str) -> DirtyFile:
    *fields, path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
    match fields:
        case ["1", code, _, head_mode, index_mode, tree_mode, head_blob, index_blob]:
            return DirtyFile(
                path,
                committed=_version(head_mode, head_blob),
                indexed=_version(index_mode, index_blob),
                is_staged=code[0] != ".",
                is_unstaged=code[1] != ".",
                exists=tree_mode != _NO_MODE,
            )
        case ["u", _, _, _, our_mode, _, tree_mode, _, our_blob, _]:
            committed = _version(our_mode, our_blob)
            return DirtyFile(path, committed, exists=tree_mode != _NO_MODE, is_conflicted=True)
        case _:
            return DirtyFile(path)


def _version(mode: str, blob: str) -> str:
    return "" if mode == _NO_MODE else f"{mode} {blob}"


def operation_in_progress(root: Path) -> str:
    """Returns what the next commit would conclude, such as `merge`, or ""."""
    folder = git_folder(root)
    return next((name for file, name in _OPERATIONS.items() if (folder / file).exists()), "")


def is_rebasing(root: Path) -> bool:
    return any((git_folder(root) / name).exists() for name in ("rebase-merge", "rebase-apply"))
