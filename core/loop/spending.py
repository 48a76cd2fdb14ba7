"""Sets the likely cost of a request aside before it is sent, and corrects it afterwards."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress

from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.budget import Budget, OutOfTime
from pilothouse.core.loop.window import ContextWindow
from pilothouse.core.messages.types import Model, Reply
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.session.turn_over import TurnOver

Send = Callable[[], Awaitable[Reply]]


def has_price(model: Model) -> bool:
    return model.cost(Usage(input_tokens=1)) is not None


def amounts_of(model: Model, usage: Usage) -> Amounts:
    """Returns what a request counts for in a budget. With no known price, it costs nothing."""
    return {"tokens": usage.input_tokens + usage.output_tokens, "cost": model.cost(usage) or 0}


async def require_prices(models: Iterable[Model], window: ContextWindow, limits: Amounts) -> None:
    """Raises `UserError` if `limits` has one on cost that could not be kept."""
    if "cost" not in limits:
        return
    for model in models:
        await window.size_for(model)  # The server may tell the price with the window.
        if not has_price(model):
            raise UserError(_no_price(model))


async def charged_request(
    budget: Budget, model: Model, send: Send, *, tokens: int, steps: int
) -> Reply:
    """`tokens` is a guess at the request's size."""
    guess = Usage(input_tokens=tokens)
    likely_cost = model.cost(guess) if budget.is_limited("cost") else 0.0
    if likely_cost is None:
        raise TurnOver("failed", _no_price(model))
    reserve: Amounts = {"steps": steps, "tokens": tokens, "cost": likely_cost}
    reply = await _send_with_reserve(budget, send, reserve)
    budget.add({"steps": steps, **amounts_of(model, reply.usage or guess)})
    return reply


@asynccontextmanager
async def reserving(budget: Budget, reserve: Amounts) -> AsyncIterator[None]:
    """Counts `reserve` as used while the block runs. Raises `TurnOver` if it cannot be had."""
    await budget.take(reserve)
    try:
        yield
    finally:
        budget.add({resource: -amount for resource, amount in reserve.items()})


async def _send_with_reserve(budget: Budget, send: Send, reserve: Amounts) -> Reply:
    while True:
        async with reserving(budget, reserve):
            with suppress(OutOfTime):  # Reserving again asks for more time, or ends the turn.
                return await budget.timed(send())


def _no_price(model: Model) -> str:
    return (
        f"{model.name} has no known price, so a limit on cost cannot be kept. "
        f'Limit tokens instead, or set its prices under [models."{model.name}"].'
    )
