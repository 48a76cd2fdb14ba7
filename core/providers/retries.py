"""Sends a request again when that can succeed."""

import asyncio
import random
from collections.abc import Callable
from typing import Final

from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.model import Model, OnDelta, Reply, Request

FIRST_DELAY: Final = 0.5
LONGEST_DELAY: Final = 30.0
LONGEST_HINT: Final = 120.0
EMPTY_RETRIES: Final = 2


def delay_before(retry: int, error: ProviderError, limit: int) -> float | None:
    """Seconds to wait before retry number `retry`, or None to give up."""
    if error.kind == "empty":
        limit = min(limit, EMPTY_RETRIES)
    if not error.retryable or retry > limit:
        return None
    if error.retry_after is not None:
        return error.retry_after if error.retry_after <= LONGEST_HINT else None
    return min(LONGEST_DELAY, FIRST_DELAY * 2.0 ** min(retry - 1, 16)) * random.uniform(0.75, 1)


async def stream_with_retries(
    model: Model,
    request: Request,
    *,
    limit: int,
    on_delta: OnDelta,
    on_retry: Callable[[int, float, ProviderError], None],
) -> Reply:
    retry = 0
    while True:
        try:
            return await model.stream(request, on_delta)
        except ProviderError as error:
            retry += 1
            if (delay := delay_before(retry, error, limit)) is None:
                raise
            on_retry(retry, delay, error)
        await asyncio.sleep(delay)
