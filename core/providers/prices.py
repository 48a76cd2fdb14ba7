"""List prices and context windows, from the data bundled with genai-prices."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pilothouse.core.protocol.replies import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def window(provider: str | None, model: str) -> int | None:
    found = _look_up(provider, model, Usage())
    return found.model.context_window if found else None


def cost(provider: str | None, model: str, usage: Usage, prices: Mapping[str, Any]) -> float | None:
    """`prices`, for a million tokens, beat the catalogue's."""
    fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
    counts = {
        "input": max(0, fresh),
        "output": usage.output_tokens,
        "cache_read": usage.cache_read_tokens,
        "cache_write": usage.cache_write_tokens,
    }
    total, rest = 0.0, dict.fromkeys(counts, 0)
    for kind, count in counts.items():
        price = prices.get(f"{kind}_price", prices.get("input_price") if kind != "output" else None)
        total, rest[kind] = total + count * (price or 0) / 1e6, count * (price is None)
    if {"input_price", "output_price"} <= prices.keys():
        return total
    rest["input"] += rest["cache_read"] + rest["cache_write"]
    unpriced = Usage(**{f"{kind}_tokens": count for kind, count in rest.items()})
    found = _look_up(provider, model, unpriced) if provider else None
    return total + float(found.total_price) if found else None


def _look_up(provider: str | None, model: str, usage: Usage) -> "PriceCalculation | None":
    import genai_prices  # Slow to load, and of no use with a local model.

    counts = genai_prices.Usage(**usage.model_dump(exclude={"reasoning_tokens"}))
    try:
        return genai_prices.calc_price(counts, model, provider_id=provider)
    except (LookupError, ValueError):
        return None
