"""Carries a path through JSON, whatever bytes it has: as clean text, and quoted if that differs."""

import os
from urllib.parse import quote_from_bytes, unquote_to_bytes

from pilothouse.core.base.text import clean


def quote_if_unclean(path: str) -> str:
    """Returns an empty text for a path that `clean` leaves as it is."""
    return "" if clean(path) == path else quote_from_bytes(os.fsencode(path))


def unquoted_path(path: str, quoted: str) -> str:
    """Returns the path as the disk has it. `quoted` is what `quote_if_unclean` gave."""
    return os.fsdecode(unquote_to_bytes(quoted)) if quoted else path
