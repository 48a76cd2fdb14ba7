import re
from functools import partial
from typing import TYPE_CHECKING, Final

from pydantic import ConfigDict, Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import as_displayed
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput

if TYPE_CHECKING:
    from pilothouse.core.recall.index import RecallIndex

MOST_HITS: Final = 8
_EXCERPT: Final = 500


class RecallArguments(Arguments):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    query: str = Field("", max_length=2000)
    id: str = ""
    offset: int = Field(0, ge=0, le=10**12)


class Recall(Tool[RecallArguments]):
    name, effect, arguments = "recall", "none", RecallArguments

    async def run(self, arguments: RecallArguments, context: CallContext) -> ToolOutput:
        if not (arguments.query.strip() or arguments.id.strip()):
            raise ToolError("Give a query to search for, or the id of an entry.")
        answer = partial(recall, arguments, context.shell.output_limit)
        return ToolOutput(await context.memory.consult(answer))


def recall(arguments: RecallArguments, room: int, index: "RecallIndex") -> str:
    source, query = None, arguments.query.strip()
    if id := arguments.id.strip().removeprefix("#"):
        if (source := index.fetch(id)) is None:
            raise ToolError(f"There is no entry {id!r} with any text. Search with a query instead.")
        if not query:
            end = arguments.offset + room
            more = f"\n[Go on with offset {end}, of {source.size}.]" if end < source.size else ""
            text = as_displayed(source.read(arguments.offset, room))
            return f"[id {source.id}, {source.kind}]\n{text}{more}"
    passages = []
    for hit, start in index.search(
        query, min(MOST_HITS, max(1, room // 650)), source and source.id
    ):
        excerpt = _excerpt(as_displayed(hit.chunk_at(start)), query)
        place = f", offset {start}" if start else ""
        passages.append(f"[id {hit.id}, {hit.kind}{place}]\n{excerpt}")
    return "\n\n".join(dict.fromkeys(passages)) or "Nothing matches. Try fewer words, or others."


def _excerpt(text: str, query: str) -> str:
    """Around the place where the most of the query is, rare words counting most."""
    folded, words = text.lower(), re.findall(r"[^\W_]+", query.lower())
    # A word's start stands in for its other forms, as it does in the index.
    stems = {*words, *(word[: max(4, len(word) - 3)] for word in words)}
    stems |= {
        word[at : at + 2] for word in words if not word.isascii() for at in range(len(word) - 1)
    }
    places = {stem: [m.start() for m in re.finditer(re.escape(stem), folded)] for stem in stems}
    worth = {stem: len(stem) / len(found) ** 0.5 for stem, found in places.items() if found}

    def score(at: int) -> float:
        near = folded[max(0, at - _EXCERPT // 3) : at + _EXCERPT // 2]
        return sum(value for stem, value in worth.items() if stem in near)

    rarest = sorted(worth, key=lambda stem: -worth[stem])[:4]
    best = max((at for stem in rarest for at in places[stem][:20]), key=score, default=0)
    start = max(0, best - _EXCERPT // 3)
    return (
        "…" * bool(start)
        + text[start : start + _EXCERPT].strip()
        + "…" * (start + _EXCERPT < len(text))
    )
