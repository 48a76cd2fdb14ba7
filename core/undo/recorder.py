"""Logs who changed which file, so that the agent's changes can be told from everyone else's.

The agent changes files in two ways, and each leaves its own entry in the log:
- A file tool knows its file. `write_files` stores it before and after, and logs `FileWritten`.
  This needs no checkpoint, and covers any file.
- A command may change anything, so `around_command` takes a checkpoint on each side of it.
  Hooks and the tools of MCP servers count as commands.

Each `Checkpointed` entry ends one span of time and begins the next. It names the command that runs
in the next span, and says whether any background job does. The entry that ends such a span says who
changed each file, as `witness.py` finds it. That is decided once, while the evidence is fresh.
What changes in any other span is someone else's, and is never undone.

What always holds:
- Other sessions in the tree are told of a write or a command before it begins.
- Checkpoints are taken and logged one at a time, in the order in which they were asked for.
- A checkpoint carries the turn and the plan's task of the moment when it was asked for.
- A command does not start until the checkpoint before it is taken.
- The checkpoint after a command is taken however the command ends. After an interrupt it is taken
  in the background, and `close` gives it `_CLOSE_TIMEOUT` to finish.
- A checkpoint that shows no change, and neither begins nor ends a span of the agent's, is not
  logged. Nor is any while checkpoints are off.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UnsavedError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean, clip
from pilothouse.core.protocol.safety import Checkpointed, FileStep, FileWritten
from pilothouse.core.session.file_changes import FileChangeLog
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoint_store import REGULAR_MODE, UNKEPT
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.letter_case import as_spelled_on_disk
from pilothouse.core.undo.activity import RunningCommand
from pilothouse.core.undo.authorship import SeenCommand
from pilothouse.core.undo.file_states import make_step, mode_of, reversed_step
from pilothouse.core.undo.recovery import log_taking_back, recover_transactions
from pilothouse.core.undo.transaction import Purpose, Transaction, TransactionFailed
from pilothouse.core.undo.witness import Witness

_CLOSE_TIMEOUT: Final = 3.0
_MAX_COMMAND_LENGTH: Final = 2000
_OTHERS_MAY_READ: Final = 0o044


class _Request(NamedTuple):
    """What was so at the moment when a checkpoint was asked for."""

    turn: int
    task: str | None
    next_command: str
    last_run: SeenCommand | None


class FileWrite(NamedTuple):
    """What a file tool does to one file."""

    path: Path
    data: bytes | None
    """None deletes the file."""
    moved_from: Path | None = None
    """The file whose mode it takes."""


class ChangeRecorder:
    """Records the changes to one working tree in one session's log."""

    def __init__(
        self, journal: Journal, checkpoints: Checkpoints, cwd: Path, environ: Mapping[str, str]
    ) -> None:
        """`cwd` and `environ` are those of the agent's commands."""
        self.store = checkpoints.store
        self._journal = journal
        self._checkpoints = checkpoints
        self._folder = clean(str(cwd.relative_to(checkpoints.root)))
        self._witness = Witness(self.store, journal.session, environ)
        self._activity = self._witness.activity
        self._lock = asyncio.Lock()
        self._restore_lock = asyncio.Lock()
        self._tasks = Supervisor()
        self._command: RunningCommand | None = None
        self._after_last_command: asyncio.Task[None] | None = None
        """The task that takes the checkpoint after the latest command."""

    @property
    def log(self) -> FileChangeLog:
        """What has been recorded of this tree, whichever agent changed it."""
        return self._journal.state.file_changes

    def recover(self) -> None:
        """Clears up after any session that crashed while it wrote files in this tree."""
        recover_transactions(self._journal, self.store)

    def require_recovered(self, paths: Set[str] | None = None) -> None:
        """Also raises `TransactionFailed` if any of `paths`, or any file, is left half changed."""
        for unfinished in recover_transactions(self._journal, self.store):
            if paths is None or paths & unfinished.paths:
                raise TransactionFailed(unfinished.explanation)

    def checkpoint_in_background(self) -> None:
        """Takes a checkpoint in the background, as at the start of a turn or the end of a job."""
        # During a command, this would end its span early.
        if not self._command:
            self._tell_what_runs()
            self._start_checkpoint()

    async def flush(self) -> None:
        """Takes a checkpoint, and waits until it and all before it are logged."""
        await asyncio.shield(self._start_checkpoint())

    async def catch_up_with_jobs(self) -> None:
        """Waits for the checkpoint that a job's end began, if there is one. It takes none."""
        last = self.log.last_checkpoint
        if last and last.jobs:
            async with self._lock:
                pass

    @asynccontextmanager
    async def restoring(self) -> AsyncIterator[None]:
        """Holds checkpoints back while files are put back, so that none has half of that."""
        async with self._restore_lock, self._lock:
            yield

    async def wait_for_restore(self) -> None:
        async with self._restore_lock:
            pass

    def around_command(self, text: str) -> AbstractAsyncContextManager[None]:
        """Records what the shell command `text` changes during the block."""
        return self._around(self._shell_command(text))

    def around_tool(self, name: str, paths: Sequence[Path]) -> AbstractAsyncContextManager[None]:
        """Records what a hook or an outside tool changes. `paths` are the files that it gets."""
        names = tuple(clean(str(path)) for path in paths)
        return self._around(RunningCommand(text=name, is_shell=False, paths=names))

    def write_files(self, writes: Sequence[FileWrite]) -> None:
        """Writes all of these or none. Raises `OSError` or `TransactionFailed`."""
        store = self.store
        steps = []
        contents = {}
        private = []
        for write in writes:
            path = as_spelled_on_disk(write.path)
            name = path.relative_to(store.root) if path.is_relative_to(store.root) else path
            before = store.store_file(path)
            model = store.state_of(write.moved_from) if write.moved_from else before
            mode = REGULAR_MODE if model in ("", UNKEPT) else mode_of(model)
            after = "" if write.data is None else store.store_bytes(mode, write.data)
            steps.append(make_step(str(name), before, after))
            contents[after] = write.data or b""
            if write.moved_from and not write.moved_from.stat().st_mode & _OTHERS_MAY_READ:
                private.append(steps[-1].path)
        self.write_all("write", steps, contents, private).close()

    def write_all(
        self,
        purpose: Purpose,
        steps: Sequence[FileStep],
        contents: Mapping[str, bytes],
        private: Sequence[str] = (),
    ) -> Transaction:
        """Writes and logs files as the agent's work, or raises `TransactionFailed`.

        The caller closes the transaction, or takes it back.
        """
        transaction = self.begin_transaction(purpose, steps)
        transaction.apply(contents, private)
        request = self._request()
        try:
            for step in transaction.intent.steps:
                written = FileWritten(
                    step=step,
                    turn=request.turn,
                    task=request.task,
                    transaction=transaction.intent.id,
                )
                self._journal.record_or_raise(written)
        except UnsavedError as error:
            failure = transaction.failure(str(error))
            log_taking_back(self._journal, self.store, transaction.intent.id)
            raise failure from None
        return transaction

    def take_back(self, transaction: Transaction) -> None:
        """Takes back and closes what `write_all` did. Raises `OSError`."""
        self._activity.tell_of_writes(map(reversed_step, transaction.intent.steps))
        try:
            transaction.take_back()
        except OSError:
            transaction.abandon()
            raise
        log_taking_back(self._journal, self.store, transaction.intent.id)
        transaction.close()

    def begin_transaction(self, purpose: Purpose, steps: Sequence[FileStep]) -> Transaction:
        self.require_recovered({step.path for step in steps})
        self._activity.tell_of_writes(steps)
        return Transaction.of(self.store, self._journal.session, purpose, steps)

    async def close(self) -> None:
        """Lets the last command's checkpoint finish, and cancels any others."""
        if self._after_last_command and not self._after_last_command.done():
            await asyncio.wait([self._after_last_command], timeout=_CLOSE_TIMEOUT)
        self._activity.tell_what_runs(())
        await self._tasks.cancel()
        await self._checkpoints.close()

    @asynccontextmanager
    async def _around(self, command: RunningCommand) -> AsyncIterator[None]:
        reach = self._witness.reach_of(command)
        self._command = command
        checkpoint_began = time.time()
        began = None
        try:
            await asyncio.shield(self._start_checkpoint(next_command=command.text))
            self._tell_what_runs()
            began = time.time()
            yield
        finally:
            ended = time.time()
            run = SeenCommand(reach, checkpoint_began, began or ended, ended)
            checkpoint = self._start_checkpoint(last_run=run)
            self._after_last_command = checkpoint
            self._command = None
            self._tell_what_runs()
        # An interrupt skips this wait, so that Esc stays quick.
        await asyncio.shield(checkpoint)

    def _shell_command(self, text: str) -> RunningCommand:
        redacted = self._journal.redactor.redact(clean(text))
        return RunningCommand(text=redacted, folder=self._folder)

    def _jobs(self) -> list[RunningCommand]:
        return [self._shell_command(text) for text in self._journal.state.running_jobs.values()]

    def _tell_what_runs(self) -> None:
        running = [self._command] if self._command else []
        self._activity.tell_what_runs((*running, *self._jobs()))

    def _request(self, next_command: str = "", last_run: SeenCommand | None = None) -> _Request:
        current = self._journal.state.plan_state.current
        return _Request(self.log.turn, current.task.id if current else None, next_command, last_run)

    def _start_checkpoint(
        self, *, next_command: str = "", last_run: SeenCommand | None = None
    ) -> asyncio.Task[None]:
        work = self._record_checkpoint(self._request(next_command, last_run))
        return self._tasks.start(work, "recording a checkpoint")

    async def _record_checkpoint(self, request: _Request) -> None:
        async with self._lock:
            if not self._journal.has_its_folder:
                return
            began = time.time()
            tree = await self._checkpoints.take()
            if tree is None or not self._journal.has_its_folder:
                self._witness.lose_track()
                return
            run = request.last_run
            jobs = self._jobs()
            entry = Checkpointed(
                tree=tree,
                ignored_tree=await self._checkpoints.take_ignored() or "",
                command=clip(request.next_command, _MAX_COMMAND_LENGTH),
                jobs=bool(jobs),
                turn=request.turn,
                task=request.task,
                seconds=round(run.ended - run.began, 3) if run else None,
            )
            previous = self.log.last_checkpoint
            if previous:
                entry = await self._witness.end_span(previous, entry, run)
            if not previous or _is_news(previous, entry):
                self._journal.record(entry)
            self._witness.begin_span(began, jobs)


def _is_news(previous: Checkpointed, entry: Checkpointed) -> bool:
    if any(checkpoint.command or checkpoint.jobs for checkpoint in (previous, entry)):
        return True
    return (previous.tree, previous.ignored_tree) != (entry.tree, entry.ignored_tree)
