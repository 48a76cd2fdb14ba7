"""Mends a server's answers before the SDK checks them.

The SDK refuses a whole answer for one flaw, so one tool whose schema has no `type` would cost all
the tools of its server, and one odd block would cost the result of a call that has had its effect.
"""

import json
import logging
from typing import Any, Final

from mcp.client import MCPMessage, SendNext

from pilothouse.core.messages.types import Json

_TEXT_FIELDS_BY_BLOCK_TYPE: Final = {
    "text": ("text",),
    "image": ("data", "mimeType"),
    "audio": ("data", "mimeType"),
    "resource_link": ("uri", "name"),
}

_logger = logging.getLogger(__name__)


async def repair_answers(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """Middleware for the SDK's client."""
    answer = await call_next(message)
    if message.method == "tools/list" and isinstance(answer.get("tools"), list):
        return answer | {"tools": _repaired_listings(answer["tools"])}
    if message.method == "tools/call" and answer.get("resultType", "complete") == "complete":
        return _repaired_result(answer)
    return answer


def _repaired_listings(listings: list[Any]) -> list[Json]:
    """Keeps only the fields that we use, so that a flaw in another costs nothing."""
    repaired = []
    for listing in listings:
        if not (isinstance(listing, dict) and isinstance(listing.get("name"), str)):
            _logger.warning("An MCP server lists a tool with no name: %.200r", listing)
            continue
        tool = {
            "name": listing["name"],
            "inputSchema": _repaired_schema(listing.get("inputSchema")),
        }
        tool |= _texts_in(listing, "title", "description")
        hints = listing.get("annotations")
        if isinstance(hints, dict) and hints.get("readOnlyHint") is True:
            tool["annotations"] = {"readOnlyHint": True}
        repaired.append(tool)
    return repaired


def _repaired_schema(given: Any) -> Json:
    schema = dict(given) if isinstance(given, dict) else {}
    schema["type"] = "object"
    schema.pop("$schema", None)
    properties = schema.pop("properties", None)
    if isinstance(properties, dict):
        schema["properties"] = {
            name: field if isinstance(field, dict) else {"type": field}
            for name, field in properties.items()
            if field is not False
        }
    required = schema.pop("required", None)
    if isinstance(required, list):
        schema["required"] = [name for name in required if isinstance(name, str)]
    return schema


def _repaired_result(result: Json) -> Json:
    content = result.get("content") or []
    blocks = [_repaired_block(one) for one in (content if isinstance(content, list) else [content])]
    repaired = result | {"content": blocks, "isError": bool(result.get("isError"))}
    data = repaired.pop("structuredContent", None)
    if data is not None:
        # Before 2026-07-28 it must be an object.
        repaired["structuredContent"] = data if isinstance(data, dict) else {"result": data}
    return repaired


def _repaired_block(block: Any) -> Json:
    """A block that is none of the protocol's becomes text."""
    if not isinstance(block, dict):
        return _as_text_block(block)
    kind = str(block.get("type"))
    resource = block.get("resource")
    if kind == "resource" and isinstance(resource, dict):
        resource = {"uri": ""} | _texts_in(resource, "uri", "mimeType", "text", "blob")
        if "text" in resource or "blob" in resource:
            return {"type": kind, "resource": resource}
    needed = _TEXT_FIELDS_BY_BLOCK_TYPE.get(kind, ())
    defaults = {"mimeType": "", "name": ""}
    fields = defaults | _texts_in(block, *needed, "mimeType", "description")
    if needed and all(name in fields for name in needed):
        return fields | {"type": kind}
    return _as_text_block(block)


def _as_text_block(value: Any) -> Json:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return {"type": "text", "text": text}


def _texts_in(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if isinstance(fields.get(name), str)}
