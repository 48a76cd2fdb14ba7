"""Looks inside data that another program wrote, which may have any shape."""

from typing import Any


def field_at(value: object, *keys: str) -> Any:
    """Returns what is under these keys, one inside the other, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table_at(value: object, *keys: str) -> dict[str, Any]:
    """Returns the table under these keys, or an empty one if anything else is there."""
    found = field_at(value, *keys)
    return found if isinstance(found, dict) else {}
