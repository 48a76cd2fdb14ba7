"""A server's resources as the model gets them: through one more tool of that server.

So a server with no resources costs nothing, and rules, modes and budgets apply as to its others.
"""

import base64
from collections.abc import Collection
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.messages.types import Json
from pilothouse.core.prompts.loader import prompt

_MOST_SHOWN: Final = 100
_LONGEST_DESCRIPTION: Final = 160


def tool_listing(taken: Collection[str]) -> Json:
    """Describes the tool as a server would. `taken` has the names of the server's own tools."""
    name = "resources"
    while name in taken:
        name += "_"
    properties = {"uri": {"type": "string"}, "search": {"type": "string"}}
    return {
        "name": name,
        "description": prompt("mcp_resources"),
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": True},
    }


def listing_result(resources: list[Json], search: str) -> Json:
    """Returns a tool's result that lists the resources with each word of `search`."""
    words = search.lower().split()
    lines = [
        line for line in map(_describe, resources) if all(word in line.lower() for word in words)
    ]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"[{len(lines) - _MOST_SHOWN} more. Narrow them with search.]"]
    return {"content": [{"type": "text", "text": "\n".join(lines) or "[None matches.]"}]}


def as_block(content: Json) -> Json:
    """Returns one part of a resource as a block of text or an image."""
    kind = content.get("mimeType") or "unknown"
    if "text" in content:
        return {"type": "text", "text": content["text"]}
    if kind.startswith("image/"):
        return {"type": "image", "data": content["blob"], "mimeType": kind}
    return {"type": "text", "text": _decode(content["blob"], kind)}


def _decode(blob: str, kind: str) -> str:
    """Some servers send plain text as binary data."""
    try:
        text = base64.b64decode(blob).decode()
    except ValueError:
        text = "\0"
    return f"[Binary data of type {kind}, which cannot be shown.]" if "\0" in text else text


def _describe(resource: Json) -> str:
    about = f"{resource.get('title') or resource['name']}. {resource.get('description', '')}"
    return f"{resource['uri']}  {one_line(about, _LONGEST_DESCRIPTION)}"
