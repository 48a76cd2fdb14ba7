"""Runs commands in another version of the tree, without touching the user's files.

A view is the tree as it is now, ignored files included, with some files swapped or removed.

| Method | The view is | Needs |
|---|---|---|
| `overlay` | A layer over the real tree, at its path | bubblewrap 0.11 and Linux 5.11 |
| `bind` | A copy, mounted at the real tree's path | Any bubblewrap |
| `copy` | A copy at another path, with what names the real tree pointed at it | Nothing |

What always holds:
- A command can write in its view, and the next command in that view sees what it wrote. All of it
  is thrown away when the view closes, which does not wait for the removal.
- A command has no right that it lacks in the real tree. Temporary folders and tools' caches are
  shared with the real tree's commands, and nothing else outside the view can be changed. With no
  confinement nothing enforces that: it rests on the command not finding its way out of the copy.
- A swapped file has a new modification time, and every other file keeps its own (but see
  `swaps.py`). So a build redoes what it must, and no more.
- Output names the real tree's paths, wherever the view is.

An overlay shows later changes to the real tree, and the copies show those to shared packages. So
close a view before the tree is changed again.
"""

import asyncio
import os
import stat
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Final, Literal, Protocol
from weakref import WeakKeyDictionary

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import SandboxError
from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.sandbox import Sandbox, fit_tools
from pilothouse.core.settings.home import Home
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.system.shell import Shell
from pilothouse.core.system.throwaway import throwaway_folder
from pilothouse.core.workspace import view_methods
from pilothouse.core.workspace.outside_outputs import with_outputs_inside
from pilothouse.core.workspace.relocation import is_plain
from pilothouse.core.workspace.swaps import Swap, Swaps, ViewError, find_differences
from pilothouse.core.workspace.view_methods import ViewOrder, ViewParts

__all__ = ["Swap", "Swaps", "TreeView", "ViewError", "ViewMethod", "best_method", "open_view"]

ViewMethod = Literal["overlay", "bind", "copy"]

_MAKERS: Final[dict[ViewMethod, Callable[[ViewOrder], ViewParts]]] = {
    "overlay": view_methods.make_overlay,
    "bind": view_methods.make_bound_copy,
    "copy": view_methods.make_copy_elsewhere,
}
_MAX_READ_BYTES: Final = 64 << 20
_REMOUNT_PAUSES: Final = (0.05, 0.25, 1.0, 4.0)
_PROBE_NAME: Final = ".pilothouse-probe"
_PROBE_TIMEOUT: Final = 10.0
_probed: Final[WeakKeyDictionary[Sandbox, dict[tuple[Path, bool], ViewMethod]]] = (
    WeakKeyDictionary()
)
"""Each sandbox's best method, by root and by whether the confinement lets commands write."""


class RealTree(Protocol):
    """What a view needs of the workspace that it is a view of."""

    @property
    def shell(self) -> Shell: ...

    @property
    def sandbox(self) -> Sandbox: ...

    @property
    def layout(self) -> SandboxLayout: ...


class TreeView:
    """An open view. It runs one command at a time."""

    def __init__(
        self, workspace: RealTree, confinement: Confinement | None, parts: ViewParts
    ) -> None:
        self.may_see_real_tree = confinement is None
        """False if the sandbox keeps the real tree's files from the command, or covers them."""
        self._workspace = workspace
        self._confinement = confinement
        self._parts = parts
        self._running = asyncio.Lock()  # An overlay's upper layer may not be mounted twice.
        self._has_run = False

    async def run(
        self,
        command: str,
        sink: Callable[[bytes], object],
        timeout: float | None,
        env: Mapping[str, str],
    ) -> ExitStatus:
        """Runs a command in the view's working folder, with `env` added to the usual variables.

        Raises `ViewError` if the sandbox could not start.
        """
        relocation = self._parts.relocation
        if relocation:
            command = relocation.of_text(command)
        async with self._running:
            with relocation.undoing(sink) if relocation else nullcontext(sink) as view_sink:
                return await self._run(self._shell(env), command, view_sink, timeout)

    def read(self, path: str) -> bytes | None:
        """Returns a file that a command wrote in the view, by its path from the root.

        The path may also be absolute. A file that is as in the real tree gives None, so that an old
        report is never taken for a new one. So does a link that leads out of the view.
        """
        root = self._workspace.layout.root
        written = self._parts.written
        with suppress(OSError, ValueError):
            name = Path(os.path.realpath(root / path)).relative_to(root)
            file = Path(os.path.realpath(written / name))
            if file.is_relative_to(written) and self._was_written(file, root / name):
                data = file.read_bytes()
                return self._parts.relocation.undo(data) if self._parts.relocation else data
        return None

    def _was_written(self, file: Path, real_file: Path) -> bool:
        status = file.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_READ_BYTES:
            return False
        with suppress(OSError):
            if real_file.lstat().st_mtime_ns == status.st_mtime_ns:
                return False
        return True

    def _shell(self, added: Mapping[str, str]) -> Shell:
        shell = self._workspace.shell
        layout = self._workspace.layout
        env = with_outputs_inside({**shell.env, **added}, layout.root, shell.cwd, layout.home)
        cwd = shell.cwd
        if relocation := self._parts.relocation:
            env = relocation.of_variables(env)
            cwd = relocation.copy / cwd.relative_to(layout.root)
        if self._parts.python_path:
            env = view_methods.with_python_path(env, self._parts.python_path)
        return replace(shell, cwd=cwd, env={**env, **self._parts.variables})

    async def _run(
        self, shell: Shell, command: str, sink: Callable[[bytes], object], timeout: float | None
    ) -> ExitStatus:
        if self._confinement is None:
            return await shell.run(command, sink, timeout)
        layout = self._workspace.layout
        shell = fit_tools(shell, command, layout, network=self._confinement.network)
        mounts = [*layout.mounts_around_view(), *self._parts.mounts]
        # The last command's overlay is unmounted after it ends, which waits for the disk. Until
        # then, a kernel that is built with CONFIG_OVERLAY_FS_INDEX refuses to mount it again.
        may_be_busy = self._has_run and any(mount.overlay for mount in mounts)
        pauses = list(_REMOUNT_PAUSES) if may_be_busy else []
        self._has_run = True
        while True:
            try:
                return await self._workspace.sandbox.run_with_mounts(
                    shell, command, sink, timeout, mounts=mounts, network=self._confinement.network
                )
            except SandboxError as error:
                if not pauses:
                    raise ViewError(str(error)) from error
            await asyncio.sleep(pauses.pop(0))


async def best_method(workspace: RealTree, confinement: Confinement | None) -> ViewMethod:
    """Returns the best method that works for this tree. It is probed once for each sandbox."""
    sandbox = workspace.sandbox
    if confinement is None or not await sandbox.ready() or not sandbox.can_move_folders:
        return "copy"
    known = _probed.setdefault(sandbox, {})
    key = (workspace.layout.root, confinement.writes)
    if key not in known:
        known[key] = "overlay" if await _overlay_works(workspace, confinement) else "bind"
    return known[key]


@asynccontextmanager
async def open_view(
    workspace: RealTree, swaps: Swaps, confinement: Confinement | None, method: ViewMethod
) -> AsyncIterator[TreeView]:
    """Gives a view for the length of the block. Raises `ViewError` if it cannot be made.

    `confinement` is what the view's commands would have in the real tree.
    """
    sandbox = workspace.sandbox
    if confinement is not None and not await sandbox.ready():
        raise ViewError("there is no sandbox to confine the command")
    if method != "copy" and (confinement is None or not sandbox.can_move_folders):
        raise ViewError("only bubblewrap can show a view at the project's own path")
    with ExitStack() as cleanup:
        try:
            folder = cleanup.enter_context(throwaway_folder(_views_folder(workspace, method)))
            parts = await _make(workspace, swaps, confinement, method, folder)
        except (OSError, ValueError) as error:
            raise ViewError(f"the view's files could not be written ({error})") from error
        yield TreeView(workspace, confinement, parts)


async def run_in_throwaway_view(
    workspace: RealTree,
    command: str,
    confinement: Confinement,
    sink: Callable[[bytes], object],
    timeout: float | None,
) -> ExitStatus:
    """Runs a command on the tree as it is, and keeps nothing. Raises `ViewError` if it cannot."""
    method = await best_method(workspace, confinement)
    async with open_view(workspace, {}, confinement, method) as view:
        return await view.run(command, sink, timeout, {})


def _views_folder(workspace: RealTree, method: ViewMethod) -> Path:
    """Returns a folder on disk that no sandboxed command can write to, as it could to `/tmp`."""
    folder = Home.find(workspace.shell.env).views.resolve()
    if method == "copy" and not is_plain(folder):  # On macOS it is in "Application Support".
        return workspace.layout.home / ".local/state/pilothouse/views"
    return folder


async def _make(
    workspace: RealTree,
    swaps: Swaps,
    confinement: Confinement | None,
    method: ViewMethod,
    folder: Path,
) -> ViewParts:
    """Makes the view in a thread, which has stopped writing by the time that this returns."""
    layout = workspace.layout
    stop = threading.Event()

    def make() -> ViewParts:
        differences = find_differences(
            layout.root, workspace.shell.cwd, swaps, layout.hidden_paths()
        )
        return _MAKERS[method](ViewOrder(layout, confinement, differences, folder, stop))

    if sys.platform == "darwin" and swaps:
        # Its make compares whole seconds, and the last build may have ended in this one.
        await asyncio.sleep(1 - time.time() % 1)
    making = asyncio.ensure_future(asyncio.to_thread(make))
    try:
        return await asyncio.shield(making)
    except asyncio.CancelledError:
        stop.set()
        with suppress(ViewError, OSError, ValueError):
            await uncancellable(making)
        raise


async def _overlay_works(workspace: RealTree, confinement: Confinement) -> bool:
    """Tries one on this very tree, since the kernel refuses some trees and some file systems."""
    root = workspace.layout.root
    if not view_methods.overlay_could_write(root):
        return False
    swaps = {f"{workspace.shell.cwd.relative_to(root)}/{_PROBE_NAME}": Swap(b"")}
    command = f"test -f {_PROBE_NAME} && echo > {_PROBE_NAME}"
    try:
        async with open_view(workspace, swaps, confinement, "overlay") as view:
            status = await view.run(command, lambda _: None, _PROBE_TIMEOUT, {})
    except ViewError:
        return False
    return status.code == 0
