"""Feeds the bytes of a streamed response to a decoder, until the reply has ended.

Silence is the HTTP client's to time out. A stream can also stay open on comments, pings and empty
deltas. That is how a model that thinks out of sight looks, so it gets longer, but not for ever.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Final

import httpx

from pilothouse.core.base.durations import format_duration
from pilothouse.core.messages.types import Reply
from pilothouse.core.providers.decoders.base import Decoder
from pilothouse.core.providers.failures import ProviderError

PATIENCE: Final = 3
"""How many times `idle_timeout` a stream may go on with nothing but keep-alives."""
PATIENCE_WITH_THINKING: Final = 12
_LINGER: Final = 0.25
"""How long a response may stay open after its last event. Reading to the end frees the
connection for reuse."""
_BATCH_INTERVAL: Final = 0.01
_UNBATCHED_START: Final = 0.2
"""For this many seconds at the start of a reply, each chunk is read at once."""
_BUFFERED_READ_TIME: Final = 0.0004
"""A read that came faster than this was in a buffer already, and the next may be too."""


class _ChunkBatcher:
    """Lets the chunks of a quick stream gather. Waking for each token costs more than using it.

    It pauses once for each two reads of the socket at most, however many chunks they bring. So a
    reply that has all arrived is never more than one pause from its end.
    """

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._last_read = self._started
        self._is_same_read = False
        self._has_just_paused = False

    async def let_more_arrive(self) -> None:
        if self._is_same_read:
            return
        now = time.monotonic()
        is_quick = _BUFFERED_READ_TIME < now - self._last_read < _BATCH_INTERVAL
        if is_quick and not self._has_just_paused and now - self._started > _UNBATCHED_START:
            await asyncio.sleep(_BATCH_INTERVAL)
            self._has_just_paused = True
        else:
            self._has_just_paused = False
        self._last_read = time.monotonic()
        # The event loop gets a turn when the socket is read, but not between buffered chunks.
        self._is_same_read = True
        asyncio.get_running_loop().call_soon(self._end_read)

    def _end_read(self) -> None:
        self._is_same_read = False


class _ProgressWatch:
    """Notices a stream whose chunks have long added nothing to the reply."""

    def __init__(self, decoder: Decoder, idle_timeout: float) -> None:
        self._decoder = decoder
        self._idle_timeout = idle_timeout
        self._progress = decoder.progress
        self._progressed_at = time.monotonic()

    @property
    def limit(self) -> float:
        patience = PATIENCE_WITH_THINKING if self._decoder.may_be_thinking else PATIENCE
        return self._idle_timeout * patience

    def has_stalled(self) -> bool:
        """Is asked after each chunk."""
        now = time.monotonic()
        if self._decoder.progress != self._progress:
            self._progress = self._decoder.progress
            self._progressed_at = now
        return now - self._progressed_at > self.limit


def stalled(seconds: float) -> ProviderError:
    message = f"the server sent nothing but keep-alives for {format_duration(seconds)}"
    return ProviderError("timeout", message)


async def read_reply(
    response: httpx.Response, decoder: Decoder, on_chunk: Callable[[], None], idle_timeout: float
) -> Reply:
    batcher = _ChunkBatcher()
    watch = _ProgressWatch(decoder, idle_timeout)
    try:
        async with asyncio.timeout(None) as deadline:
            async for chunk in response.aiter_bytes():
                decoder.feed(chunk)
                on_chunk()
                if watch.has_stalled():
                    if decoder.stop_reason or decoder.closed:
                        break  # Only the end of the stream is missing.
                    raise stalled(watch.limit)
                if not (decoder.closed or decoder.stop_reason):
                    await batcher.let_more_arrive()
                elif decoder.closed and deadline.when() is None:
                    deadline.reschedule(asyncio.get_running_loop().time() + _LINGER)
    except (TimeoutError, httpx.TransportError):
        # After the last event, the reply is whole however the connection ends.
        if not decoder.closed:
            raise
    return decoder.end()
