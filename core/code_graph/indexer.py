"""Brings a workspace's index up to date before each question, in the background if that is slow."""

import asyncio
import hashlib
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
from pilothouse.core.code_graph.index import VERSION, GraphIndex
from pilothouse.core.system.grammars import LANGUAGE_BY_SUFFIX
from pilothouse.core.system.processes import run_process
from pilothouse.core.system.search import list_files
from pilothouse.core.system.shell import Shell

T = TypeVar("T")
PATIENCE: Final = 15.0
MOST_FILES: Final = 100_000
_FEW: Final = 20
"""More changed files than this go to a process of their own, which leaves the engine free."""


class GraphIndexer:
    def __init__(self, folder: Path, root: Path) -> None:
        name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self._database, self._root = folder / f"{name}-v{VERSION}.db", root
        self._building: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()

    async def consult(self, shell: Shell, question: Callable[[GraphIndex], T]) -> tuple[T, bool]:
        """The answer, and whether the index was complete."""
        async with self._one_at_a_time:
            try:
                return await self._consult(shell, question)
            except sqlite3.DatabaseError:
                for path in self._database.parent.glob(f"{self._database.name}*"):
                    path.unlink(missing_ok=True)
                return await self._consult(shell, question)

    async def close(self) -> None:
        if self._building:
            self._building.cancel()
            await asyncio.gather(self._building, return_exceptions=True)

    async def _consult(self, shell: Shell, question: Callable[[GraphIndex], T]) -> tuple[T, bool]:
        make_private(self._database.parent)
        if await self._is_built():
            listed = await list_files(shell, self._root)
            names = [
                name for name in listed if name[name.rfind(".") :].lower() in LANGUAGE_BY_SUFFIX
            ]
            if len(names) > MOST_FILES:
                raise ToolError(
                    f"There are over {MOST_FILES:,} source files here. Use grep instead."
                )
            if len(stale := await self._with_index(lambda index: index.stale_among(names))) > _FEW:
                self._building = asyncio.create_task(self._build(stale, shell))
                await self._is_built()
            elif stale:
                await self._with_index(lambda index: index.take_in(stale))
        return await self._with_index(question), self._building is None

    async def _is_built(self) -> bool:
        if (building := self._building) and (await asyncio.wait([building], timeout=PATIENCE))[0]:
            self._building = None
            building.result()
        return self._building is None

    async def _build(self, names: list[str], shell: Shell) -> None:
        with tempfile.NamedTemporaryFile(dir=self._database.parent) as listing:
            listing.write(b"\0".join(map(os.fsencode, names)))
            listing.flush()
            argv = [sys.executable, "-P", "-m", GraphIndex.__module__]
            argv += [str(self._database), str(self._root), listing.name]
            ending = await run_process(
                argv, cwd=self._root, env={}, timeout=None, sink=len, watchdog=shell.watchdog
            )
        if ending.code != 0:
            raise ToolError(f"Building the index {ending.description}. Use grep instead.")

    async def _with_index(self, use: Callable[[GraphIndex], T]) -> T:
        def work() -> T:
            with closing(GraphIndex(self._database, self._root)) as index:
                return use(index)

        return await asyncio.to_thread(work)
