"""Sends a request again when that can succeed."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.durations import format_duration
from pilothouse.core.messages.types import Model, OnDelta, Reply, Request
from pilothouse.core.providers.failures import ProviderError

FIRST_DELAY: Final = 0.5
LONGEST_DELAY: Final = 30.0
LONGEST_HINT: Final = 120.0
LONGEST_WAIT: Final = 86_400.0


@dataclass(frozen=True)
class RetryPolicy:
    retries: int
    longest_hint: float = LONGEST_HINT
    waits_out_limits: Callable[[], bool] = lambda: False

    def delay_before(self, retry: int, error: ProviderError) -> float | None:
        """Seconds to wait before retry number `retry`, or None to give up."""
        backoff = min(LONGEST_DELAY, FIRST_DELAY * 2.0 ** min(retry - 1, 16)) * random.uniform(
            0.75, 1
        )
        hint = error.retry_after
        if error.retryable and error.kind == "rate_limit" and self.waits_out_limits():
            return min(LONGEST_WAIT, max(hint or 0, backoff))
        if not error.retryable or retry > self.retries or (hint or 0) > self.longest_hint:
            return None
        return backoff if hint is None else hint


async def stream_with_retries(
    model: Model,
    request: Request,
    patience: RetryPolicy,
    on_delta: OnDelta = lambda *_: None,
    on_retry: Callable[[int, float, ProviderError], None] = lambda *_: None,
) -> Reply:
    retry = 0
    while True:
        try:
            return await model.stream(request, on_delta)
        except ProviderError as error:
            retry += 1
            if (delay := patience.delay_before(retry, error)) is None:
                if error.kind == "rate_limit" and (error.retry_after or 0) > LONGEST_HINT:
                    wait = format_duration(error.retry_after or 0)
                    error.advice = (
                        f"It asks for a wait of {wait}. A run with --detach sits that out."
                    )
                raise
            on_retry(retry, delay, error)
        await asyncio.sleep(delay)
