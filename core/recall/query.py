"""Turns the words of a query into phrases in the syntax of SQLite's full-text search."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Final, NamedTuple

from pilothouse.core.recall.texts import separate_words

_MAX_WORDS: Final = 24
_MAX_PAIRS: Final = 24
_TOKEN: Final = re.compile(r"[^\W_]+")


class QueryPhrases(NamedTuple):
    """A query as quoted phrases, each given once."""

    required: list[str]
    """One for each word. A full match has all of them."""
    optional: list[str]
    """A partial match has any of these."""


def parse_query(query: str) -> QueryPhrases:
    """Splits a query at its spaces. A word such as `os.path` is a phrase of two tokens."""
    words = query.split()[:_MAX_WORDS]
    phrases = [" ".join(_TOKEN.findall(separate_words(word))) for word in words]
    # A sentence in a script without spaces is one phrase, so its pairs are tried as well.
    pairs: list[str] = []
    for phrase in phrases:
        if not phrase.isascii():
            pairs += map(" ".join, pairwise(phrase.split()))
    return QueryPhrases(required=_quote(phrases), optional=_quote(phrases + pairs[:_MAX_PAIRS]))


def _quote(phrases: Iterable[str]) -> list[str]:
    return [f'"{phrase}"' for phrase in dict.fromkeys(phrases) if phrase]
