"""Lets one sandboxed command ask the engine to run certain programs for it.

The command inherits one end of a socket pair, so no other command can ask. A stand-in script,
which has the program's name, sends its arguments and its three streams. The program then reads
and writes those streams directly, so pipes and redirections work as usual. If the stand-in dies
or the command ends, the program is ended too.

Nothing in a request is trusted: it comes from whatever runs in the sandbox.
"""

import asyncio
import os
import shlex
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.system.shell import Shell
from pilothouse.core.workspace.git.client import DECLINED, VARIABLE

_PYTHON: Final = os.path.realpath(sys.executable)
_CLIENT: Final = Path(__file__).with_name("client.py").read_text("utf-8")
_STAND_IN: Final = """#!/bin/sh
{client} "$@"
code=$?
[ $code = {declined} ] && exec {fallback} "$@"
exit $code
"""
_LONGEST_REQUEST: Final = 1 << 22
_DESCRIPTORS: Final = 4
"""A socket for the request and its answer, and the three streams."""


@dataclass(frozen=True)
class ProgramRequest:
    """A program that a sandboxed command wants to have run."""

    program: str
    arguments: list[str]
    cwd: Path
    env: dict[str, str]
    streams: tuple[int, ...]
    """The descriptors of its input, its output and its errors."""

    async def say(self, text: str) -> None:
        """Writes a line among the program's errors, which is where the model will read it."""
        line = f"Pilothouse: {text}\n".encode(errors="replace")
        with suppress(OSError):
            await asyncio.to_thread(_write_and_close, os.dup(self.streams[2]), line)


Handler = Callable[[ProgramRequest], Awaitable[int | None]]
"""Returns the exit code, or None to have the program run where it was started."""


def write_stand_in(file: Path, fallback: str) -> Path:
    """Writes a script that asks for the program of its own name, or else runs `fallback`."""
    file.parent.mkdir(exist_ok=True)
    client = file.with_name("client.py")
    if not client.exists():
        client.write_text(_CLIENT, "utf-8")
    command = shlex.join([_PYTHON, "-I", "-S", str(client), file.name])
    script = _STAND_IN.format(client=command, declined=DECLINED, fallback=shlex.quote(fallback))
    file.write_bytes(os.fsencode(script))
    file.chmod(0o700)
    return file


@asynccontextmanager
async def serving(shell: Shell, handle: Handler) -> AsyncIterator[Shell]:
    """Gives a shell whose command can send requests to `handle`, until the block ends."""
    loop = asyncio.get_running_loop()
    supervisor = Supervisor()
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)

    def accept() -> None:
        with suppress(OSError):
            _, descriptors, _, _ = socket.recv_fds(ours, 1, _DESCRIPTORS)
            supervisor.start(_serve(descriptors, handle), "a git command")

    with ours, theirs:
        ours.setblocking(False)  # noqa: FBT003
        loop.add_reader(ours, accept)
        address = f"{theirs.fileno()}:{os.fstat(theirs.fileno()).st_ino}"
        try:
            yield replace(
                shell,
                env={**shell.env, VARIABLE: address},
                descriptors=(*shell.descriptors, theirs.fileno()),
            )
        finally:
            loop.remove_reader(ours)
            await supervisor.cancel()


async def _serve(descriptors: list[int], handle: Handler) -> None:
    loop = asyncio.get_running_loop()
    with ExitStack() as stack:
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        try:
            connection = socket.fromfd(descriptors[0], socket.AF_UNIX, socket.SOCK_STREAM)
            stack.enter_context(connection).setblocking(False)  # noqa: FBT003
            request = await _read_request(connection, descriptors[1:])
        except (OSError, ValueError, IndexError):
            return
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(_answer(request, handle))
            watching = tasks.create_task(_until_closed(connection))
            watching.add_done_callback(lambda _: running.cancel())
            running.add_done_callback(lambda _: watching.cancel())
        if not running.cancelled():
            with suppress(OSError):
                await loop.sock_sendall(connection, bytes([running.result()]))


async def _answer(request: ProgramRequest, handle: Handler) -> int:
    code = await handle(request)
    if code is None:
        return DECLINED
    return code if 0 <= code < DECLINED or code == 255 else 1


async def _until_closed(connection: socket.socket) -> None:
    with suppress(OSError):
        await asyncio.get_running_loop().sock_recv(connection, 1)


async def _read_request(connection: socket.socket, streams: list[int]) -> ProgramRequest:
    length = int.from_bytes(await _read_exactly(connection, 4))
    if length > _LONGEST_REQUEST or len(streams) != _DESCRIPTORS - 1:
        raise ValueError("That is no request.")
    folder, count, *rest = os.fsdecode(await _read_exactly(connection, length)).split("\0")
    program, *arguments = rest[: int(count)]
    env = dict(variable.partition("=")[::2] for variable in rest[int(count) :])
    return ProgramRequest(program, arguments, Path("/", folder), env, tuple(streams))


async def _read_exactly(connection: socket.socket, length: int) -> bytes:
    data = b""
    while len(data) < length:
        chunk = await asyncio.get_running_loop().sock_recv(connection, length - len(data))
        if not chunk:
            raise ValueError("The request was cut short.")
        data += chunk
    return data


def _write_and_close(descriptor: int, data: bytes) -> None:
    try:
        os.write(descriptor, data)
    finally:
        os.close(descriptor)
