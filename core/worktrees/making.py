"""Makes a session's worktree, and sees that it is there whenever the session is resumed.

- The record is saved before anything else is made, and the ready mark after everything. So what a
  crash leaves between them is found, and is known to hold no work.
- The branch starts at the origin's `HEAD`. Uncommitted work is uncommitted in the worktree too.
- The base is taken from the worktree's own files, so an edit in the origin meanwhile is no work.
- Git's entry is locked. Otherwise a `git worktree prune` or `git gc` in a sandbox, where the
  worktree is hidden, would drop it.
- Files that are there are never replaced. Only their tie to the repository is mended.
"""

import errno
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.safety.secrets import credential_paths
from pilothouse.core.session.worktree_record import (
    WorktreeRecord,
    read_worktree_record,
    save_worktree_record,
)
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.system.git import GitError
from pilothouse.core.system.repository import common_git_folder, find_root, git_folder
from pilothouse.core.workspace.origin import Origin
from pilothouse.core.workspace.relocation import Relocation
from pilothouse.core.worktrees import places
from pilothouse.core.worktrees.checkout import copy_files
from pilothouse.core.worktrees.git import Git
from pilothouse.core.worktrees.local_files import copy_local_files
from pilothouse.core.worktrees.removal import remove_files, take_apart
from pilothouse.core.worktrees.uncommitted import commit_files

_LOCK_REASON: Final = "A Pilothouse session's. To remove it: pilothouse clean"
_LONGEST_PROBLEM: Final = 300


def require_commit(cwd: Path, environ: Mapping[str, str]) -> str:
    """Returns the commit that a worktree would start at. Raises `UserError` if none can be made."""
    root = find_root(cwd)
    if not (root / ".git").exists():
        raise UserError(
            f"A worktree needs a git repository, and {clean(str(cwd))} is in none. "
            "Run git init and commit, or start without a worktree."
        )
    git = Git.at(root, environ)
    try:
        git.run("rev-parse", "--git-dir")
    except GitError as error:
        raise _cannot_make(error) from None
    head = git.commit_of("HEAD")
    if head is None:
        raise UserError(
            "A worktree needs a commit to start from, and this branch has none yet. "
            "Commit something, or start without a worktree."
        )
    return head


def plan_worktree(cwd: Path, session: str, environ: Mapping[str, str]) -> WorktreeRecord:
    """Returns the record of one that is yet to be made. Raises `UserError` if none can be."""
    head = require_commit(cwd, environ)
    root = find_root(cwd)
    name = session.rpartition("-")[2]
    if places.new_path(name, root, environ).parent.exists():
        name = session
    return WorktreeRecord(
        path=places.new_path(name, root, environ),
        branch=_free_branch(Git.at(root, environ), name),
        origin=root,
        base=head,
        start=head,
        folder=str(cwd.relative_to(root)),
        sessions=(session,),
    )


@dataclass(frozen=True)
class WorktreeMaker:
    """Makes and mends the worktree of the session in `session_folder`. It raises `UserError`."""

    session_folder: Path
    environ: Mapping[str, str]
    also_copied: Sequence[str]
    warn: Callable[[str], None]

    def make(self, record: WorktreeRecord) -> WorktreeRecord:
        """Makes all of it, or leaves nothing."""
        try:
            with places.holding_worktree(record):
                return self._make_from_origin(record)
        except (GitError, OSError) as error:
            raise _cannot_make(error) from None

    def reopen(self, record: WorktreeRecord) -> tuple[WorktreeRecord, str]:
        """Also returns what had to be done, for the person and the model, if anything."""
        try:
            with places.holding_worktree(record):
                # Only if need be, since a landing may be saving it too.
                if read_worktree_record(self.session_folder) != record:
                    save_worktree_record(self.session_folder, record)
                if places.is_complete(record):
                    return record, self._mend(record)
                return self._make_again(record)
        except (GitError, OSError) as error:
            raise UserError(
                f"Cannot open this session's worktree, {record.path}: {_describe(error)}. "
                "Put that right, and resume the session again."
            ) from None

    def _make_from_origin(self, record: WorktreeRecord) -> WorktreeRecord:
        save_worktree_record(self.session_folder, record)
        origin = Git.at(record.origin, self.environ)
        tree = Git.at(record.path, self.environ)
        try:
            self._add_to_git(record, record.path, "--no-track", "-b", record.branch, record.start)
            repositories = copy_files(origin, tree, self._left_out(record))
            record = replace(record, base=commit_files(tree), repositories=tuple(repositories))
            self._finish(record)
        except BaseException:
            with suppress(OSError):
                take_apart(record, self.environ)
            raise
        return record

    def _make_again(self, record: WorktreeRecord) -> tuple[WorktreeRecord, str]:
        origin = Git.at(record.origin, self.environ)
        tip = origin.commit_of(f"refs/heads/{record.branch}")
        # A removal on purpose takes this ref with it.
        was_deleted_by_hand = origin.commit_of(record.base_ref) is not None
        lost = ""
        if was_deleted_by_hand:
            lost = "This session's worktree was deleted, and what was not committed is lost. "
        if was_deleted_by_hand and tip and tip not in (record.start, record.landed_head):
            remade = self._make_from_branch(record)
            return remade, f"{lost}It is made again from its branch, {record.branch}."

        take_apart(record, self.environ)
        head = require_commit(record.origin, self.environ)
        branch = _free_branch(origin, record.path.parent.name)
        record = replace(record, branch=branch, base=head, start=head, landed_head="", landings=())
        done = f"{lost}The session has a new worktree, made from the project as it is now."
        return self._make_from_origin(record), done

    def _make_from_branch(self, record: WorktreeRecord) -> WorktreeRecord:
        remove_files(record)
        self._add_to_git(record, record.path, record.branch)
        tree = Git.at(record.path, self.environ)
        tree.run("reset", "--hard", "--quiet", "--no-recurse-submodules")
        # The old base may hold uncommitted work, whose absence would land as its removal.
        record = replace(record, base=record.landed_head or record.start, repositories=())
        self._finish(record)
        return record

    def _finish(self, record: WorktreeRecord) -> None:
        origin = Git.at(record.origin, self.environ)
        origin.run("update-ref", record.base_ref, record.base)
        relocation = Relocation(record.origin, record.path, user_home(self.environ))
        left_out = self._left_out(record)
        for warning in copy_local_files(origin, relocation, self.also_copied, left_out):
            self.warn(warning)
        record.cwd.mkdir(parents=True, exist_ok=True)
        Origin(record.origin, record.path, user_home(self.environ)).set_up()
        save_worktree_record(self.session_folder, record)
        replace_file(places.ready_mark(record), record.base.encode())

    def _add_to_git(self, record: WorktreeRecord, path: Path, *what: str) -> None:
        make_private(path.parent)
        *options, commit = what
        origin = Git.at(record.origin, self.environ)
        with places.holding_git_lists(record):
            origin.run("worktree", "add", "--quiet", "--no-checkout", *options, str(path), commit)
            (git_folder(path) / "locked").write_text(_LOCK_REASON)

    def _mend(self, record: WorktreeRecord) -> str:
        record.cwd.mkdir(parents=True, exist_ok=True)
        Origin(record.origin, record.path, user_home(self.environ)).set_up()
        entry = places.entry_in(common_git_folder(record.origin), record)
        if entry and git_folder(record.path).resolve() == entry:
            return ""
        if entry:
            _tie(record.path, entry)
            return ""

        origin = Git.at(record.origin, self.environ)
        has_branch = origin.commit_of(f"refs/heads/{record.branch}")
        what = ("--force", record.branch) if has_branch else ("-b", record.branch, record.start)
        # Git makes an entry only for a new folder.
        spare = record.path.parent / ".spare" / record.path.name
        shutil.rmtree(spare.parent, ignore_errors=True)
        self._add_to_git(record, spare, *what)
        _tie(record.path, git_folder(spare).resolve())
        shutil.rmtree(spare.parent)
        Git.at(record.path, self.environ).run("read-tree", "HEAD")
        return (
            "Git had lost track of this session's worktree. That is mended, with every file kept."
        )

    def _left_out(self, record: WorktreeRecord) -> set[Path]:
        """Returns our own folders and the user's credentials, which dotfiles may hold."""
        home = Home.find(self.environ)
        paths = [home.data, record.path.parent.parent, *home.private(record.origin)]
        paths += credential_paths(user_home(self.environ))
        real_paths = {Path(os.path.realpath(path)) for path in paths}
        return {path for path in real_paths if record.origin in path.parents}


def find_origin(record: WorktreeRecord, cwd: Path, environ: Mapping[str, str]) -> Path:
    """Returns the origin's root, or that of `cwd` if it has moved there. Raises `UserError`."""
    roots = [root for root in (record.origin, find_root(cwd)) if (root / ".git").exists()]
    for root in roots:
        if root != record.path and places.entry_in(common_git_folder(root), record):
            return root
    for root in roots:
        if root != record.path and Git.at(root, environ).commit_of(record.start):
            return root
    problem = f"This session's repository is no longer at {record.origin}."
    if places.is_complete(record):
        problem += f" Its work is safe in {record.path}."
    session = record.sessions[0] if record.sessions else "ID"
    next_step = f"Move it back, or run this in its new place: pilothouse --resume {session}"
    raise UserError(clean(f"{problem} {next_step}"))


def _tie(tree: Path, entry: Path) -> None:
    """Points a worktree and git's entry for it at each other, as `git worktree repair` does."""
    replace_file(entry / "gitdir", b"%s\n" % bytes(tree / ".git"))
    replace_file(tree / ".git", b"gitdir: %s\n" % bytes(entry))


def _free_branch(git: Git, name: str) -> str:
    # A branch called `pilothouse` rules out all that start with `pilothouse/`.
    is_blocked = git.commit_of(f"refs/heads/{places.BRANCH_PREFIX[:-1]}")
    stem = f"pilothouse-{name}" if is_blocked else places.BRANCH_PREFIX + name
    branch = stem
    number = 1
    while git.commit_of(f"refs/heads/{branch}"):
        number += 1
        branch = f"{stem}-{number}"
    return branch


def _cannot_make(error: GitError | OSError) -> UserError:
    problem = _describe(error)
    is_full = any(os.strerror(code) in problem for code in (errno.ENOSPC, errno.EDQUOT))
    next_step = "Free some space" if is_full else "Put that right"
    return UserError(f"Cannot make a worktree: {problem}. {next_step}, or start without one.")


def _describe(error: GitError | OSError) -> str:
    text = error.strerror if isinstance(error, OSError) else None
    return one_line(text or str(error), _LONGEST_PROBLEM).removeprefix("fatal: ").rstrip(".")
