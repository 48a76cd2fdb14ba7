"""Finds served tools by name, or by words."""

import re
from collections.abc import Collection
from typing import Final

from pilothouse.core.base.keywords import NAME_WEIGHT, SearchField, keyword_scores
from pilothouse.core.tools.served import ServedTool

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
    """Returns the strong matches and the weak ones, best first."""
    # Not by prefix, since a strong match is loaded, and a false one takes room in each request.
    scores = keyword_scores(query, {tool: _fields(tool) for tool in tools}, fillers=_FILLERS)
    matches = sorted(scores, key=lambda tool: (-scores[tool], len(tool.name)))
    least = max(scores.values(), default=0) * _WEAK_SHARE
    strong = [tool for tool in matches if scores[tool] >= least]
    return strong, matches[len(strong) :]


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _fields(tool: ServedTool) -> list[SearchField]:
    arguments = " ".join(tool.spec.schema["properties"])
    return [
        SearchField(tool.short_name, NAME_WEIGHT),
        SearchField(tool.server_name, _SERVER_WEIGHT),
        SearchField(f"{tool.summary} {arguments}"),
    ]
