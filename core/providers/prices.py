"""List prices and context windows, from the data bundled with genai-prices."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from pilothouse.core.protocol.replies import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

TOKENS_PER_PRICE: Final = 1e6
"""A price is in US dollars for this many tokens."""
MAKER: Final = "maker"
"""Stands for whichever provider made the model."""
_SEARCHES_PER_PRICE: Final = 1000
_USUAL_SEARCH_FEE: Final = 0.01
"""What Anthropic and OpenAI charge. It is assumed where the catalogue has no fee."""
_PRICE_FIELDS: Final = {
    "input_price": "input_mtok",
    "output_price": "output_mtok",
    "cache_read_price": "cache_read_mtok",
    "cache_write_price": "cache_write_mtok",
}


class CatalogueEntry(NamedTuple):
    """What the catalogue has on one model at one provider."""

    window: int | None
    prices: dict[str, float]
    """Those of the cheapest tier, by the name of our setting."""
    dearer_above: int | None


def look_up(provider: str | None, model: str) -> CatalogueEntry | None:
    calculation = _calculate(provider, model, Usage()) if provider else None
    if calculation is None:
        return None
    prices = {}
    tier_starts: list[int] = []
    for setting, name in _PRICE_FIELDS.items():
        price = getattr(calculation.model_price, name, None)
        if price is not None:
            prices[setting] = float(getattr(price, "base", price))
            tier_starts.extend(tier.start for tier in getattr(price, "tiers", ()))
    return CatalogueEntry(calculation.model.context_window, prices, min(tier_starts, default=None))


def newest_claude(tier: str) -> str:
    """Returns the id of the catalogue's latest `haiku`, `sonnet` or `opus`."""
    from genai_prices.data import providers  # Slow to load.

    (anthropic,) = (provider for provider in providers if provider.id == "anthropic")
    versions = {}
    for model in anthropic.models:
        if found := re.fullmatch(rf"claude-{tier}-(\d+)(?:-(\d\d?))?", model.id):
            versions[model.id] = (int(found[1]), int(found[2] or 0))
    return max(versions, key=versions.__getitem__)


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
    listing = _calculate(provider, model, unpriced_usage)
    return total + float(listing.total_price) if listing else None


def search_fee(provider: str | None, model: str) -> float:
    """Returns the fee for one web search in US dollars, besides its tokens."""
    calculation = _calculate(provider, model, Usage()) if provider else None
    listed = getattr(calculation.model_price, "web_searches_kcount", None) if calculation else None
    return _USUAL_SEARCH_FEE if listed is None else float(listed) / _SEARCHES_PER_PRICE


def _overridden_price(kind: str, overrides: Mapping[str, Any]) -> float | None:
    """Cached tokens without a price of their own cost the same as other input."""
    fallback = None if kind == "output" else overrides.get("input_price")
    price: float | None = overrides.get(f"{kind}_price", fallback)
    return price


def _calculate(provider: str | None, model: str, usage: Usage) -> "PriceCalculation | None":
    import genai_prices  # Slow to load, and of no use with a local model.

    counts = genai_prices.Usage(**usage.model_dump(exclude={"reasoning_tokens"}))
    provider_id = None if provider == MAKER else provider
    # An id may start with its maker's name, as in `openai/gpt-5.4`, where the catalogue's does not.
    for model_id in dict.fromkeys([model, model.rpartition("/")[2]]):
        with suppress(LookupError, ValueError):
            return genai_prices.calc_price(counts, model_id, provider_id=provider_id)
    return None
