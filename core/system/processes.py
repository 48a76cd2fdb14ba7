"""Runs a program in a process group of its own, and leaves nothing of that group behind.

What always holds:
- A program starts in a new session, so it has no terminal, and its pid is its group's id.
- However `run_process` ends (an exit, a timeout or a cancellation), the whole group is killed.
- A cancellation cannot lose a process that is just starting: the start is awaited, and the group
  is then killed.
- The run is over when the program itself exits, even if a child of it holds the output open.
- Standard output and standard error share one pipe, so they stay in the order of their writing.

The order of things in `run_process`:
1. Get a mark from the watchdog, if there is one, and start the program with it in its environment.
2. Register the group with the watchdog, and hand each chunk of output to the sink.
3. Wait for the exit, the timeout or a cancellation.
4. If the program still runs, send its group SIGTERM and wait for `GRACE_SECONDS`. Then, in any
   case, send the group SIGKILL.
5. Read what is left in the pipe.
6. Have the watchdog kill the marked processes that left the group (see `watchdog.py`).
"""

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

GRACE_SECONDS: Final = 0.05
"""The time between SIGTERM and SIGKILL. An interrupt has 200 ms in all."""
_REAP_SECONDS: Final = 1.0
"""A killed process is gone at once, unless the machine is busy. Until then its pipes stay open."""
_READ_BYTES: Final = 1 << 20


@dataclass(frozen=True)
class ExitStatus:
    """How a program ended."""

    code: int | None
    """Negative for a signal. None if the program timed out or could not start."""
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
    watch_group: Callable[[int], AbstractContextManager[object]] = nullcontext,
    **options: Any,
) -> asyncio.subprocess.Process:
    """Starts a program in a new session. `options` are those of `subprocess.Popen`.

    If this is cancelled, the whole group is killed, inside `watch_group`. asyncio itself would end
    only its leader.
    """
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(*argv, start_new_session=True, **options)
    )
    try:
        return await uncancellable(starting)
    except asyncio.CancelledError:
        if not starting.cancelled() and starting.exception() is None:
            process = starting.result()
            with watch_group(process.pid):
                _signal_group(process.pid, signal.SIGKILL)
            await _wait_for_exit(process, _REAP_SECONDS)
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
    """Runs a program to its end, and hands its output to `sink` as it comes."""
    if wrapper:
        argv = [*wrapper.argv, *argv]
    mark = ""
    if watchdog:
        mark = watchdog.new_mark()
        env = {**env, MARK: mark}

    def watch_group(group: int) -> AbstractContextManager[object]:
        return watchdog.watch_group(group, mark) if watchdog else nullcontext()

    read_end, write_end = os.pipe()
    try:
        try:
            process = await spawn(
                argv,
                watch_group,
                pass_fds=wrapper.pass_fds if wrapper else (),
                cwd=cwd,
                env=env,
                stdin=stdin,
                stdout=write_end,
                stderr=write_end,
            )
        except (OSError, ValueError) as error:
            return ExitStatus(None, f"could not start ({error})")
        finally:
            os.close(write_end)
        with watch_group(process.pid):
            return await _read_until_exit(process, read_end, timeout, sink)
    finally:
        os.close(read_end)


async def _read_until_exit(
    process: asyncio.subprocess.Process,
    pipe: int,
    timeout: float | None,
    sink: Callable[[bytes], object],
) -> ExitStatus:
    loop = asyncio.get_running_loop()

    def read_output() -> None:
        with suppress(BlockingIOError):
            if chunk := os.read(pipe, _READ_BYTES):
                sink(chunk)
            else:
                loop.remove_reader(pipe)

    os.set_blocking(pipe, False)
    loop.add_reader(pipe, read_output)
    try:
        code = await _wait_for_exit(process, timeout)
    finally:
        try:
            await _kill_group(process)
        finally:
            read_output()  # One read empties a pipe.
            loop.remove_reader(pipe)
    if code is None:
        return ExitStatus(None, f"timed out after {timeout:g} s")
    if code < 0:
        return ExitStatus(code, f"was ended by signal {-code}")
    return ExitStatus(code, f"exited with code {code}")


async def _kill_group(process: asyncio.subprocess.Process) -> None:
    try:
        if process.returncode is None:
            _signal_group(process.pid, signal.SIGTERM)
            await _wait_for_exit(process, GRACE_SECONDS)
    finally:
        _signal_group(process.pid, signal.SIGKILL)
    await _wait_for_exit(process, GRACE_SECONDS)


async def _wait_for_exit(process: asyncio.subprocess.Process, timeout: float | None) -> int | None:
    """Returns the exit code, or None if the process is still running after `timeout`."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await process.wait()
    return process.returncode


def _signal_group(group: int, signal_number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal_number)
