"""An engine in the test's own process, behind its socket."""

from contextlib import asynccontextmanager

from pilothouse.core.engine.engine import Engine
from pilothouse.core.host.server import SocketServer
from support.bench import Session


@asynccontextmanager
async def hosted(bench, *replies, **given):
    """Gives a session that is served as a detached one is, and its server."""
    bench.server.will(*replies)
    engine = Engine(bench.launch(offer_review=False, **given))
    server = SocketServer(engine, bench.home / "sockets")
    await server.listen()
    try:
        session = Session(engine)
        await session.until("ready")
        yield session, server
    finally:
        await server.close()
