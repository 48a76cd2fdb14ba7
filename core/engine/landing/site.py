"""Opens a worktree session and its origin for a landing, a hand-back or an undo.

- Only one of those runs in an origin at a time. The lock ends with the process that holds it.
- Whatever a crash left half written in either tree is cleared up before anything is read.
- The session's log is only read, so its engine may be running or not.
"""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.checks.change import FileVersions
from pilothouse.core.checks.git_change import ChangedFiles, files_changed_since, read_version
from pilothouse.core.checks.progress import ProgressLines
from pilothouse.core.checks.runner import CheckRunner
from pilothouse.core.engine.landing.merge import Sides
from pilothouse.core.engine.terms import kept_options, with_options
from pilothouse.core.engine.verify import open_runner, takes_our_output, without_questions
from pilothouse.core.protocol.proof import CheckedBy, TestsExcused, Verified
from pilothouse.core.session.log import is_live
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.state import State
from pilothouse.core.session.store import LOG_NAME, find_log
from pilothouse.core.session.worktree_record import (
    WorktreeRecord,
    has_worktree_record,
    read_worktree_record,
)
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.generated import holds_dependencies
from pilothouse.core.system.git import GitError, run_git
from pilothouse.core.undo.recovery import recover_transactions
from pilothouse.core.undo.transaction import TransactionFailed
from pilothouse.core.worktrees.git import Git
from pilothouse.core.worktrees.removal import ignored_work

_LOCK_NAME: Final = "landing.lock"
_LOCK_POLL_SECONDS: Final = 0.05

Report = Callable[[str], None]
"""Gets a line for the person each time that there is progress."""


@dataclass(frozen=True)
class StoredSession:
    """What a session's log says."""

    state: State
    excuses: list[TestsExcused]
    verdict_checks: list[tuple[CheckedBy, ...]]
    """Those of each verdict that had any, oldest first."""
    log_size: int


@dataclass(frozen=True)
class Site:
    """A session, its worktree and its origin, while the origin's lock is held."""

    folder: Path
    """The session's, which holds its log."""
    record: WorktreeRecord
    stored: StoredSession
    launch: Launch
    """For the origin."""
    settings: Settings
    runner: CheckRunner
    """Its journal is thrown away."""
    report: Report
    lock: int
    """The descriptor of the origin's lock."""

    @property
    def session(self) -> str:
        return self.folder.name

    @property
    def env(self) -> Mapping[str, str]:
        return self.runner.workspace.shell.env

    @property
    def scratch(self) -> Path:
        return self.runner.journal.folder.parent

    def store_of(self, root: Path) -> CheckpointStore:
        return CheckpointStore(root, Home.find(self.launch.environ).checkpoints, self.env)

    async def read_work(self) -> list[FileVersions]:
        """Returns what the session has changed since the base, whether committed or not."""
        changed = await self._changes_in(self.record.path, self._is_borrowed)
        if changed.unknown:
            raise UserError(
                f"This work cannot be landed: {changed.unknown}. "
                f"Commit it in {self.record.path}, and merge {self.record.branch} with git."
            )
        work = []
        for file in changed.files:
            if not _is_in_submodule(self.record.path, file.path):
                work.append(file)
            elif file.new != read_version(self.record.origin / file.path):
                raise UserError(
                    f"{clean(file.path)} is in a submodule, whose changes cannot be landed. "
                    f"Copy them from {self.record.path} by hand, or put them back."
                )
        for path in changed.too_large:
            self.report(f"Warning: {clean(path)} is too large to land, and stays in the worktree.")
        await self.require_still_idle()
        return work

    async def ignored_work(self) -> tuple[str, ...]:
        """Returns what was written in the worktree, but cannot land because git ignores it."""
        paths = await asyncio.to_thread(ignored_work, self.record, self.launch.environ)
        return tuple(map(clean, paths))

    async def read_origin(self) -> ChangedFiles:
        """Returns how the origin differs from the base."""
        origin = self.record.origin
        private = Home.find(self.launch.environ).private(origin)

        def is_left_out(file: Path) -> bool:
            return any(map(file.is_relative_to, private)) or takes_our_output(file)

        return await self._changes_in(origin, is_left_out)

    def sides(self, work: Iterable[FileVersions], in_origin: Iterable[FileVersions]) -> Sides:
        origin = self.record.origin
        theirs = {file.path: file for file in work}
        ours = {file.path: file for file in in_origin if not _is_in_submodule(origin, file.path)}
        base = {path: file.old for path, file in (ours | theirs).items()}
        return Sides(
            base,
            # From the disk, since the origin may have an ignored file where the session made one.
            {
                path: ours[path].new if path in ours else read_version(origin / path)
                for path in base
            },
            {path: theirs[path].new if path in theirs else base[path] for path in base},
        )

    async def worktree_head(self) -> str:
        try:
            head = await run_git(
                "rev-parse", "--verify", "HEAD", cwd=self.record.path, env=self.env
            )
        except GitError:  # Its branch has no commit.
            return self.record.landed_head
        return head.decode().strip()

    async def require_still_idle(self) -> None:
        """Refuses if a turn has begun since the log was read, as its files may be half done."""
        log = self.folder / LOG_NAME
        if log.stat().st_size != self.stored.log_size:
            now = await asyncio.to_thread(_read_session, log)
            if now.state.file_changes.turn != self.stored.state.file_changes.turn:
                raise _is_working(self.session)

    async def _changes_in(self, root: Path, is_left_out: Callable[[Path], bool]) -> ChangedFiles:
        return await files_changed_since(
            self.record.base, root, self.env, self.scratch, is_left_out
        )

    def _is_borrowed(self, file: Path) -> bool:
        """A link to the origin's packages is no work, but a rule such as `.venv/` misses it."""
        in_origin = self.record.origin / file.relative_to(self.record.path)
        return file.is_symlink() and in_origin.is_dir() and holds_dependencies(in_origin)


@asynccontextmanager
async def open_site(launch: Launch, session: str, report: Report) -> AsyncIterator[Site]:
    """`session` is an id, or part of one. Any failure of git or the disk becomes a `UserError`."""
    home = Home.find(launch.environ)
    folder = find_log(home.sessions, session).parent
    origin = _require_record(folder, launch).origin
    lock = CheckpointStore(origin, home.checkpoints, {}).folder / _LOCK_NAME
    try:
        async with _our_turn(lock, folder.name, report) as held:
            record = _require_record(folder, launch)  # The landing ahead may have changed it.
            stored = await asyncio.to_thread(_read_idle_session, folder, record)
            launch = _launch_in_origin(launch, record, stored.state)
            loaded = load_settings(launch, origin)
            async with open_runner(launch, loaded.settings) as runner:
                runner.journal.watchers.append(ProgressLines(report).show)
                for warning in loaded.warnings_without_hooks:
                    runner.journal.notify(warning, "warning")
                site = Site(folder, record, stored, launch, loaded.settings, runner, report, held)
                _recover(site)
                yield site
    except GitError as error:
        raise UserError(
            f"Git failed, and nothing was changed: {one_line(str(error), 400)}. "
            f"See that git status works in {origin} and in the worktree."
        ) from None
    except OSError as error:
        raise UserError(
            f"Cannot use {error.filename or home.data}: {error.strerror}. Nothing was changed. "
            "Mend that, and try again."
        ) from None


def _require_record(folder: Path, launch: Launch) -> WorktreeRecord:
    record = read_worktree_record(folder)
    if record is None and has_worktree_record(folder):
        raise UserError(
            f"The record of {folder.name}'s worktree is damaged, or from a newer Pilothouse. "
            "Upgrade, or find the worktree with: git worktree list"
        )
    if record is None:
        raise UserError(
            f"Session {folder.name} has no worktree, so its changes are in the tree already. "
            "Start one that has with: pilothouse --worktree"
        )
    if not record.origin_cwd.is_dir():
        raise UserError(f"The session came from {record.origin_cwd}, which is gone. Move it back.")
    if not (record.path / ".git").exists():
        raise UserError(
            f"The session's worktree has been removed, so nothing can be landed or undone. "
            f"{_where_the_work_is(folder.name, record, launch)}"
        )
    return record


def _where_the_work_is(session: str, record: WorktreeRecord, launch: Launch) -> str:
    tip = Git.at(record.origin, launch.environ).commit_of(f"refs/heads/{record.branch}")
    if tip and tip not in (record.start, record.landed_head):
        return f"Its commits are still there: git log {record.branch}"
    if record.landings:
        return f"What it landed is in {record.origin}. To take that back, use git or /diff there."
    return f"To go on in a new worktree: pilothouse --resume {session}"


@asynccontextmanager
async def _our_turn(path: Path, session: str, report: Report) -> AsyncIterator[int]:
    """Holds the lock. Its file names the holder, so that those who wait can say for whom."""
    make_private(path.parent)
    with path.open("a+b", buffering=0) as lock:
        reported = b""
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                holder = os.pread(lock.fileno(), 100, 0)
            if holder and holder != reported:
                reported = holder
                report(f"Waiting for the landing of {holder.decode(errors='replace')}")
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        lock.truncate(0)
        lock.write(session.encode())
        yield lock.fileno()


def _read_session(log: Path) -> StoredSession:
    size = log.stat().st_size
    state = State()
    excuses = []
    verdict_checks = []
    for entry in stored_entries(log):
        state.apply(entry)
        if isinstance(entry, TestsExcused):
            excuses.append(entry)
        elif isinstance(entry, Verified) and entry.proof.checks:
            verdict_checks.append(entry.proof.checks)
    return StoredSession(state, excuses, verdict_checks, size)


def _read_idle_session(folder: Path, record: WorktreeRecord) -> StoredSession:
    for fork in set(record.sessions) - {folder.name}:
        log = folder.parent / fork / LOG_NAME
        if is_live(log) and _read_session(log).state.in_turn:
            raise _is_working(fork)
    stored = _read_session(folder / LOG_NAME)
    if stored.state.in_turn and is_live(folder / LOG_NAME):
        raise _is_working(folder.name)
    return stored


def _is_working(session: str) -> UserError:
    return UserError(
        f"Session {session} is in the middle of a turn. Wait for its end, or stop it with Esc "
        f"or with: pilothouse stop {session}"
    )


def _launch_in_origin(launch: Launch, record: WorktreeRecord, state: State) -> Launch:
    """What narrowed the session, such as a deny rule, narrows its checks too."""
    launch = without_questions(replace(launch, cwd=record.origin_cwd, attended=False))
    kept = kept_options(launch, load_settings(launch, record.origin).settings, state)
    kept.pop("check", None)  # It adds to the project's check here, and does not replace it.
    return with_options(launch, kept)


def _recover(site: Site) -> None:
    for root in (site.record.origin, site.record.path):
        store = site.store_of(root)
        for unfinished in recover_transactions(site.runner.journal, store, site.folder.parent):
            raise TransactionFailed(unfinished.explanation)


def _is_in_submodule(root: Path, path: str) -> bool:
    return any(os.path.lexists(root / folder / ".git") for folder in Path(path).parents[:-1])
