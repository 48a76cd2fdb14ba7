"""Finds the name that someone meant."""

import difflib
from collections.abc import Collection
from typing import Final

_MIN_SIMILARITY: Final = 0.6
_MIN_SIMILARITY_TO_BEAT_A_PREFIX: Final = 0.8
"""`read_file` means `read`, unless another name is very like it."""


def nearest(name: str, known: Collection[str]) -> str | None:
    """Returns the known name that was most likely meant, or None if none is close."""
    prefixes = [candidate for candidate in known if name.startswith(f"{candidate}_")]
    cutoff = _MIN_SIMILARITY_TO_BEAT_A_PREFIX if prefixes else _MIN_SIMILARITY
    candidates = difflib.get_close_matches(name, known, cutoff=cutoff) or prefixes
    # Swapped letters come first: `modle` is `model`, though `mode` looks more like it.
    for candidate in candidates:
        if sorted(candidate) == sorted(name):
            return candidate
    return candidates[0] if candidates else None


def suggestion(name: str, known: Collection[str], otherwise: str | None = None) -> str:
    """Returns a sentence that offers the nearest name; failing that `otherwise`, or all of them."""
    if meant := nearest(name, known):
        return f"Did you mean {meant}?"
    if otherwise is not None:
        return otherwise
    return f"Use one of: {', '.join(known) or 'none'}."
