"""Opens views of the bench's project, and checks that they leave it as it was."""

import stat
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

from pilothouse.core.safety.layout import Confinement
from pilothouse.core.workspace.views import best_method, open_view
from support.bench import PATIENCE, lacks

WRITES = Confinement(writes=True)
WAYS = {
    "overlay": ("overlay", WRITES),
    "bind": ("bind", WRITES),
    "copy": ("copy", WRITES),
    "unconfined": ("copy", None),
}
"""Each method with a sandbox, and the only one that works without."""


@dataclass
class Ran:
    code: int
    output: str


def state_of(*folders):
    """Returns the mode, time and content of everything in the folders."""
    state = {}
    for folder in folders:
        for path in (folder, *folder.rglob("*")):
            status = path.lstat()
            content = None
            if stat.S_ISREG(status.st_mode):
                content = path.read_bytes()
            elif stat.S_ISLNK(status.st_mode):
                content = path.readlink()
            state[str(path)] = (status.st_mode, status.st_mtime_ns, content)
    return state


async def run_in(view, command, env=None):
    chunks = []
    status = await view.run(command, chunks.append, PATIENCE, env or {})
    return Ran(status.code, b"".join(chunks).decode())


class Views:
    """Makes views in one of the `WAYS`."""

    def __init__(self, bench, way):
        self.way = way
        self.method, self.confinement = WAYS[way]
        self._bench = bench

    @asynccontextmanager
    async def workspace(self, **given):
        """Gives a session's workspace, and fails the test if the project then changes."""
        async with self._bench.open(**given) as session:
            workspace = session.engine.dispatcher.runtime.workspace
            before = state_of(workspace.layout.root)
            yield workspace
            assert state_of(workspace.layout.root) == before

    @asynccontextmanager
    async def open(self, swaps=None, **given):
        async with self.workspace(**given) as workspace:
            await self.need_method(workspace)
            async with open_view(workspace, swaps or {}, self.confinement, self.method) as view:
                yield view

    async def run(self, command, swaps=None, **given):
        async with self.open(swaps, **given) as view:
            return await run_in(view, command)

    async def run_on_both(self, command, swaps):
        """Runs the command on the tree as it is, as a control, and then with the swaps."""
        return await self.run(command), await self.run(command, swaps)

    async def need_method(self, workspace):
        """Skips the test if this machine's sandbox does not have the method."""
        if self.method == "copy":
            return
        if not workspace.sandbox.can_move_folders:
            pytest.skip("Only bubblewrap has this method.")
        if self.method == "overlay" and await best_method(workspace, WRITES) != "overlay":
            if await _bubblewrap_has_overlays(workspace):
                lacks("An overlay does not work here.")
            pytest.skip("This bubblewrap is older than 0.11.")


async def _bubblewrap_has_overlays(workspace):
    command = "bwrap --help | grep -q -e --overlay-src"
    return (await workspace.run(command, None, lambda _: None, PATIENCE)).code == 0
