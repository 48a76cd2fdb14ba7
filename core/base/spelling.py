"""Finds the name that someone meant."""

import difflib
from collections.abc import Collection


def nearest(name: str, known: Collection[str]) -> str | None:
    """Swapped letters come first: `modle` is `model`, though `mode` looks more like it."""
    begun = [one for one in known if name.startswith(f"{one}_")]
    close = difflib.get_close_matches(name, known, cutoff=0.8 if begun else 0.6) or begun
    return min(close, key=lambda one: sorted(one) != sorted(name), default=None)


def suggestion(name: str, known: Collection[str], otherwise: str | None = None) -> str:
    if near := nearest(name, known):
        return f"Did you mean {near}?"
    return f"Use one of: {', '.join(known) or 'none'}." if otherwise is None else otherwise
