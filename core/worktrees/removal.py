"""Removes a session's worktree, but never one with work that has not landed, unless asked to.

- Work has not landed if the files differ from the base, or if there are commits that were made
  since the last landing. Work that the user merged with git has landed too.
- What cannot be read counts as work.
- A branch is deleted only if the origin has all its commits, or if the user gives the work up.
- A removal can be cut off at any point. The ready mark goes first, so what is left holds no work.
"""

import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.session.log import is_live
from pilothouse.core.session.presence import live_sessions
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.session.worktree_record import WorktreeRecord
from pilothouse.core.settings.home import Home
from pilothouse.core.system import disk
from pilothouse.core.system.generated import is_generated_file, is_generated_folder
from pilothouse.core.system.git import GitError
from pilothouse.core.system.repository import common_git_folder
from pilothouse.core.worktrees import places
from pilothouse.core.worktrees.checkout import NESTED_BASE, NESTED_START
from pilothouse.core.worktrees.git import Git
from pilothouse.core.worktrees.uncommitted import EXCLUDES, paths_changed_since


def has_unlanded_work(record: WorktreeRecord, environ: Mapping[str, str]) -> bool:
    """Whether it has changes or commits that its origin has not got. It waits for git."""
    try:
        if not places.is_complete(record):
            origin = Git.at(record.origin, environ)
            return _has_new_commits(origin, record, [origin.commit_of(_branch_ref(record))])
        return _has_unlanded_files(record, environ)
    except (GitError, OSError):
        return True


def ignored_work(record: WorktreeRecord, environ: Mapping[str, str]) -> list[str]:
    """Returns the ignored files and folders written since it was made, apart from build output."""
    with suppress(GitError, OSError):
        return _newer_ignored_paths(record, environ)
    return []


def remove_session_worktree(
    record: WorktreeRecord, environ: Mapping[str, str], *, force: bool = False, asked_by: str = ""
) -> None:
    """Removes the worktree, if it is still there. With `force`, its work is given up.

    Raises `UserError`, also while any session but `asked_by` works in it. Its sessions can still
    be resumed.
    """
    try:
        with places.holding_worktree(record):
            if users := [id for id in _sessions_using(record, environ) if id != asked_by]:
                raise UserError(
                    f"Session {users[0]} is working in {record.path}. "
                    f"Stop it first: pilothouse stop {users[0]}"
                )
            if not force and has_unlanded_work(record, environ):
                session = record.sessions[0] if record.sessions else "ID"
                raise UserError(
                    f"{record.path} has work that has not landed. Land it with: pilothouse land "
                    f"{session}. To give it up, use /worktree remove in that session."
                )
            take_apart(record, environ, gives_up_commits=force)
    except OSError as error:
        raise UserError(
            f"Cannot remove {record.path}: {error.strerror}. Delete that folder by hand."
        ) from None


def clear_away_if_untouched(record: WorktreeRecord, environ: Mapping[str, str]) -> bool:
    """Removes a worktree that never got any work, and that no session uses. Says if it did."""
    with suppress(GitError, OSError), places.holding_worktree(record):
        if not _sessions_using(record, environ) and _is_untouched(record, environ):
            take_apart(record, environ)
            return True
    return False


def take_apart(
    record: WorktreeRecord, environ: Mapping[str, str], *, gives_up_commits: bool = False
) -> None:
    """Removes whatever exists of a worktree, which the caller holds. Raises `OSError`."""
    remove_files(record)
    origin = Git.at(record.origin, environ)
    with suppress(GitError), places.holding_git_lists(record):
        origin.run("update-ref", "-d", record.base_ref)
        tip = origin.commit_of(_branch_ref(record))
        if tip and (gives_up_commits or not _commits_beyond(origin, [tip], [record.start, "HEAD"])):
            # Unlike `update-ref`, this spares a branch that the user has checked out elsewhere.
            origin.run("branch", "--delete", "--force", record.branch)


def remove_files(record: WorktreeRecord) -> None:
    """Removes the folder, and git's entry for it. `git worktree prune` would drop others too."""
    places.ready_mark(record).unlink(missing_ok=True)
    repository = common_git_folder(record.origin)
    with places.holding_git_lists(record):
        if entry := places.entry_in(repository, record):
            shutil.rmtree(entry)
        with suppress(OSError):
            (repository / "worktrees").rmdir()
    disk.remove(record.path.parent)


def _sessions_using(record: WorktreeRecord, environ: Mapping[str, str]) -> list[str]:
    home = Home.find(environ)
    sharing = [id for id in record.sessions if is_live(home.sessions / id / LOG_NAME)]
    return [*sharing, *live_sessions(home, record.path)]


def _has_unlanded_files(record: WorktreeRecord, environ: Mapping[str, str]) -> bool:
    tree = Git.at(record.path, environ)
    head = tree.line("rev-parse", "--verify", "HEAD")
    origin = Git.at(record.origin, environ)
    if _has_new_commits(origin, record, [head, tree.commit_of(_branch_ref(record))]):
        return True
    if any(_has_nested_work(record, name, environ) for name in record.repositories):
        return True
    if not _differs(tree, record.base, record):
        return False
    is_merged = head != record.start and not _commits_beyond(origin, [head], ["HEAD"])
    return not is_merged or _differs(tree, head, record)


def _has_nested_work(record: WorktreeRecord, name: str, environ: Mapping[str, str]) -> bool:
    if not (record.path / name / ".git").exists():
        return True
    nested = Git.at(record.path / name, environ)
    has_commits = nested.commit_of("HEAD") != nested.commit_of(NESTED_START)
    return has_commits or _differs(nested, NESTED_BASE, record)


def _differs(git: Git, commit: str, record: WorktreeRecord) -> bool:
    known = {record.path / name for name in record.repositories}
    changed = paths_changed_since(git, commit)
    return any(not path.endswith("/") or git.root / path not in known for path in changed)


def _has_new_commits(origin: Git, record: WorktreeRecord, tips: list[str | None]) -> bool:
    landed = [record.start, record.landed_head, "HEAD"]
    return _commits_beyond(origin, list(filter(None, tips)), landed)


def _commits_beyond(git: Git, tips: list[str], known: list[str]) -> bool:
    if not tips:
        return False
    limits = filter(None, known)
    return bool(git.run("rev-list", "-n1", "--ignore-missing", *tips, "--not", *limits, "--"))


def _is_untouched(record: WorktreeRecord, environ: Mapping[str, str]) -> bool:
    if has_unlanded_work(record, environ):
        return False
    if not places.is_complete(record):
        return True
    tree = Git.at(record.path, environ)
    first_base = places.ready_mark(record).read_text()
    if first_base != record.base or tree.commit_of("HEAD") != record.start:
        return False
    return not _newer_ignored_paths(record, environ)


def _newer_ignored_paths(record: WorktreeRecord, environ: Mapping[str, str]) -> list[str]:
    tree = Git.at(record.path, environ)
    ignored = tree.paths("ls-files", "--others", "--ignored", "--directory", *EXCLUDES)
    # Git also names a new folder that holds only ignored files, and then names those.
    innermost = [
        name
        for name, following in zip_longest(ignored, ignored[1:], fillvalue="")
        if not (name.endswith("/") and following.startswith(name))
    ]
    made_at = places.ready_mark(record).stat().st_mtime_ns
    return [name for name in innermost if _holds_newer_file(record.path / name, made_at)]


def _holds_newer_file(path: Path, made_at: int) -> bool:
    """An ignored file cannot land, but an edited `.env` or a new report is somebody's work."""
    status = path.lstat()
    if not stat.S_ISDIR(status.st_mode):
        is_ours = path.parts[-2:] == (".pilothouse", ".gitignore")
        return status.st_ctime_ns > made_at and not (is_ours or is_generated_file(path.name))
    if is_generated_folder(path):
        return False
    return any(_holds_newer_file(child, made_at) for child in path.iterdir())


def _branch_ref(record: WorktreeRecord) -> str:
    return f"refs/heads/{record.branch}"
