"""Finds served tools by name, or by words."""

import math
import re
from collections.abc import Collection
from typing import Final

from pilothouse.core.tools.served import ServedTool

_NAME_WEIGHT: Final = 3.0
_SERVER_WEIGHT: Final = 2.0
_WEAK_SHARE: Final = 0.5
"""A match that scores less than this share of the best is listed, but not loaded."""
_FILLERS: Final = frozenset({"a", "an", "and", "for", "in", "mcp", "of", "or", "the", "to", "tool"})


def named(name: str, tools: Collection[ServedTool]) -> list[ServedTool]:
    """Returns the tools that go by a name, which may lack the prefix or the server."""
    if exact := [tool for tool in tools if name in tool.names[:-1]]:
        return exact
    key = _key(name)
    return [
        tool
        for tool in tools
        if key in (_key(tool.name), _key(tool.short_name), _key(tool.name).removeprefix("mcp_"))
    ]


def search(query: str, tools: Collection[ServedTool]) -> tuple[list[ServedTool], list[ServedTool]]:
    """Returns the strong matches and the weak ones, best first. A rare word counts for more."""
    weights = {tool: _weights(tool) for tool in tools}
    scores = dict.fromkeys(tools, 0.0)
    for word in _words(query):
        holders = {tool: weight for tool in tools if (weight := _weight_of(word, weights[tool]))}
        for tool, weight in holders.items():
            scores[tool] += weight * math.log(1 + len(tools) / len(holders))
    matches = [tool for tool in tools if scores[tool]]
    matches.sort(key=lambda tool: (-scores[tool], len(tool.name)))
    least = max(scores.values(), default=0) * _WEAK_SHARE
    strong = [tool for tool in matches if scores[tool] >= least]
    return strong, matches[len(strong) :]


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _weights(tool: ServedTool) -> dict[str, float]:
    arguments = " ".join(tool.spec.schema["properties"])
    weights = dict.fromkeys(_words(f"{tool.summary} {arguments}"), 1.0)
    weights |= dict.fromkeys(_words(tool.server_name), _SERVER_WEIGHT)
    return weights | dict.fromkeys(_words(tool.short_name), _NAME_WEIGHT)


def _weight_of(word: str, weights: dict[str, float]) -> float:
    if word in weights or word.isascii():
        return weights.get(word, 0)
    # Some scripts put no spaces between words.
    return max((weight for text, weight in weights.items() if word in text), default=0)


def _words(text: str) -> list[str]:
    """Splits snake case and camel case too, and drops the commonest English endings."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    words = re.findall(r"[^\W_]+", f"{text} {spaced}".lower())
    stems = (re.sub(r"(?<=\w{3})(ies|ing|ed|es|[esy])$", "", w) for w in words if w not in _FILLERS)
    return list(dict.fromkeys(stems))
