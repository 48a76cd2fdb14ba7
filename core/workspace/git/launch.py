"""Starts the real git in a sandbox, on the streams of a request, and stops it gently.

A sandbox that is ended kills all that is in it at once, and git would leave its locks behind. So a
watcher beside git waits for a pipe to close, and then sends the signal on which git cleans up.
"""

import asyncio
import os
import shlex
import tempfile
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.system.shell import Shell
from pilothouse.core.system.watchdog import MARK
from pilothouse.core.workspace.git.channel import ProgramRequest

_SCRIPT: Final = """\
(read -r _ <&{stop}; kill -TERM $$) {close} 2>/dev/null &
cd {folder} && exec /usr/bin/env -i {mark}="${mark}" {command} {streams} {close} {stop}<&-
"""
_CLEAN_UP_SECONDS: Final = 1.0
"""Git needs a few milliseconds, unless the machine is busy."""

RunConfined = Callable[[Shell, str], Coroutine[None, None, ExitStatus]]


async def launch_git(
    git: str,
    request: ProgramRequest,
    env: Mapping[str, str],
    shell: Shell,
    folder: Path,
    run: RunConfined,
) -> ExitStatus:
    """`folder` is one that the sandbox can only read."""
    stop_reader, stop_writer = os.pipe()
    with (
        os.fdopen(stop_reader, "rb"),
        os.fdopen(stop_writer, "wb") as stop,
        # The variables go in a script, because the sandbox's own programs must not get them.
        tempfile.NamedTemporaryFile(dir=folder) as script,
    ):
        script.write(os.fsencode(_script(git, request, env, stop_reader)))
        script.flush()
        shell = replace(shell, descriptors=(*shell.descriptors, *request.streams, stop_reader))
        running = asyncio.ensure_future(run(shell, f". {shlex.quote(script.name)}"))
        try:
            return await asyncio.shield(running)
        finally:
            stop.close()
            await uncancellable(_let_it_end(running))


async def _let_it_end(running: asyncio.Future[ExitStatus]) -> None:
    await asyncio.wait([running], timeout=_CLEAN_UP_SECONDS)
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)


def _script(git: str, request: ProgramRequest, env: Mapping[str, str], stop: int) -> str:
    # With the mark of its command line, git would be killed along with that.
    variables = [f"{name}={value}" for name, value in env.items() if name != MARK]
    return _SCRIPT.format(
        stop=stop,
        mark=MARK,
        folder=shlex.quote(str(request.cwd)),
        command=shlex.join([*variables, git, *request.arguments]),
        streams=" ".join(f"{number}>&{each}" for number, each in enumerate(request.streams)),
        close=" ".join(f"{each}>&-" for each in request.streams),
    )
