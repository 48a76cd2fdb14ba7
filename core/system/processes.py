"""Runs a program in a process group of its own, and leaves nothing of that group behind."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.system.watchdog import MARK, Watchdog

GRACE: Final = 0.05
"""Seconds between SIGTERM and SIGKILL. An interrupt has 200 ms in all."""
_READ_SIZE: Final = 1 << 20


@dataclass(frozen=True)
class ExitStatus:
    code: int | None
    description: str
    """Completes the sentence "The command …"."""


@dataclass(frozen=True)
class CommandPrefix:
    """A program, such as a sandbox, that is put in front of a command and then starts it."""

    argv: Sequence[str]
    started: Callable[[int, str], bool]
    """Tells, from the exit code and the first output, whether the command was started at all."""
    pass_fds: tuple[int, ...] = ()


async def spawn(
    argv: Sequence[str],
    watching: Callable[[int], AbstractContextManager[object]] = nullcontext,
    **options: Any,
) -> asyncio.subprocess.Process:
    """If this is cancelled, the whole group ends. asyncio itself would end only its leader."""
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(*argv, start_new_session=True, **options)
    )
    try:
        return await uncancellable(starting)
    except asyncio.CancelledError:
        if not (starting.cancelled() or starting.exception()):
            with watching((process := starting.result()).pid):
                _signal_group(process.pid, signal.SIGKILL)
            await _has_ended(process, GRACE)
        raise


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float | None,
    sink: Callable[[bytes], object],
    stdin: int = subprocess.DEVNULL,
    watchdog: Watchdog | None = None,
    wrapper: CommandPrefix | None = None,
) -> ExitStatus:
    """Returns when the program exits, even if a child of it still holds the output open."""
    mark = watchdog.new_mark() if watchdog else ""

    def watching(group: int) -> AbstractContextManager[object]:
        return watchdog.watching(group, mark) if watchdog else nullcontext()

    reader, writer = os.pipe()
    try:
        try:
            process = await spawn(
                [*wrapper.argv, *argv] if wrapper else argv,
                watching,
                pass_fds=wrapper.pass_fds if wrapper else (),
                cwd=cwd,
                env={**env, MARK: mark} if mark else env,
                stdin=stdin,
                stdout=writer,
                stderr=writer,
            )
        except (OSError, ValueError) as error:
            return ExitStatus(None, f"could not start ({error})")
        finally:
            os.close(writer)
        with watching(process.pid):
            return await _follow(process, reader, timeout, sink)
    finally:
        os.close(reader)


async def _follow(
    process: asyncio.subprocess.Process,
    reader: int,
    timeout: float | None,
    sink: Callable[[bytes], object],
) -> ExitStatus:
    loop = asyncio.get_running_loop()

    def pump() -> None:
        with suppress(BlockingIOError):
            if chunk := os.read(reader, _READ_SIZE):
                sink(chunk)
            else:
                loop.remove_reader(reader)

    os.set_blocking(reader, False)
    loop.add_reader(reader, pump)
    try:
        code = process.returncode if await _has_ended(process, timeout) else None
    finally:
        try:
            await _end_group(process)
        finally:
            pump()  # One read empties a pipe.
            loop.remove_reader(reader)
    if code is None:
        return ExitStatus(None, f"timed out after {timeout:g} s")
    return ExitStatus(
        code, f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
    )


async def _end_group(process: asyncio.subprocess.Process) -> None:
    try:
        if process.returncode is None:
            _signal_group(process.pid, signal.SIGTERM)
            await _has_ended(process, GRACE)
    finally:
        _signal_group(process.pid, signal.SIGKILL)
    await _has_ended(process, GRACE)


async def _has_ended(process: asyncio.subprocess.Process, patience: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(patience):
            await process.wait()
    return process.returncode is not None


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
