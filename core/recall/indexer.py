"""Keeps a session's index up to date, off the engine's thread."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.connection import Event
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.store import LOG_NAME

if TYPE_CHECKING:
    from pilothouse.core.recall.index import RecallIndex

T = TypeVar("T")


class RecallIndexer:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._one_at_a_time = journal, asyncio.Lock()
        self._catching_up: asyncio.Task[None] | None = None
        self._slice: asyncio.Future[bool] | None = None
        journal.watchers.append(self._watch)

    async def consult(self, question: Callable[["RecallIndex"], T]) -> T:
        import sqlite3

        from pilothouse.core.recall.index import RecallIndex

        index = RecallIndex(self._journal.folder / LOG_NAME, self._journal.redactor.redact)
        async with self._one_at_a_time:
            try:
                try:
                    return await self._consult(index, question)
                except sqlite3.Error:
                    index.discard()
                    return await self._consult(index, question)
            except sqlite3.Error as error:
                raise ToolError(
                    f"The index cannot be built ({error}). Read the files again."
                ) from None

    async def close(self) -> None:
        if self._catching_up:
            self._catching_up.cancel()
        await asyncio.gather(
            *filter(None, [self._catching_up, self._slice]), return_exceptions=True
        )

    async def _consult(self, index: "RecallIndex", question: Callable[["RecallIndex"], T]) -> T:
        if self._slice:  # A thread that an interrupt left running.
            await asyncio.wait([self._slice])
        while True:
            self._slice = asyncio.ensure_future(asyncio.to_thread(index.advance))
            if await asyncio.shield(self._slice):
                return await asyncio.to_thread(question, index)

    def _watch(self, event: Event) -> None:
        """A recall is likeliest after a compaction, and should not have to wait then."""
        if event.type == "compacted" and (self._catching_up is None or self._catching_up.done()):
            self._catching_up = asyncio.create_task(self._catch_up())

    async def _catch_up(self) -> None:
        with suppress(ToolError, OSError):
            await self.consult(lambda _: None)
