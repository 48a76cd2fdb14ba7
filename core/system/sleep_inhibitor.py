"""Keeps the machine from sleeping, through the system's own program for that.

The program holds off sleep for as long as a command runs. Ours is `cat`, on a pipe whose other end
only this process has. So however this process ends, the pipe closes and the hold goes with it.
"""

import asyncio
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Final

from pilothouse.core.base.cancellation import uncancellable

_SYSTEMD_OPTIONS: Final = ("--mode=block", "--who=Pilothouse", "--why=An agent is at work")
_COMMANDS: Final = (
    ("caffeinate", "-i"),
    # Desktops heed only the first. A login over SSH is usually allowed only the second.
    ("systemd-inhibit", "--what=sleep", *_SYSTEMD_OPTIONS),
    ("systemd-inhibit", "--what=idle", *_SYSTEMD_OPTIONS),
)
_EXIT_TIMEOUT: Final = 2.0


def inhibitors(environ: Mapping[str, str], workspace: Path) -> list[list[str]]:
    """Returns the commands that this machine has, the best first."""
    # They run outside the sandbox, and the agent can plant programs in its workspace.
    folders = [
        folder
        for folder in map(Path, environ.get("PATH", os.defpath).split(os.pathsep))
        if folder.is_absolute() and not Path(os.path.realpath(folder)).is_relative_to(workspace)
    ]
    search_path = os.pathsep.join(map(str, folders))
    return [
        [path, *options]
        for program, *options in _COMMANDS
        if (path := shutil.which(program, path=search_path))
    ]


async def hold_off_sleep(commands: Sequence[Sequence[str]], environ: Mapping[str, str]) -> None:
    """Holds until it is cancelled. It returns if the system refuses every one of the commands."""
    for command in commands:
        with suppress(OSError):
            process = await _start(command, environ)
            try:
                await process.wait()
            finally:
                await uncancellable(_release(process))


async def is_allowed(command: Sequence[str], environ: Mapping[str, str]) -> bool:
    """Takes the hold and lets go at once, to see whether the system grants it."""
    try:
        return await _release(await _start(command, environ)) == 0
    except OSError:
        return False


async def _start(command: Sequence[str], environ: Mapping[str, str]) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *command,
        shutil.which("cat", path=os.defpath) or "cat",
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        cwd="/",
        env=environ,
        start_new_session=True,  # With no terminal, it cannot ask for a password.
    )


async def _release(process: asyncio.subprocess.Process) -> int:
    assert process.stdin is not None
    process.stdin.close()
    with suppress(TimeoutError):
        async with asyncio.timeout(_EXIT_TIMEOUT):
            return await process.wait()
    with suppress(ProcessLookupError):
        process.kill()
    return await process.wait()
