"""Scores things, such as tools or skills, by the words that they share with a query.

- Case, snake case, camel case and the commonest English endings make no difference.
- A word that is not ASCII is also found inside a longer one, since some scripts have no spaces.
- A word counts once for each thing, with the weight of the heaviest field that has it.
- A word that few of the things have counts for more.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Final, NamedTuple, TypeVar

NAME_WEIGHT: Final = 3.0
_PREFIX_LENGTH: Final = 5

Thing = TypeVar("Thing")


class SearchField(NamedTuple):
    """One text of a thing's, and what a match in it is worth."""

    text: str
    weight: float = 1.0


def keyword_scores(
    query: str,
    things: Mapping[Thing, Sequence[SearchField]],
    *,
    fillers: Collection[str] = (),
    by_prefix: bool = False,
) -> dict[Thing, float]:
    """Returns the score of each thing that matches, in the order of `things`.

    `fillers` are words to pass over. With `by_prefix`, a word's first letters are enough. That
    finds more of its forms, and more false matches, so it suits results that are only listed.
    """
    indexes = {thing: _Index(fields, fillers) for thing, fields in things.items()}
    scores = dict.fromkeys(things, 0.0)
    for stem, forms in _forms_by_stem(query, fillers).items():
        weights = {thing: index.weight_of(stem) for thing, index in indexes.items()}
        if by_prefix:
            for thing, index in indexes.items():
                weights[thing] = max(weights[thing], index.weight_of_prefixes(forms))
        holders = [thing for thing in things if weights[thing]]
        for thing in holders:
            scores[thing] += weights[thing] * math.log(1 + len(things) / len(holders))
    return {thing: score for thing, score in scores.items() if score}


class _Index:
    """The words of one thing."""

    def __init__(self, fields: Sequence[SearchField], fillers: Collection[str]) -> None:
        self._fields = sorted(fields, key=lambda field: field.weight)
        self._weights = {
            stem: field.weight
            for field in self._fields
            for stem in _forms_by_stem(field.text, fillers)
        }

    def weight_of(self, stem: str) -> float:
        if stem in self._weights or stem.isascii():
            return self._weights.get(stem, 0)
        return max((weight for word, weight in self._weights.items() if stem in word), default=0)

    def weight_of_prefixes(self, words: Sequence[str]) -> float:
        prefixes = "|".join(word[:_PREFIX_LENGTH] for word in words)
        start = re.compile(rf"(?<![a-z])(?:{prefixes})")
        weights = (field.weight for field in self._fields if start.search(field.text.casefold()))
        return max(weights, default=0)


def _forms_by_stem(text: str, fillers: Collection[str]) -> dict[str, list[str]]:
    """Returns a text's words, under what is left of each without its ending."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    forms: dict[str, list[str]] = {}
    for word in dict.fromkeys(re.findall(r"[^\W_]+", f"{text} {spaced}".casefold())):
        if word not in fillers:
            stem = re.sub(r"(?<=\w{3})(ies|ing|ed|es|[esy])$", "", word)
            forms.setdefault(stem, []).append(word)
    return forms
