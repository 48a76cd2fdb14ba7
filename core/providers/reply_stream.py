"""Feeds the bytes of a streamed response to a decoder, until the reply has ended."""

import asyncio
import time
from collections.abc import Callable
from typing import Final

import httpx

from pilothouse.core.messages.types import Reply
from pilothouse.core.providers.decoders.base import Decoder

_LINGER: Final = 0.25
"""How long a response may stay open after its last event. Reading to the end frees the
connection for reuse."""
_BATCH_INTERVAL: Final = 0.015
_UNBATCHED_START: Final = 0.2
"""For this many seconds at the start of a reply, each chunk is read at once."""
_BUFFERED_READ_TIME: Final = 0.0004
"""A chunk that came faster than this was in the buffer already, and the next may be too."""


class _ChunkBatcher:
    """Lets the chunks of a quick stream gather. Waking for each token costs more than using it."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._last_read = self._started

    async def let_more_arrive(self) -> None:
        now = time.monotonic()
        is_quick = _BUFFERED_READ_TIME < now - self._last_read < _BATCH_INTERVAL
        if is_quick and now - self._started > _UNBATCHED_START:
            await asyncio.sleep(_BATCH_INTERVAL)
        self._last_read = time.monotonic()


async def read_reply(
    response: httpx.Response, decoder: Decoder, on_chunk: Callable[[], None]
) -> Reply:
    batcher = _ChunkBatcher()
    try:
        async with asyncio.timeout(None) as deadline:
            async for chunk in response.aiter_bytes():
                decoder.feed(chunk)
                on_chunk()
                if not decoder.closed:
                    await batcher.let_more_arrive()
                elif deadline.when() is None:
                    deadline.reschedule(asyncio.get_running_loop().time() + _LINGER)
    except (TimeoutError, httpx.TransportError):
        # After the last event, the reply is whole however the connection ends.
        if not decoder.closed:
            raise
    return decoder.end()
