"""Confines commands, with bubblewrap on Linux and sandbox-exec on macOS.

The sandbox is relied on only once a self-test has shown that it confines. If it later cannot
start, that is a `SandboxError`, and never the failure of the command that it was to run.
"""

import asyncio
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import SandboxError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.live import SandboxState
from pilothouse.core.safety.bubblewrap import Bubblewrap
from pilothouse.core.safety.git.tree_hooks import HookPath
from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.mounts import Mount
from pilothouse.core.safety.seatbelt import Seatbelt
from pilothouse.core.safety.toolchains import make_missing_caches, sandbox_variables
from pilothouse.core.system.processes import CommandPrefix, ExitStatus, run_process
from pilothouse.core.system.shell import Shell
from pilothouse.core.system.watchdog import Watchdog

_SELF_TEST_SCRIPT: Final = (
    'echo > open/x && ! (echo > x) 2>/dev/null && ! cat hidden/x 2>/dev/null && echo "confined"'
)
_SELF_TEST_TIMEOUT: Final = 10.0
_SELF_TEST_ERROR_LENGTH: Final = 200
_START_ERROR_BYTES: Final = 400


class Sandbox:
    """Tests the platform's sandbox once, and then runs a session's commands in it."""

    def __init__(
        self, environ: Mapping[str, str], *, wanted: bool, on_tested: Callable[["Sandbox"], None]
    ) -> None:
        self.state: SandboxState = "testing" if wanted else "off"
        self.problem = ""
        """Why the state is `missing`."""
        self._environ = environ
        self._on_tested = on_tested
        self._backend = _find_backend(environ)
        self._placeholder_users: Counter[Path] = Counter()
        """How many running commands rely on each empty folder that we made."""
        self._supervisor = Supervisor()
        self._self_test_task: asyncio.Task[None] | None = None

    @property
    def shares_loopback(self) -> bool:
        return self._backend is not None and self._backend.shares_loopback

    @property
    def can_move_folders(self) -> bool:
        """Whether a mount may have a `source`. Only a trial tells if it may have an `overlay`."""
        return self._backend is not None and self._backend.can_move_folders

    def cure(self) -> str:
        """Says how to get a sandbox, if the state is `missing`."""
        if self._backend:
            return self._backend.cure()
        return "Install bubblewrap." if sys.platform == "linux" else ""

    def start_self_test(self) -> None:
        """Starts the self-test in the background, unless it has been started."""
        if self._self_test_task is None and self.state == "testing":
            self._self_test_task = self._supervisor.start(
                self._run_self_test(), "sandbox self-test"
            )

    async def ready(self) -> bool:
        """Waits for the self-test, and returns whether commands will be confined."""
        self.start_self_test()
        if self._self_test_task and self.state == "testing":
            # Other callers may be waiting for the same test.
            await asyncio.shield(self._self_test_task)
        return self.state == "on"

    async def run(
        self,
        shell: Shell,
        command: str,
        sink: Callable[[bytes], object],
        timeout: float | None,
        *,
        layout: SandboxLayout,
        confinement: Confinement,
    ) -> ExitStatus:
        """Runs a command in the sandbox. Raises `SandboxError` if that could not start."""
        shell = fit_tools(shell, command, layout, network=confinement.network)
        hooks = layout.hook_paths()
        with ExitStack() as placeholders:
            for folder in _folders_to_hold(layout, hooks) if confinement.writes else ():
                placeholders.enter_context(self._placeholder(folder))
            mounts = layout.mounts(confinement, hooks)
            if stand_in := layout.stand_in:
                mounts = stand_in.rearrange(mounts, writes=confinement.writes)
                shell = replace(shell, cwd=stand_in.shown(shell.cwd))
            return await self.run_with_mounts(
                shell, command, sink, timeout, mounts=mounts, network=confinement.network
            )

    async def run_with_mounts(
        self,
        shell: Shell,
        command: str,
        sink: Callable[[bytes], object],
        timeout: float | None,
        *,
        mounts: list[Mount],
        network: bool,
    ) -> ExitStatus:
        """Does what `run` does, for a caller that has worked out the mounts itself."""
        assert self._backend is not None
        first_output = bytearray()

        def keep_first_output(chunk: bytes) -> None:
            first_output.extend(chunk[: _START_ERROR_BYTES - len(first_output)])
            sink(chunk)

        with self._backend.wrap(mounts, shell.cwd, network=network) as prefix:
            wrapper = replace(prefix, pass_fds=(*prefix.pass_fds, *shell.descriptors))
            status = await shell.run(command, keep_first_output, timeout, wrapper)
            _raise_if_not_started(prefix, status, first_output.decode(errors="replace"))
        return status

    async def mount_overlays(self, layers: list[Mount]) -> int | None:
        """Mounts each `overlay` on its `source` at its `path`, for any number of commands.

        They last until the descriptor that it returns is closed. None means that it cannot.
        """
        if isinstance(self._backend, Bubblewrap):
            return await self._backend.mount_overlays(layers)
        return None

    async def close(self) -> None:
        await self._supervisor.cancel()
        if self._backend:
            self._backend.close()

    @contextmanager
    def _placeholder(self, folder: Path) -> Iterator[None]:
        """Makes a folder for a while, because only what exists can be made read-only."""
        # Git may have removed one that another command still relies on.
        if not _make_placeholder(folder) and not self._placeholder_users[folder]:
            yield
            return
        self._placeholder_users[folder] += 1
        try:
            yield
        finally:
            self._placeholder_users[folder] -= 1
            if not self._placeholder_users[folder]:
                with suppress(OSError):
                    folder.rmdir()

    async def _run_self_test(self) -> None:
        self.problem = await self._find_problem()
        self.state = "missing" if self.problem else "on"
        self._on_tested(self)

    async def _find_problem(self) -> str:
        if self._backend is None:
            if sys.platform == "linux":
                return "bubblewrap is not installed"
            return "this system has none"
        try:
            return await self._backend.prepare(self._try_to_escape)
        except OSError as error:
            return f"it cannot be tested ({error.strerror})"

    async def _try_to_escape(self) -> str:
        """Runs a command that writes and reads where it may not. Returns the problem, if any."""
        assert self._backend is not None
        chunks: list[bytes] = []
        with tempfile.TemporaryDirectory(prefix="pilothouse-") as name:
            folder = Path(name).resolve()
            (folder / "open").mkdir()
            (folder / "hidden").mkdir()
            (folder / "hidden/x").touch()
            mounts = [Mount(folder / "open", "write"), Mount(folder / "hidden", "hide")]
            with (
                closing(Watchdog()) as watchdog,
                self._backend.wrap(mounts, folder, network=False) as prefix,
            ):
                await run_process(
                    ["/bin/sh", "-c", _SELF_TEST_SCRIPT],
                    cwd=folder,
                    env=self._environ,
                    timeout=_SELF_TEST_TIMEOUT,
                    sink=chunks.append,
                    watchdog=watchdog,
                    wrapper=prefix,
                )
            output = b"".join(chunks).decode(errors="replace").strip()
            if output.endswith("confined") and (folder / "open/x").exists():
                return ""
        detail = one_line(output, _SELF_TEST_ERROR_LENGTH) or "a command was not confined"
        return f"its self-test failed ({detail})"


def fit_tools(shell: Shell, command: str, layout: SandboxLayout, *, network: bool) -> Shell:
    """Makes the caches that a sandboxed command could not, and returns the shell to run it in."""
    make_missing_caches(layout.tool_caches, command, shell.cwd, shell.env)
    variables = sandbox_variables(shell.env, layout.home, network=network)
    return replace(shell, env={**shell.env, **variables})


def _raise_if_not_started(prefix: CommandPrefix, status: ExitStatus, output: str) -> None:
    # No code, or a signal's negative one, means that the run was ended from outside.
    if status.code is None or status.code <= 0 or prefix.started(status.code, output):
        return
    cause = one_line(output) or status.description
    raise SandboxError(
        f"The sandbox could not start ({cause}). Mend that, or start with --sandbox off."
    )


def _find_backend(environ: Mapping[str, str]) -> Bubblewrap | Seatbelt | None:
    # Only absolute folders: a program planted in the workspace must not become the sandbox.
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if folder.startswith("/"))
    if sys.platform == "darwin":
        program = shutil.which("sandbox-exec", path=path)
        return Seatbelt(program) if program else None
    program = shutil.which("bwrap", path=path)
    if program is None:
        return None
    return Bubblewrap(program, shutil.which("nsenter", path=path), environ)


def _folders_to_hold(layout: SandboxLayout, hooks: list[HookPath]) -> list[Path]:
    """Returns the folders that must exist to be closed, each after the folders around it."""
    folders = []
    with suppress(OSError), os.scandir(layout.root) as children:
        # An empty workspace stays empty, as project generators insist.
        if next(children, None):
            folders.append(layout.root / ".pilothouse")
    for folder in layout.hooks_folders(hooks):
        folders += [*reversed(folder.parents), folder]
    return folders


def _make_placeholder(folder: Path) -> bool:
    """Makes the folder if it can, and returns whether it did."""
    with suppress(OSError):
        folder.mkdir()
        return True
    return False
