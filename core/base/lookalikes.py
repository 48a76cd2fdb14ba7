"""Characters that a model cannot tell from plain ones, such as a no-break space."""

import unicodedata
from typing import Final

_ODD_SPACES: Final = (0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)
_TO_PLAIN_SPACE: Final = dict.fromkeys(_ODD_SPACES, " ")
_CONFUSING_CATEGORIES: Final = ("Zs", "Zl", "Zp", "Cf", "Mn", "Pd", "Pi", "Pf")
"""Spaces, invisible characters, separate accents, dashes and curly quotes."""
_MOST_NAMED: Final = 3


def with_plain_spaces(text: str) -> str:
    """Every character keeps its position."""
    return text if text.isascii() else text.translate(_TO_PLAIN_SPACE)


def name_lookalikes(text: str, *, missing_from: str) -> str:
    """Names those that only `text` has, as in `U+00A0 (no-break space)`. Empty if none."""
    names = [
        f"U+{ord(character):04X} ({unicodedata.name(character, 'unnamed').lower()})"
        for character in sorted(set(text) - set(missing_from))
        if not character.isascii() and unicodedata.category(character) in _CONFUSING_CATEGORIES
    ]
    return " and ".join(names[:_MOST_NAMED])
