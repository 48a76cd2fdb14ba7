"""The tool that searches the session's whole history, including what was compacted away."""

import re
from functools import partial
from typing import TYPE_CHECKING, Final

from pydantic import ConfigDict, Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import as_displayed
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput

if TYPE_CHECKING:
    from pilothouse.core.recall.index import RecallIndex

MOST_HITS: Final = 8
_EXCERPT_LENGTH: Final = 500
_ROOM_PER_HIT: Final = 650
_TERMS_TRIED: Final = 4
_PLACES_TRIED_PER_TERM: Final = 20


class RecallArguments(Arguments):
    """A query to search for, an entry to read, or both to search within that entry."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    query: str = Field("", max_length=2000)
    id: str = ""
    offset: int = Field(0, ge=0, le=10**12)


class Recall(SessionTool[RecallArguments]):
    """Answers from the index of this agent's log."""

    name = "recall"
    effect = "none"
    arguments = RecallArguments

    async def run(self, arguments: RecallArguments, context: CallContext) -> ToolOutput:
        if not (arguments.query.strip() or arguments.id.strip()):
            raise ToolError("Give a query to search for, or the id of an entry.")
        query = partial(recall, arguments, context.output_limit)
        return ToolOutput(await context.recall.run_query(query))


def recall(arguments: RecallArguments, room: int, index: "RecallIndex") -> str:
    query = arguments.query.strip()
    id = arguments.id.strip().removeprefix("#")
    if not id:
        return _search(index, query, room, within=None)
    source = index.fetch(id)
    if source is None:
        raise ToolError(f"There is no entry {id!r} with any text. Search with a query instead.")
    if query:
        return _search(index, query, room, within=source.id)
    text = f"[id {source.id}, {source.kind}]\n{as_displayed(source.read(arguments.offset, room))}"
    end = arguments.offset + room
    if end < source.size:
        text += f"\n[Go on with offset {end}, of {source.size}.]"
    return text


def _search(index: "RecallIndex", query: str, room: int, within: int | None) -> str:
    most_hits = min(MOST_HITS, max(1, room // _ROOM_PER_HIT))
    passages = []
    for hit, start in index.search(query, most_hits, within):
        excerpt = _excerpt(as_displayed(hit.chunk_at(start)), query)
        offset = f", offset {start}" if start else ""
        passages.append(f"[id {hit.id}, {hit.kind}{offset}]\n{excerpt}")
    return "\n\n".join(dict.fromkeys(passages)) or "Nothing matches. Try fewer words, or others."


def _excerpt(text: str, query: str) -> str:
    start = max(0, _best_place(text.lower(), query) - _EXCERPT_LENGTH // 3)
    end = start + _EXCERPT_LENGTH
    excerpt = text[start:end].strip()
    if start > 0:
        excerpt = f"…{excerpt}"
    if end < len(text):
        excerpt = f"{excerpt}…"
    return excerpt


def _best_place(text: str, query: str) -> int:
    """Returns the place that has the most of the query near it. Long, rare terms count most."""
    places = {
        term: [match.start() for match in re.finditer(re.escape(term), text)]
        for term in _terms(query)
    }
    weights = {term: len(term) / len(found) ** 0.5 for term, found in places.items() if found}

    def score(place: int) -> float:
        nearby = text[max(0, place - _EXCERPT_LENGTH // 3) : place + _EXCERPT_LENGTH // 2]
        return sum(weight for term, weight in weights.items() if term in nearby)

    candidates = []
    for term in sorted(weights, key=lambda term: -weights[term])[:_TERMS_TRIED]:
        candidates += places[term][:_PLACES_TRIED_PER_TERM]
    return max(candidates, key=score, default=0)


def _terms(query: str) -> set[str]:
    terms = set()
    for word in re.findall(r"[^\W_]+", query.lower()):
        # A word's start stands in for its other forms, as it does in the index.
        terms |= {word, word[: max(4, len(word) - 3)]}
        if not word.isascii():  # Some scripts have no spaces, so pairs of letters stand for words.
            terms |= {word[index : index + 2] for index in range(len(word) - 1)}
    return terms
