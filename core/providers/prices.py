"""List prices and context windows, from the data bundled with genai-prices."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final

from pilothouse.core.protocol.replies import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

TOKENS_PER_PRICE: Final = 1e6
"""A price is in US dollars for this many tokens."""


def context_window(provider: str | None, model: str) -> int | None:
    listing = _look_up(provider, model, Usage())
    return listing.model.context_window if listing else None


def cost(
    provider: str | None, model: str, usage: Usage, overrides: Mapping[str, Any]
) -> float | None:
    """Returns the cost in US dollars, or None if a price is unknown.

    `overrides` holds prices such as `input_price`. Tokens without one are charged at list price.
    """
    uncached = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
    counts = {
        "input": max(0, uncached),
        "output": usage.output_tokens,
        "cache_read": usage.cache_read_tokens,
        "cache_write": usage.cache_write_tokens,
    }
    total = 0.0
    unpriced = dict.fromkeys(counts, 0)
    for kind, count in counts.items():
        price = _overridden_price(kind, overrides)
        if price is None:
            unpriced[kind] = count
        else:
            total += count * price / TOKENS_PER_PRICE
    if "input_price" in overrides and "output_price" in overrides:
        return total
    if not provider:
        return None
    unpriced_usage = Usage(
        input_tokens=unpriced["input"] + unpriced["cache_read"] + unpriced["cache_write"],
        output_tokens=unpriced["output"],
        cache_read_tokens=unpriced["cache_read"],
        cache_write_tokens=unpriced["cache_write"],
    )
    listing = _look_up(provider, model, unpriced_usage)
    return total + float(listing.total_price) if listing else None


def _overridden_price(kind: str, overrides: Mapping[str, Any]) -> float | None:
    """Cached tokens without a price of their own cost the same as other input."""
    fallback = None if kind == "output" else overrides.get("input_price")
    price: float | None = overrides.get(f"{kind}_price", fallback)
    return price


def _look_up(provider: str | None, model: str, usage: Usage) -> "PriceCalculation | None":
    import genai_prices  # Slow to load, and of no use with a local model.

    counts = genai_prices.Usage(**usage.model_dump(exclude={"reasoning_tokens"}))
    try:
        return genai_prices.calc_price(counts, model, provider_id=provider)
    except (LookupError, ValueError):
        return None
