"""When streamed text reaches a client."""

import asyncio
import socket

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.host.feed import Feed
from pilothouse.core.loop.live_reply import LiveReply
from pilothouse.core.protocol.codec import parse_event


async def test_the_end_of_a_reply_is_sent_joined_before_anything_else_can_run(bench):
    engine_end, client_end = socket.socketpair()
    _, writer = await asyncio.open_unix_connection(sock=engine_end)
    client_end.settimeout(0)
    async with bench.open() as session:
        engine = session.engine
        feed = Feed(engine, writer, Supervisor())
        received = b""
        while b'"type":"ready"' not in received:
            received += await asyncio.get_running_loop().sock_recv(client_end, 1 << 20)

        reply = LiveReply(engine.journal, wait=None)
        for part, text in [("thinking", "Hm."), ("text", "The "), ("text", "end."), ("end", "")]:
            reply.on_delta(part, text)
        events = map(parse_event, client_end.recv(1 << 20).splitlines())
        deltas = [(event.part, event.text) for event in events if event.type == "delta"]
        assert deltas == [("thinking", "Hm."), ("text", "The end.")]
        await feed.close()
    writer.close()
    client_end.close()
