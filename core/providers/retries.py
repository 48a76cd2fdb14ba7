"""Sends a request again when that can succeed, for a few minutes. Longer waits are the loop's."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.durations import format_duration
from pilothouse.core.messages.types import Model, OnDelta, Reply, Request
from pilothouse.core.providers.failures import ProviderError

FIRST_DELAY: Final = 0.5
MAX_BACKOFF: Final = 30.0
MAX_RETRY_AFTER: Final = 120.0
_MAX_DOUBLINGS: Final = 16
"""Keeps the power from overflowing when there are very many retries."""
_JITTER: Final = (0.75, 1.0)


@dataclass(frozen=True)
class RetryPolicy:
    """How often, and after how long a wait, a failed request is sent again."""

    retries: int
    longest_hint: float = MAX_RETRY_AFTER
    """A server that asks for a longer wait than this, in seconds, is not waited for."""
    heeds_resets: bool = False
    """Nor is a limit that is lifted later than that. For a caller that will wait for it itself."""
    pause: Callable[[float], Awaitable[None]] = asyncio.sleep

    def delay_before(self, retry: int, error: ProviderError) -> float | None:
        """Returns the seconds to wait before retry number `retry`, or None to give up."""
        if not error.retryable:
            return None
        if error.most_retries is not None and retry > error.most_retries:
            return None
        requested_wait = error.stated_wait if self.heeds_resets else error.retry_after or 0
        if retry > self.retries or requested_wait > self.longest_hint:
            return None
        return _backoff(retry) if error.retry_after is None else error.retry_after


async def stream_with_retries(
    model: Model,
    request: Request,
    policy: RetryPolicy,
    on_delta: OnDelta = lambda *_: None,
    on_retry: Callable[[int, float, ProviderError], None] = lambda *_: None,
) -> Reply:
    """Returns the model's reply. `on_retry` gets each retry's number, its delay and its cause."""
    retry = 0
    while True:
        try:
            return await model.stream(request, on_delta)
        except ProviderError as error:
            retry += 1
            delay = policy.delay_before(retry, error)
            if delay is None:
                _advise_on_long_wait(error)
                raise
            on_retry(retry, delay, error)
        await policy.pause(delay)


def _backoff(retry: int) -> float:
    doublings = min(retry - 1, _MAX_DOUBLINGS)
    delay = min(MAX_BACKOFF, FIRST_DELAY * 2.0**doublings)
    return delay * random.uniform(*_JITTER)


def _advise_on_long_wait(error: ProviderError) -> None:
    if error.kind == "rate_limit" and error.retry_after and error.retry_after > MAX_RETRY_AFTER:
        wait = format_duration(error.retry_after)
        error.advice = f"It asks for a wait of {wait}. A run with --detach sits that out."
