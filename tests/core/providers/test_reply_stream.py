"""The pauses with which a quick stream is read."""

import asyncio

import httpx

from pilothouse.core.providers import reply_stream
from pilothouse.core.providers.decoders.chat import ChatDecoder

TOKEN = b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'
STOP = b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'


async def test_chunks_that_have_arrived_together_share_one_pause(monkeypatch):
    next_turn = asyncio.sleep
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)
        await next_turn(0)

    async def reads_of_the_socket():
        for chunks in ([TOKEN] * 50, [TOKEN] * 50, [TOKEN] * 50, [TOKEN], [STOP]):
            await next_turn(0)
            for chunk in chunks:
                yield chunk

    monkeypatch.setattr(reply_stream, "_UNBATCHED_START", -1)
    monkeypatch.setattr(reply_stream, "_BUFFERED_READ_TIME", -1)
    monkeypatch.setattr(reply_stream, "_BATCH_INTERVAL", 1000)
    monkeypatch.setattr(asyncio, "sleep", pause)
    response = httpx.Response(200, content=reads_of_the_socket())
    reply = await reply_stream.read_reply(response, ChatDecoder(lambda *_: None), lambda: None, 60)
    assert reply.parts[0].text == "a" * 151
    assert len(pauses) == 2
