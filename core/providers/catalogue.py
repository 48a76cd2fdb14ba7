"""List prices and context windows, from the data bundled with genai-prices."""

from typing import TYPE_CHECKING

from pilothouse.core.protocol.replies import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def window(provider: str | None, model: str) -> int | None:
    found = _look_up(provider, model, Usage())
    return found.model.context_window if found else None


def cost(provider: str, model: str, usage: Usage) -> float | None:
    found = _look_up(provider, model, usage)
    return float(found.total_price) if found else None


def _look_up(provider: str | None, model: str, usage: Usage) -> "PriceCalculation | None":
    import genai_prices  # Slow to load, and of no use with a local model.

    counts = genai_prices.Usage(**usage.model_dump(exclude={"reasoning_tokens"}))
    try:
        return genai_prices.calc_price(counts, model, provider_id=provider)
    except (LookupError, ValueError):
        return None
