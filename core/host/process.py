"""The life of an engine's process."""

import asyncio
import gc
import os
import signal
import socket

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.client.sockets import LONGEST_LINE
from pilothouse.core.client.spawn import launch_in
from pilothouse.core.engine.engine import Engine
from pilothouse.core.host.server import SocketServer
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.live import Closed
from pilothouse.core.settings.home import Home


def main(environ: dict[str, str]) -> None:
    first = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    asyncio.run(_host(first, environ))


async def _host(first: socket.socket, environ: dict[str, str]) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=first, limit=LONGEST_LINE)
    launch = launch_in(await reader.readline(), environ)
    try:
        engine = Engine(launch)
    except Exception as error:  # Nobody would see a traceback.
        bug = f"Pilothouse hit a bug: {error!r}. Please report it."
        writer.write(
            encode(Closed(problem=clean(str(error) if isinstance(error, UserError) else bug)))
        )
        await writer.drain()
        return
    gc.freeze()
    gc.enable()
    server = SocketServer(engine, Home.find(environ).sockets)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, server.stop)
    try:
        await server.listen()
        server.adopt(reader, writer)
        await server.finished.wait()
    finally:
        await server.close()
