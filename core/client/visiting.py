"""Looks into a session, or gives it one command, without joining it.

An engine of an earlier release knows neither `PEEK` nor `TELL`, and hangs up. So does one that is
closing. A look then shows what the log has. A command is sent only once the engine has said that it
will take one, so it is never lost or taken twice by trying another way.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.background import start_detached
from pilothouse.core.client.old_engines import AnswerAdapter
from pilothouse.core.client.remote import RemoteConnection, encode_command
from pilothouse.core.client.sending import send_when_ready
from pilothouse.core.client.spawn import EngineSocket
from pilothouse.core.protocol.base import new_ticket
from pilothouse.core.protocol.cards import Peek
from pilothouse.core.protocol.codec import parse_event
from pilothouse.core.protocol.commands import Command, Interrupt, Submit
from pilothouse.core.session.log import is_live
from pilothouse.core.session.log_ends import read_ending
from pilothouse.core.session.peeking import logged_items, unanswered_reply
from pilothouse.core.session.store import find_log, starting_folder
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

_PEEK_SECONDS: Final = 1.0
_ANSWER_SECONDS: Final = 30.0
_POLL_SECONDS: Final = 0.05

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def peek(home: Home, session: str) -> Peek:
    log = find_log(home.sessions, session)
    present = await _ask_for_present(home, log.parent.name)
    try:
        items = await asyncio.to_thread(logged_items, log)
        if present is None:
            question = read_ending(log).question if is_live(log) else None
            present = Peek(question=question)
        if plan := present.plan:
            plan = plan.model_copy(update={"reply": await asyncio.to_thread(unanswered_reply, log)})
    except OSError as error:
        raise UserError(f"Cannot open {log}: {error.strerror}. Check its permissions.") from None
    return Peek(items=(*items, *present.items), question=present.question, plan=plan)


async def send_once(environ: Mapping[str, str], session: str, command: Command) -> None:
    home = Home.find(environ)
    log = find_log(home.sessions, session)
    session = log.parent.name
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            while is_live(log):
                if await _tell(home, session, command):
                    return
                await asyncio.sleep(_POLL_SECONDS)
                # An engine that is closing stops listening at once, so this one is an old one.
                if await _tell_as_watcher(environ, log, command):
                    return
    except TimeoutError:
        raise UserError(
            f"Session {session} has not answered in {_ANSWER_SECONDS:g} s. "
            f"See what it is doing with: pilothouse attach {session}"
        ) from None
    if isinstance(command, Submit):
        launch = Launch(starting_folder(log), environ, resume=session)
        await start_detached(launch, command, lambda _: None)
    elif not isinstance(command, Interrupt):
        raise UserError(f"Session {session} is not running. Open it, or send it a message.")


async def _ask_for_present(home: Home, session: str) -> Peek | None:
    with suppress(OSError, ValueError, TimeoutError):
        async with asyncio.timeout(_PEEK_SECONDS), _visit(home, session, sockets.PEEK) as streams:
            if streams:
                return Peek.model_validate_json(await streams[0].readline())
    return None


async def _tell(home: Home, session: str, command: Command) -> bool:
    """Returns False if the command has not been taken. Raises `UserError` if it failed."""
    ticketed = command.model_copy(update={"ticket": new_ticket()})
    async with _visit(home, session, sockets.TELL) as streams:
        if streams is None or await _read_line(streams[0]) != sockets.TELL:
            return False
        reader, writer = streams
        writer.write(encode_command(ticketed))
        answer = parse_event(await _read_line(reader))
    if answer and answer.type == "closed":
        return False
    if answer is None or answer.type != "command_handled":
        raise UserError(
            "The engine ended before it answered. "
            f"See what was done with: pilothouse attach {session}"
        )
    if answer.error:
        raise UserError(answer.error)
    return True


async def _tell_as_watcher(environ: Mapping[str, str], log: Path, command: Command) -> bool:
    """Joins the engine for as long as the command takes. Returns False if none listens."""
    session = log.parent.name
    launch = Launch(starting_folder(log), environ, resume=session)
    connection = sockets.connect(Home.find(environ).sockets, session)
    if connection is None:
        return False
    remote = await RemoteConnection.open(launch, EngineSocket(connection, None))
    try:
        adapter = AnswerAdapter(remote, success_event="turn_started")
        async for _ in send_when_ready(adapter.send, adapter.events(), command):
            pass
    finally:
        await remote.close()
    return True


@asynccontextmanager
async def _visit(home: Home, session: str, first_line: bytes) -> AsyncIterator[_Streams | None]:
    """Gives None if no engine listens."""
    connection = sockets.connect(home.sockets, session)
    if connection is None:
        yield None
        return
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=sockets.LONGEST_LINE)
    try:
        writer.write(first_line)
        yield reader, writer
    finally:
        writer.close()


async def _read_line(reader: asyncio.StreamReader) -> bytes:
    try:
        return await reader.readline()
    except (OSError, ValueError):
        return b""
