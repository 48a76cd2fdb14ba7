"""Finds the name that someone meant."""

import difflib
import re
from collections.abc import Collection
from typing import Final

_MIN_SIMILARITY: Final = 0.6
_MIN_SIMILARITY_TO_BEAT_A_PREFIX: Final = 0.8
"""`read_file` means `read`, unless another name is very like it."""
HOW_TO_SEND_ANYWAY: Final = "To send it as a message, put a word before it."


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


def is_meant_as_command(name: str, arguments: str, known: Collection[str]) -> bool:
    """Whether `/name arguments`, which names no known command, is a slip and not a message.

    A message may start with a path or a route, as in `/health returns 500`. It is a slip only if
    it is the word alone, has the shape of `/plugin:command`, or is one key from a known name.
    """
    if not re.fullmatch(r"[a-z:-]{0,80}", name):
        return False
    if not arguments or ":" in name.strip(":"):
        return True
    return any(_is_one_slip_apart(name, candidate) for candidate in known)


def _is_one_slip_apart(typed: str, meant: str) -> bool:
    """One letter is added, dropped or changed, or two neighbours are swapped."""
    while typed and typed[:1] == meant[:1]:
        typed = typed[1:]
        meant = meant[1:]
    is_swapped = typed[:2] == meant[:2][::-1] and typed[2:] == meant[2:]
    return is_swapped or typed[1:] in (meant, meant[1:]) or typed == meant[1:]


def suggestion(name: str, known: Collection[str], otherwise: str | None = None) -> str:
    """Returns a sentence that offers the nearest name; failing that `otherwise`, or all of them."""
    if meant := nearest(name, known):
        return f"Did you mean {meant}?"
    if otherwise is not None:
        return otherwise
    return f"Use one of: {', '.join(known) or 'none'}."
