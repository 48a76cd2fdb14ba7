"""Runs a program in a process group of its own, and leaves nothing of that group behind.

What always holds:
- A program starts in a new session, so it never has our terminal, and its pid is its group's id.
- However `run_process` ends (an exit, a timeout or a cancellation), the whole group is killed.
  The one exception is a program that was handed over to a keeper (see `keeper.py`).
- A cancellation cannot lose a process that is just starting: the start is awaited, and the group
  is then killed.
- The run is over when the program itself exits, even if a child of it holds the output open.
- Standard output and standard error share one `Console`, so they stay in the order of writing.

The order of things in `run_process`:
1. Get a mark from the watchdog, if there is one, and start the program with it in its environment.
2. Register the group with the watchdog, and hand each chunk of output to the sink.
3. Wait for the exit, the timeout or a cancellation.
4. If the program still runs, send its group SIGTERM and wait for `GRACE_SECONDS`. Then, in any
   case, send the group SIGKILL.
5. Read what is left in the console.
6. Have the watchdog kill the marked processes that left the group (see `watchdog.py`).
"""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.system.console import Console
from pilothouse.core.system.watchdog import MARK, Watchdog, kill_marked

GRACE_SECONDS: Final = 0.05
"""The time between SIGTERM and SIGKILL. An interrupt has 200 ms in all."""
_REAP_SECONDS: Final = 1.0
"""A killed process is gone at once, unless the machine is busy. Until then its pipes stay open."""
_DISPOSABLE_PARENT: Final = ("/bin/sh", "-c", '("$@"; exit $?); exit $?', "sh")
"""For a program that may outlive us. asyncio kills its own child in the end, and a sandbox dies
with its parent. So our child is a shell that can be killed, and the parent is its subshell."""
_PYTHON_VARIABLES: Final = ("PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "HOME")


@dataclass(frozen=True)
class ExitStatus:
    """How a program ended."""

    code: int | None
    """Negative for a signal. None if the program timed out or could not start."""
    description: str
    """Completes the sentence "The command …"."""
    left_a_daemon: bool = False
    """Something that it started had left its group, and was killed. A sandbox does not tell."""


@dataclass(frozen=True)
class CommandPrefix:
    """A program, such as a sandbox, that is put in front of a command and then starts it."""

    argv: Sequence[str]
    started: Callable[[int, str], bool]
    """Tells, from the exit code and the first output, whether the command was started at all."""
    pass_fds: tuple[int, ...] = ()


def python_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns only what one of our own modules needs, to run as a program that outlives us."""
    return {name: environ[name] for name in _PYTHON_VARIABLES if name in environ}


async def spawn(
    argv: Sequence[str],
    on_killed: Callable[[int], object] = lambda _: None,
    **options: Any,
) -> asyncio.subprocess.Process:
    """Starts a program in a new session. `options` are those of `subprocess.Popen`.

    If this is cancelled, the whole group is killed, and `on_killed` gets its id. asyncio itself
    would end only its leader.
    """
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(*argv, start_new_session=True, **options)
    )
    try:
        return await uncancellable(starting)
    except asyncio.CancelledError:
        if not starting.cancelled() and starting.exception() is None:
            process = starting.result()
            _signal_group(process.pid, signal.SIGKILL)
            on_killed(process.pid)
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
    console: Console | None = None,
) -> ExitStatus:
    """Runs a program to its end, and hands its output to `sink` as it comes."""
    console = console or Console()
    argv = console.command_line(argv)
    env = console.environment(env)
    if wrapper:
        argv = [*wrapper.argv, *argv]
    if console.may_outlive_us:
        argv = [*_DISPOSABLE_PARENT, *argv]
    if watchdog:
        console.mark = watchdog.new_mark()
        env = {**env, MARK: console.mark}

    def kill_strays(group: int) -> bool:
        if not watchdog or console.is_handed_over:
            return False
        return kill_marked(console.mark, leader=group)

    with ExitStack() as stack:
        try:
            stdin, output = stack.enter_context(console.open(stdin))
            process = await spawn(
                argv,
                kill_strays,
                pass_fds=wrapper.pass_fds if wrapper else (),
                cwd=cwd,
                env=env,
                stdin=stdin,
                stdout=output,
                stderr=output,
            )
        except (OSError, ValueError) as error:
            return ExitStatus(None, f"could not start ({error})")
        console.group = process.pid
        if watchdog:
            watchdog.watch(process.pid)
            stack.callback(watchdog.forget, process.pid)
        try:
            with console.reading(sink):
                status = await _run_until_exit(process, console, timeout)
        finally:
            had_strays = kill_strays(process.pid)
        return replace(status, left_a_daemon=had_strays and status.code == 0 and not wrapper)


async def _run_until_exit(
    process: asyncio.subprocess.Process, console: Console, timeout: float | None
) -> ExitStatus:
    try:
        code = await _wait_for_exit(process, timeout)
    finally:
        if console.is_handed_over:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)  # Only the disposable parent.
            await _wait_for_exit(process, _REAP_SECONDS)
        else:
            await _kill_groups(process, console.groups)
    if code is None:
        return ExitStatus(None, f"timed out after {timeout:g} s")
    if code < 0:
        return ExitStatus(code, f"was ended by signal {-code}")
    return ExitStatus(code, f"exited with code {code}")


async def _kill_groups(process: asyncio.subprocess.Process, groups: set[int]) -> None:
    try:
        if process.returncode is None:
            for group in groups:
                _signal_group(group, signal.SIGTERM)
            await _wait_for_exit(process, GRACE_SECONDS)
    finally:
        for group in groups:
            _signal_group(group, signal.SIGKILL)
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
