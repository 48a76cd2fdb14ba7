"""Brings a workspace's index up to date before each query, in the background if that is slow.

A few changed files are indexed in a thread. More go to a build, a process of its own that leaves
the engine free. A query waits `BUILD_WAIT_SECONDS` for a build, and is then answered from what is
there so far. No other update starts while a build runs.
"""

import asyncio
import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Final, TypeVar

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.path_key import path_key
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.code_graph.index import VERSION, GraphIndex
from pilothouse.core.system.grammars import LANGUAGE_BY_SUFFIX
from pilothouse.core.system.processes import ExitStatus, run_process
from pilothouse.core.system.search import list_files
from pilothouse.core.system.shell import Shell

T = TypeVar("T")

BUILD_WAIT_SECONDS: Final = 15.0
MAX_FILES: Final = 100_000
_MAX_FILES_IN_THREAD: Final = 20
_BUILD_COMMAND: Final = (sys.executable, "-P", "-m", GraphIndex.__module__)


class GraphIndexer:
    """Runs queries on one workspace's index, one at a time."""

    def __init__(self, folder: Path, root: Path) -> None:
        """`folder` holds the indexes of all workspaces."""
        self._database = folder / f"{path_key(root)}-v{VERSION}.db"
        self._root = root
        self._lock = asyncio.Lock()
        self._tasks = Supervisor()
        self._build: asyncio.Task[ExitStatus] | None = None
        """The build whose end no query has seen yet."""

    async def run_query(self, shell: Shell, query: Callable[[GraphIndex], T]) -> tuple[T, bool]:
        """Runs `query` in a thread. Returns its answer, and whether the index was complete.

        An index that is damaged is built again, once.
        """
        async with self._lock:
            try:
                return await self._update_and_query(shell, query)
            except sqlite3.DatabaseError:
                self._delete_database()
                return await self._update_and_query(shell, query)

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _update_and_query(
        self, shell: Shell, query: Callable[[GraphIndex], T]
    ) -> tuple[T, bool]:
        make_private(self._database.parent)
        await self._wait_for_build()
        if self._build is None:
            await self._update(shell)
        answer = await self._run_in_thread(query)
        is_complete = self._build is None
        return answer, is_complete

    async def _update(self, shell: Shell) -> None:
        paths = [path for path in await list_files(shell, self._root) if _is_source_file(path)]
        if len(paths) > MAX_FILES:
            raise ToolError(f"There are over {MAX_FILES:,} source files here. Use grep instead.")
        stale = await self._run_in_thread(lambda index: index.reconcile(paths))
        if len(stale) > _MAX_FILES_IN_THREAD:
            self._build = self._tasks.start(self._run_build(stale, shell), "indexing the code")
            await self._wait_for_build()
        elif stale:
            await self._run_in_thread(lambda index: index.index_files(stale))

    async def _wait_for_build(self) -> None:
        """Waits a while for any build, and forgets one that ends. Raises if it failed."""
        build = self._build
        if build is None:
            return
        await asyncio.wait([build], timeout=BUILD_WAIT_SECONDS)
        if not build.done():
            return
        self._build = None
        status = build.result()
        if status.code != 0:
            raise ToolError(f"Building the index {status.description}. Use grep instead.")

    async def _run_build(self, paths: list[str], shell: Shell) -> ExitStatus:
        with tempfile.NamedTemporaryFile(dir=self._database.parent) as listing:
            listing.write(b"\0".join(map(os.fsencode, paths)))
            listing.flush()
            return await run_process(
                [*_BUILD_COMMAND, str(self._database), str(self._root), listing.name],
                cwd=self._root,
                env={},
                timeout=None,
                sink=lambda _output: None,
                watchdog=shell.watchdog,
            )

    async def _run_in_thread(self, function: Callable[[GraphIndex], T]) -> T:
        def open_and_call() -> T:
            # An SQLite connection may only be used on the thread that opened it.
            with closing(GraphIndex(self._database, self._root)) as index:
                return function(index)

        return await asyncio.to_thread(open_and_call)

    def _delete_database(self) -> None:
        for path in self._database.parent.glob(f"{self._database.name}*"):
            path.unlink(missing_ok=True)


def _is_source_file(path: str) -> bool:
    # This runs for every file before every query, and a `Path` is slow to make.
    suffix = path[path.rfind(".") :]
    return suffix.lower() in LANGUAGE_BY_SUFFIX
