"""Takes checkpoints around the agent's commands, so that its changes can be told from others."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import clean, clip
from pilothouse.core.protocol.safety import Checkpointed, FileStep, FileWritten
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoints import Checkpoints

_CLOSING_WAIT: Final = 3.0
_CLOCK_SLACK: Final = 0.05
"""File times come from a coarser clock than ours."""


class ChangeRecorder:
    def __init__(self, journal: Journal, checkpoints: Checkpoints) -> None:
        self._journal, self._checkpoints = journal, checkpoints
        self._in_order = asyncio.Lock()
        self._marks: dict[asyncio.Task[None], bool] = {}
        self._in_command = False

    def mark(self) -> None:
        """Checkpoints in the background, as at the start of a turn."""
        if not self._in_command:
            self._begin("", None)

    async def flush(self) -> None:
        await asyncio.shield(self._begin("", None))

    @asynccontextmanager
    async def command(self, text: str) -> AsyncIterator[None]:
        self._in_command, began = True, None
        try:
            await asyncio.shield(self._begin(text, None))
            began = time.monotonic()
            yield
        finally:
            # After an interrupt nobody waits for this, so that Esc stays quick.
            closing = self._begin("", round(time.monotonic() - began, 3) if began else 0)
            self._in_command = False
        await asyncio.shield(closing)

    def write(self, path: Path, save: Callable[[], None]) -> None:
        """Stores the file on both sides of `save`, which covers one that git ignores too."""
        store = self._checkpoints.store
        before = store.keep(path)
        save()
        name = path.relative_to(store.root) if path.is_relative_to(store.root) else path
        with suppress(OSError):
            step = FileStep(path=clean(str(name)), before=before, after=store.keep(path))
            turn, task = self._place()
            self._journal.record(FileWritten(step=step, turn=turn, task=task))

    async def close(self) -> None:
        if needed := [task for task, closes in self._marks.items() if closes]:
            await asyncio.wait(needed, timeout=_CLOSING_WAIT)
        for task in self._marks:
            task.cancel()
        await asyncio.gather(*self._marks, return_exceptions=True)
        await self._checkpoints.close()

    def _place(self) -> tuple[int, str | None]:
        state = self._journal.state
        return (
            state.file_changes.turn,
            state.plan_state.current.task.id if state.plan_state.current else None,
        )

    def _begin(self, command: str, seconds: float | None) -> asyncio.Task[None]:
        task = asyncio.create_task(self._mark(command, seconds, *self._place()))
        self._marks[task] = seconds is not None
        task.add_done_callback(self._marks.pop)
        return task

    async def _mark(self, command: str, seconds: float | None, turn: int, task: str | None) -> None:
        async with self._in_order:
            if (tree := await self._checkpoints.take()) is None:
                return
            last, jobs = (
                self._journal.state.file_changes.latest,
                bool(self._journal.state.running_jobs),
            )
            busy = last is not None and bool(last.command or last.jobs)
            if last and last.tree == tree and not (busy or command or jobs):
                return
            untouched = await self._untouched(last, tree) if last and busy else ()
            self._journal.record(
                Checkpointed(
                    tree=tree,
                    command=clip(command, 2000),
                    jobs=jobs,
                    turn=turn,
                    task=task,
                    seconds=seconds,
                    untouched=untouched,
                )
            )

    async def _untouched(self, start: Checkpointed, tree: str) -> tuple[str, ...]:
        """Undo would otherwise delete `.env` because a command took it out of `.gitignore`."""
        changes = await self._checkpoints.changes(start.tree, tree)
        if not any(change.path.endswith(".gitignore") for change in changes):
            return ()
        # A folder that is moved keeps the times of the files in it.
        moved = {change.before for change in changes if not change.after}
        old = []
        for change in changes:
            with suppress(OSError):
                changed_at = os.lstat(self._checkpoints.root / change.path).st_ctime
                if (
                    not change.before
                    and change.after not in moved
                    and changed_at < start.at - _CLOCK_SLACK
                ):
                    old.append(clean(change.path))
        return tuple(old)
