"""Amounts of a budget, as people write and read them."""

import re
from typing import Final

from pilothouse.core.base.durations import format_duration, parse_duration
from pilothouse.core.protocol.budgets import Resource

AMOUNT_EXAMPLES: Final[dict[Resource, str]] = {
    "steps": "200",
    "tool_calls": "500",
    "tokens": "2M",
    "cost": "5.50",
    "time": "30m",
}
_THOUSANDS_SEPARATOR: Final = re.compile(r"[,_](?=\d{3})")
_NUMBER: Final = re.compile(r"\$?(?P<digits>\d{1,12}(?:\.\d*)?|\.\d+)(?P<suffix>[km]?)")
_MULTIPLIERS: Final = {"": 1, "k": 1e3, "m": 1e6}
_ONE_CENT: Final = 0.01


def parse_amount(resource: Resource, text: str) -> float:
    """Returns the amount that `text` gives. Raises `ValueError`, with what to write instead."""
    text = text.strip().lower().removeprefix("+")
    amount: float | None
    if resource == "time":
        amount = parse_duration(text)
    elif resource == "cost":
        amount = _parse_number(text)
    else:
        amount = _parse_whole_number(text)
    if not amount:
        raise ValueError(f"Give an amount above zero, such as {AMOUNT_EXAMPLES[resource]}")
    return amount


def format_amount(resource: Resource, amount: float) -> str:
    """Returns an amount with its unit, such as `$5.50` or `200 steps`."""
    if resource == "cost":
        if amount >= _ONE_CENT or amount == 0:
            return f"${amount:,.2f}"
        return f"${amount:.4f}"
    if resource == "time":
        return format_duration(amount)
    unit = resource.replace("_", " ")
    if amount == 1:
        unit = unit.removesuffix("s")
    return f"{amount:,.0f} {unit}"


def _parse_number(text: str) -> float | None:
    number = _NUMBER.fullmatch(_THOUSANDS_SEPARATOR.sub("", text))
    if number is None:
        return None
    return float(number["digits"]) * _MULTIPLIERS[number["suffix"]]


def _parse_whole_number(text: str) -> int | None:
    number = _parse_number(text)
    # Rounded first, because in floating point 1.001k is not exactly 1001.
    if number is None or not round(number, 3).is_integer():
        return None
    return round(number)
