"""The life of an engine's process: it reads its launch, opens the session, and serves it."""

import asyncio
import gc
import logging
import os
import signal
import socket
import time
from contextlib import suppress
from dataclasses import replace

from pilothouse.core.base.debug_log import capture_stderr, report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.client.process_log import open_process_log
from pilothouse.core.client.sockets import LONGEST_LINE
from pilothouse.core.client.spawn import decode_launch
from pilothouse.core.engine.engine import Engine
from pilothouse.core.host.server import SocketServer
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.live import Closed
from pilothouse.core.settings.home import Home

logger = logging.getLogger(__name__)


def main(environ: dict[str, str]) -> None:
    """Returns when the session has closed."""
    # The socket moves off standard input, so that no child process inherits it.
    first_client = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    asyncio.run(_host(first_client, environ))


async def _host(first_client: socket.socket, environ: dict[str, str]) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=first_client, limit=LONGEST_LINE)
    launch = decode_launch(await reader.readline(), environ)
    open_process_log(environ, debug=launch.debug)
    capture_stderr()
    try:
        engine = Engine(replace(launch, is_hosted=True))
    except UserError as error:
        await _refuse(reader, writer, str(error))
        return
    except Exception as error:  # noqa: BLE001
        await _refuse(reader, writer, report_bug(error, "opening the session"))
        return
    logger.debug("Opened session %s in %.2f s of CPU", engine.journal.session, time.process_time())
    gc.freeze()
    gc.enable()

    server = SocketServer(engine, Home.find(environ).sockets)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, server.stop)
    try:
        await server.listen()
        server.accept(reader, writer)
        await server.finished.wait()
    finally:
        await server.close()
    logger.debug("Closed session %s", engine.journal.session)


async def _refuse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, problem: str) -> None:
    """Tells the client that started us why its session cannot be opened."""
    writer.write(encode(Closed(problem=clean(problem))))
    with suppress(ConnectionError):  # It has given up already.
        await writer.drain()
        # Until it hangs up. A client whose first write failed would never read the problem.
        await reader.read()
