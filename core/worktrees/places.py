"""Where the parts of a session's worktree lie, and the locks on them.

trees/NAME/PROJECT   the worktree, named as its origin is, since tools go by that name
trees/NAME/ready     its first base. Until this exists it is incomplete, and holds no work
trees/NAME/origin    a link to the origin
trees/NAME/.set-up   there once `worktree_setup` has run
trees/NAME/.python   what points editable installs at the worktree
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.locks import locked
from pilothouse.core.session.worktree_record import WorktreeRecord
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.workspace.relocation import is_plain

BRANCH_PREFIX: Final = "pilothouse/"
_FOLDER_IN_USER_HOME: Final = ".pilothouse-trees"


def new_path(name: str, origin: Path, environ: Mapping[str, str]) -> Path:
    """Prefers a path that needs no quoting, which the data folder of macOS does need."""
    trees = Home.find(environ).trees.resolve()
    in_user_home = user_home(environ).resolve() / _FOLDER_IN_USER_HOME
    if not is_plain(trees) and is_plain(in_user_home) and not environ.get("PILOTHOUSE_HOME"):
        trees = in_user_home
    project = re.sub(r"[^\w.+@-]", "-", origin.name).lstrip(".")
    is_taken = project in ("", "ready", "origin")
    return trees / name / ("project" if is_taken else project)


def ready_mark(record: WorktreeRecord) -> Path:
    return record.path.with_name("ready")


def set_up_mark(record: WorktreeRecord) -> Path:
    return record.path.with_name(".set-up")


def is_complete(record: WorktreeRecord) -> bool:
    return ready_mark(record).exists() and record.path.is_dir()


@contextmanager
def holding_worktree(record: WorktreeRecord) -> Iterator[None]:
    """Keeps other processes from making, mending or removing this worktree. Raises `OSError`."""
    folder = record.path.parent
    make_private(folder.parent)
    lock = folder.with_name(f"{folder.name}.lock")
    with locked(lock):
        try:
            yield
        finally:
            if not folder.exists():
                lock.unlink(missing_ok=True)


def holding_git_lists(record: WorktreeRecord) -> AbstractContextManager[None]:
    """Git fails if it reads the list of worktrees while another git adds to it."""
    return locked(record.path.parent.with_name(".lock"))


def entry_in(repository: Path, record: WorktreeRecord) -> Path | None:
    """Returns git's entry for the worktree, given the common git folder."""
    for pointer in repository.glob("worktrees/*/gitdir"):
        with suppress(OSError, ValueError):
            target = os.fsdecode(pointer.read_bytes()).strip()
            if (pointer.parent / target).resolve() == record.path / ".git":
                return pointer.parent
    return None
