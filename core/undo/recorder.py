"""Logs who changed which file, so that the agent's changes can be told from everyone else's.

The agent changes files in two ways, and each leaves its own entry in the log:
- A file tool knows its file. `write` stores that file before and after, and logs `FileWritten`.
  This needs no checkpoint, and covers a file that git ignores.
- A command may change anything, so `around_command` takes a checkpoint on each side of it.
  Hooks and the tools of MCP servers count as commands.

Each `Checkpointed` entry ends one span of time and begins the next. It names the command that runs
in the next span, and says whether any background job does. What changes in a span with either is
put down to the agent. What changes in any other span is someone else's, and is never undone.
`session/file_changes.py` folds these entries, and `changes.py` says when the guess is in doubt.

What always holds:
- Checkpoints are taken and logged one at a time, in the order in which they were asked for.
- A checkpoint carries the turn and the plan's task of the moment when it was asked for.
- A command does not start until the checkpoint before it is taken.
- The checkpoint after a command is taken however the command ends. After an interrupt it is taken
  in the background, and `close` gives it `_CLOSE_TIMEOUT` to finish.
- A checkpoint that shows no change, and neither begins nor ends a span of the agent's, is not
  logged. Nor is any while checkpoints are off.
"""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean, clip
from pilothouse.core.protocol.safety import Checkpointed, FileStep, FileWritten
from pilothouse.core.session.file_changes import FileChangeLog
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoints import Checkpoints

_CLOSE_TIMEOUT: Final = 3.0
_CLOCK_SLACK_SECONDS: Final = 0.05
"""File times come from a coarser clock than ours."""
_MAX_COMMAND_LENGTH: Final = 2000


class _Attribution(NamedTuple):
    """The turn, and the task of the plan, that a change belongs to."""

    turn: int
    task: str | None


class ChangeRecorder:
    """Records the changes to one working tree in one session's log."""

    def __init__(self, journal: Journal, checkpoints: Checkpoints) -> None:
        self._journal = journal
        self._checkpoints = checkpoints
        self._lock = asyncio.Lock()
        self._tasks = Supervisor()
        self._command_is_running = False
        self._after_last_command: asyncio.Task[None] | None = None
        """The task that takes the checkpoint after the latest command."""

    @property
    def log(self) -> FileChangeLog:
        """What has been recorded of this tree, whichever agent changed it."""
        return self._journal.state.file_changes

    def checkpoint_in_background(self) -> None:
        """Takes a checkpoint in the background, as at the start of a turn or the end of a job."""
        # During a command, this would end its span early.
        if not self._command_is_running:
            self._start_checkpoint()

    async def flush(self) -> None:
        """Takes a checkpoint, and waits until it and all before it are logged."""
        await asyncio.shield(self._start_checkpoint())

    @asynccontextmanager
    async def around_command(self, text: str) -> AsyncIterator[None]:
        """Puts what changes during the block down to the command `text`."""
        self._command_is_running = True
        started_at = None
        try:
            await asyncio.shield(self._start_checkpoint(next_command=text))
            started_at = time.monotonic()
            yield
        finally:
            seconds = round(time.monotonic() - started_at, 3) if started_at else 0
            checkpoint = self._start_checkpoint(last_command_seconds=seconds)
            self._after_last_command = checkpoint
            self._command_is_running = False
        # An interrupt skips this wait, so that Esc stays quick.
        await asyncio.shield(checkpoint)

    def write(self, path: Path, save: Callable[[], None]) -> None:
        """Calls `save`, which changes `path`, and logs the file's state on both sides of it."""
        store = self._checkpoints.store
        before = store.store_file(path)
        save()
        name = path.relative_to(store.root) if path.is_relative_to(store.root) else path
        # The file is written by now, so a failure to record that must not fail the call.
        with suppress(OSError):
            step = FileStep(path=clean(str(name)), before=before, after=store.store_file(path))
            turn, task = self._current_attribution()
            self._journal.record(FileWritten(step=step, turn=turn, task=task))

    async def close(self) -> None:
        """Lets the last command's checkpoint finish, and cancels any others."""
        if self._after_last_command and not self._after_last_command.done():
            await asyncio.wait([self._after_last_command], timeout=_CLOSE_TIMEOUT)
        await self._tasks.cancel()
        await self._checkpoints.close()

    def _current_attribution(self) -> _Attribution:
        state = self._journal.state
        current = state.plan_state.current
        return _Attribution(state.file_changes.turn, current.task.id if current else None)

    def _start_checkpoint(
        self, *, next_command: str = "", last_command_seconds: float | None = None
    ) -> asyncio.Task[None]:
        attribution = self._current_attribution()
        work = self._record_checkpoint(next_command, last_command_seconds, attribution)
        return self._tasks.start(work, "recording a checkpoint")

    async def _record_checkpoint(
        self, next_command: str, last_command_seconds: float | None, attribution: _Attribution
    ) -> None:
        async with self._lock:
            if not self._journal.has_its_folder:
                return
            tree = await self._checkpoints.take()
            if tree is None or not self._journal.has_its_folder:
                return
            previous = self._journal.state.file_changes.last_checkpoint
            jobs_are_running = bool(self._journal.state.running_jobs)
            begins_agent_span = bool(next_command) or jobs_are_running
            untouched: tuple[str, ...] = ()
            if previous and (previous.command or previous.jobs):
                untouched = await self._find_untouched(previous, tree)
            elif previous and previous.tree == tree and not begins_agent_span:
                return
            self._journal.record(
                Checkpointed(
                    tree=tree,
                    command=clip(next_command, _MAX_COMMAND_LENGTH),
                    jobs=jobs_are_running,
                    turn=attribution.turn,
                    task=attribution.task,
                    seconds=last_command_seconds,
                    untouched=untouched,
                )
            )

    async def _find_untouched(self, start: Checkpointed, tree: str) -> tuple[str, ...]:
        """Returns the files that only seem new since `start`, because they are no longer ignored.

        Undo would otherwise delete `.env` because a command took it out of `.gitignore`.
        """
        changes = await self._checkpoints.changes(start.tree, tree)
        if not any(change.path.endswith(".gitignore") for change in changes):
            return ()
        # A folder that is moved keeps the times of the files in it, so they are told by content.
        deleted_states = {change.before for change in changes if not change.after}
        untouched = []
        for change in changes:
            seems_new = not change.before and change.after not in deleted_states
            if seems_new and _is_older_than(self._checkpoints.root / change.path, start.at):
                untouched.append(clean(change.path))
        return tuple(untouched)


def _is_older_than(path: Path, moment: float) -> bool:
    try:
        return os.lstat(path).st_ctime < moment - _CLOCK_SLACK_SECONDS
    except OSError:
        return False
