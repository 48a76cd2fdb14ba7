"""Describes models in a list: their windows, prices and thinking levels."""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.protocol.models import ModelOffer
from pilothouse.tui.render.lines import Line, fit, span
from pilothouse.tui.render.palette import Palette

_WINDOW_WIDTH: Final = 5
_BINARY_THOUSAND: Final = 1024


def describe_offers(offers: Sequence[ModelOffer]) -> list[str]:
    """Returns a remark for each model. Their parts line up, and an empty column is left out."""
    columns = [
        [_window(offer.window) for offer in offers],
        [_prices(offer) for offer in offers],
        [offer.role for offer in offers],
    ]
    padded = [_padded(column) for column in columns if any(column)]
    if not padded:
        return [""] * len(offers)
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]


def legend_for(offers: Sequence[ModelOffer]) -> str:
    """Says what the figures of `describe_offers` are."""
    if any(offer.input_price for offer in offers):
        return "Shown: window, and $ in / out for a million tokens."
    return "Shown: its window, in tokens." if any(offer.window for offer in offers) else ""


def draw_thinking(levels: Sequence[str], chosen: str, width: int, palette: Palette) -> Line:
    """Draws a model's thinking levels. An empty level leaves the choice to the server."""
    line = [span(" Thinking ", palette.muted)]
    if not levels:
        return [*line, span(" none in this model", palette.muted)]
    for level in levels:
        label = level or "auto"
        if level == chosen:
            line.append(span(f"[{label}]", palette.heading))
        else:
            line.append(span(f" {label} ", palette.muted))
    return fit(line, width)


def _padded(column: list[str]) -> list[str]:
    width = max(map(len, column))
    return [cell.ljust(width) for cell in column]


def _window(tokens: int | None) -> str:
    """Gives a size as its maker would: 32k for 32,768, and 200k for 200,000."""
    if not tokens:
        return ""
    is_binary = tokens % 1000 and not tokens % _BINARY_THOUSAND
    thousand = _BINARY_THOUSAND if is_binary else 1000
    if tokens >= thousand**2:
        size = f"{round(tokens / thousand**2, 2):g}M"
    else:
        size = f"{round(tokens / thousand)}k"
    return size.rjust(_WINDOW_WIDTH)


def _prices(offer: ModelOffer) -> str:
    if offer.input_price is None or offer.output_price is None:
        return ""
    if not (offer.input_price or offer.output_price):
        return "free"
    return f"{_dollars(offer.input_price)} / {_dollars(offer.output_price)}"


def _dollars(price: float) -> str:
    if 0 < price < 0.1:
        return f"${price:.2g}"
    return f"${price:.2f}".removesuffix(".00")
