"""Keeps a session's recall index up to date, off the engine's thread."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.protocol.connection import Event
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.store import LOG_NAME

if TYPE_CHECKING:
    from pilothouse.core.recall.index import RecallIndex

T = TypeVar("T")


class RecallIndexer:
    """Runs queries on a session's index, one at a time, after indexing what the log has gained."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = asyncio.Lock()
        self._background = Supervisor()
        self._slice: asyncio.Future[bool] | None = None
        """The last thread that was set to index. It is not supervised: it cannot be cancelled."""
        journal.watchers.append(self._on_event)

    async def run_query(self, query: Callable[["RecallIndex"], T]) -> T:
        """Runs `query` in a thread. An index that is damaged is built again, once."""
        # Imported late, to keep SQLite out of start-up.
        import sqlite3

        from pilothouse.core.recall.index import RecallIndex

        index = RecallIndex(self._journal.folder / LOG_NAME, self._journal.redactor.redact)
        async with self._lock:
            with suppress(sqlite3.Error):
                return await self._update_and_query(index, query)
            index.discard()
            try:
                return await self._update_and_query(index, query)
            except sqlite3.Error as error:
                raise ToolError(
                    f"The index cannot be built ({error}). Read the files again."
                ) from None

    async def close(self) -> None:
        await self._background.cancel()
        if self._slice:
            await asyncio.gather(self._slice, return_exceptions=True)

    async def _update_and_query(
        self, index: "RecallIndex", query: Callable[["RecallIndex"], T]
    ) -> T:
        if self._slice:  # An interrupt may have left that thread running.
            await asyncio.wait([self._slice])
        is_up_to_date = False
        while not is_up_to_date:
            self._slice = asyncio.ensure_future(asyncio.to_thread(index.advance))
            is_up_to_date = await asyncio.shield(self._slice)
        return await asyncio.to_thread(query, index)

    def _on_event(self, event: Event) -> None:
        # A recall is likeliest after a compaction, and should not have to wait then.
        if event.type == "compacted" and not self._background.busy:
            self._background.start(self._catch_up(), "indexing the log for recall")

    async def _catch_up(self) -> None:
        # The next recall meets the same error, and reports it.
        with suppress(ToolError, OSError):
            await self.run_query(lambda _: None)
