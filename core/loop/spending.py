"""Sets the likely cost of a request aside before it is sent, and settles up afterwards."""

from collections.abc import Awaitable, Callable

from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.budget import OutOfTime
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.window import window_of
from pilothouse.core.messages.types import Model, Reply
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.session.turn_over import TurnOver


def no_price(model: Model) -> str:
    return (
        f"{model.name} has no known price, so a limit on cost cannot be kept. "
        f'Limit tokens instead, or set its prices under [models."{model.name}"].'
    )


def has_price(model: Model) -> bool:
    return model.cost(Usage(input_tokens=1)) is not None


async def require_prices(runtime: Runtime, limits: Amounts | None = None) -> None:
    """`limits` are those about to be set, in place of the session's."""
    if runtime.budget.is_limited("cost") if limits is None else "cost" in limits:
        for model in runtime.router.every:
            await window_of(runtime, model)  # The server may tell the price with the window.
            if not has_price(model):
                raise UserError(no_price(model))


async def charged_request(
    runtime: Runtime, model: Model, tokens: int, send: Callable[[], Awaitable[Reply]], *, steps: int
) -> Reply:
    budget, guess = runtime.budget, Usage(input_tokens=tokens)
    cost = model.cost(guess) if budget.is_limited("cost") else 0.0
    if cost is None:
        raise TurnOver("failed", no_price(model))
    aside: Amounts = {"steps": steps, "tokens": tokens, "cost": cost}
    while True:
        await budget.take(aside)
        try:
            reply = await budget.timed(send())
            break
        except OutOfTime:
            continue
        finally:
            budget.add({resource: -amount for resource, amount in aside.items()})
    usage = reply.usage or guess
    total = usage.input_tokens + usage.output_tokens
    budget.add({"steps": steps, "tokens": total, "cost": model.cost(usage) or 0})
    return reply
