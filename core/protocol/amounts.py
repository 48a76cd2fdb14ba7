"""Amounts of a budget, as people write and read them."""

import re
from typing import Final

from pilothouse.core.base.durations import format_duration, parse_duration
from pilothouse.core.protocol.budgets import Resource

EXAMPLES: Final[dict[Resource, str]] = {
    "steps": "200",
    "tool_calls": "500",
    "tokens": "2M",
    "cost": "5.50",
    "time": "30m",
}


def parse_amount(resource: Resource, text: str) -> float:
    """Raises `ValueError`, with what to write instead."""
    text, amount = text.strip().lower().removeprefix("+"), None
    if resource == "time":
        amount = parse_duration(text)
    elif found := re.fullmatch(
        r"\$?(\d{1,12}(?:\.\d*)?|\.\d+)([km]?)", re.sub(r"[,_](?=\d{3})", "", text)
    ):
        amount = float(found[1]) * {"k": 1e3, "m": 1e6, "": 1}[found[2]]
        amount = amount if resource == "cost" else round(amount) * (round(amount, 3) % 1 == 0)
    if not amount:
        raise ValueError(f"Give an amount above zero, such as {EXAMPLES[resource]}")
    return amount


def format_amount(resource: Resource, amount: float) -> str:
    if resource == "cost":
        return f"${amount:,.2f}" if amount >= 0.01 or not amount else f"${amount:.4f}"
    if resource == "time":
        return format_duration(amount)
    return f"{amount:,.0f} {resource.replace('_', ' ').removesuffix('s' * (amount == 1))}"
