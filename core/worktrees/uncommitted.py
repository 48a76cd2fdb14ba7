"""Reads a working tree's files as git would commit them, and leaves its index and branch alone."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from pilothouse.core.system.git import join_with_nuls
from pilothouse.core.system.project_tree import ALWAYS_EXCLUDED
from pilothouse.core.system.repository import git_folder
from pilothouse.core.worktrees.git import OUR_IDENTITY, Git

EXCLUDES: Final = (
    "--exclude-standard",
    *(f"--exclude={pattern}" for pattern in (*ALWAYS_EXCLUDED, "/.pilothouse/")),
)
"""What is not the project's own, unless it is tracked. Checkpoints leave out the same."""


def commit_files(git: Git) -> str:
    """Returns a commit, on no branch, of the files as they are. It is `HEAD` if they match that."""
    with _index_of_files(git) as (staged, _repositories):
        tree = staged.line("write-tree")
    if tree == git.line("rev-parse", "HEAD^{tree}"):
        return git.line("rev-parse", "HEAD")
    message = "Uncommitted work at the start of a worktree"
    commit = ("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", message, tree)
    return git.with_variables(**OUR_IDENTITY).line(*commit)


def paths_changed_since(git: Git, commit: str) -> list[str]:
    """Returns the files that differ from `commit`, and each untracked repository, ending in `/`."""
    with _index_of_files(git, "--info-only") as (staged, repositories):
        changed = staged.paths("diff-index", "--cached", "--name-only", commit, "--")
    return [*changed, *repositories]


@contextmanager
def _index_of_files(git: Git, *options: str) -> Iterator[tuple[Git, list[str]]]:
    """Gives git with an index that matches the files, and the untracked repositories."""
    with tempfile.TemporaryDirectory(prefix="pilothouse-") as folder:
        index = Path(folder, "index")
        with suppress(FileNotFoundError):
            shutil.copy2(git_folder(git.root) / "index", index)
        staged = git.with_variables(GIT_INDEX_FILE=str(index))
        # Not `git add`, which runs git in each submodule, under settings that we do not know.
        paths = staged.paths("ls-files", "--modified")
        paths += staged.paths("ls-files", "--others", *EXCLUDES)
        files = [path for path in paths if not path.endswith("/")]
        update = ("update-index", "--add", "--remove", "--replace", *options, "-z", "--stdin")
        staged.run(*update, stdin=join_with_nuls(files))
        yield staged, [path for path in paths if path.endswith("/")]
