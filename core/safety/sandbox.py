"""Confines commands, with bubblewrap on Linux and sandbox-exec on macOS."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Final

from pilothouse.core.protocol.live import SandboxState
from pilothouse.core.safety.layout import Confinement, Layout
from pilothouse.core.safety.mounts import Mount, bubblewrap_arguments, seatbelt_profile
from pilothouse.core.text import one_line
from pilothouse.core.workspace.orphans import Watchdog
from pilothouse.core.workspace.processes import run_process, spawn

__all__ = ["Confinement", "Sandbox"]

_TEST: Final = (
    'echo > open/x && ! (echo > x) 2>/dev/null && ! cat hidden/x 2>/dev/null && echo "confined"'
)
_TEST_TIMEOUT: Final = 10.0


class Sandbox:
    def __init__(
        self, environ: Mapping[str, str], *, wanted: bool, on_tested: Callable[["Sandbox"], None]
    ) -> None:
        self.state: SandboxState = "testing" if wanted else "off"
        self.problem = ""
        self._env, self._on_tested = environ, on_tested
        self._program = self._which("sandbox-exec" if sys.platform == "darwin" else "bwrap")
        self._joining: list[str] = []
        """Starts a program in the network namespace that the session's commands share."""
        self._namespaces: list[int] = []
        self._placeholders: Counter[Path] = Counter()
        self._test: asyncio.Task[None] | None = None

    def begin_test(self) -> None:
        if self._test is None and self.state == "testing":
            self._test = asyncio.create_task(self._self_test())

    async def ready(self) -> bool:
        self.begin_test()
        if self._test and self.state == "testing":
            await asyncio.shield(self._test)
        return self.state == "on"

    @contextmanager
    def confined(self, layout: Layout, confinement: Confinement, cwd: Path) -> Iterator[list[str]]:
        """Gives what to put in front of a command line."""
        with suppress(OSError):
            layout.caches[0].mkdir(exist_ok=True)
        with self._placeholder(layout.root, wanted=confinement.writes):
            yield self._prefix(layout.mounts(confinement), cwd, network=confinement.network)

    async def close(self) -> None:
        if self._test:
            self._test.cancel()
            await asyncio.wait([self._test])
        while self._namespaces:
            os.close(self._namespaces.pop())

    def _which(self, program: str) -> str | None:
        # Only absolute folders: a program planted in the workspace must not become the sandbox.
        folders = [f for f in self._env.get("PATH", os.defpath).split(os.pathsep) if f[:1] == "/"]
        return shutil.which(program, path=os.pathsep.join(folders))

    def _prefix(self, mounts: list[Mount], cwd: Path, *, network: bool) -> list[str]:
        assert self._program is not None
        if sys.platform == "darwin":
            return [self._program, "-p", seatbelt_profile(mounts, network=network)]
        arguments = bubblewrap_arguments(mounts, cwd, own_network=not (network or self._joining))
        return [*([] if network else self._joining), self._program, *arguments]

    @contextmanager
    def _placeholder(self, root: Path, *, wanted: bool) -> Iterator[None]:
        """Only a folder that exists can be closed. An empty workspace is left empty, though,
        because project generators insist on that."""
        folder = root / ".pilothouse"
        ours = wanted and self._placeholders[folder] > 0
        with suppress(OSError), os.scandir(root) as children:
            if wanted and not ours and next(children, None):
                folder.mkdir()
                ours = True
        self._placeholders[folder] += ours
        try:
            yield
        finally:
            self._placeholders[folder] -= ours
            if ours and not self._placeholders[folder]:
                with suppress(OSError):
                    folder.rmdir()

    async def _self_test(self) -> None:
        try:
            self.problem = await self._find_problem()
        except OSError as error:
            self.problem = f"it cannot be tested ({error.strerror})"
        self.state = "missing" if self.problem else "on"
        self._on_tested(self)

    @property
    def shares_loopback(self) -> bool:
        return bool(self._joining) or sys.platform == "darwin"

    async def _find_problem(self) -> str:
        if self._program is None:
            return (
                "bubblewrap is not installed" if sys.platform == "linux" else "this system has none"
            )
        if sys.platform == "linux" and (nsenter := self._which("nsenter")):
            await self._make_network(self._program, nsenter)
        if (problem := await self._try_it()) and self._joining:
            self._joining = []
            problem = await self._try_it()
        return problem

    async def _try_it(self) -> str:
        with tempfile.TemporaryDirectory(prefix="pilothouse-") as name:
            folder, said = Path(name).resolve(), list[bytes]()
            for child in ("open", "hidden"):
                (folder / child).mkdir()
            (folder / "hidden/x").touch()
            mounts = [Mount(folder / "open", "write"), Mount(folder / "hidden", "hide")]
            argv = [*self._prefix(mounts, folder, network=False), "/bin/sh", "-c", _TEST]
            with closing(Watchdog()) as watchdog:
                await run_process(
                    argv,
                    cwd=folder,
                    env=self._env,
                    timeout=_TEST_TIMEOUT,
                    sink=said.append,
                    watchdog=watchdog,
                )
            output = b"".join(said).decode(errors="replace").strip()
            if output.endswith("confined") and (folder / "open/x").exists():
                return ""
        return f"its self-test failed ({one_line(output, 200) or 'a command was not confined'})"

    async def _make_network(self, bwrap: str, nsenter: str) -> None:
        """The namespaces outlive the process that makes them, for as long as we hold them open."""
        alone = bwrap, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/"
        argv = *alone, "/bin/sh", "-c", "echo $$; read line"
        holder = await spawn(argv, env=self._env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        assert holder.stdin and holder.stdout
        try:
            with suppress(OSError, ValueError, TimeoutError):
                async with asyncio.timeout(_TEST_TIMEOUT):
                    pid = int(await holder.stdout.readline())
                options = []
                for kind in ("user", "net"):
                    self._namespaces.append(fd := os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY))
                    options.append(f"--{kind}=/proc/{os.getpid()}/fd/{fd}")
                self._joining = [nsenter, "--preserve-credentials", *options]
        finally:
            holder.stdin.close()
            await holder.wait()
