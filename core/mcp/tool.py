"""Offers one tool of an MCP server to the model."""

import asyncio
import base64
import hashlib
import json
import re
import tempfile
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Final

from pydantic import ConfigDict

from pilothouse.core.base.errors import ToolError
from pilothouse.core.mcp.server import ManagedServer
from pilothouse.core.messages.types import Json, ToolSpec
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.system.media import save_image
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.workspace.permissions import CallOutsideTool

LONGEST_NAME: Final = 64
_LONGEST_DESCRIPTION: Final = 4000
# Providers reject a request in which one tool's schema has these at its top.
_NOT_AT_THE_TOP: Final = ("$schema", "anyOf", "oneOf", "allOf", "not", "enum")


def plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class AnyArguments(Arguments):
    """Any arguments at all. The server checks them."""

    model_config = ConfigDict(extra="allow")


class McpTool(Tool[AnyArguments]):
    """A server's tool, under a name that every provider takes."""

    arguments = AnyArguments

    def __init__(self, server: ManagedServer, listing: Json, taken: Collection[str]) -> None:
        """`listing` is the server's description of it, and `taken` the names in use."""
        self._server = server
        self._listing = listing
        given_name = f"{MCP_PREFIX}{server.name}__{listing['name']}"
        self._full_name = plain_name(given_name)
        self.name = self._full_name
        if len(self.name) > LONGEST_NAME or self.name in taken:
            suffix = "_" + hashlib.sha256(given_name.encode()).hexdigest()[:8]
            self.name = self.name[: LONGEST_NAME - len(suffix)] + suffix
        self.effect = "none" if listing.get("annotations", {}).get("readOnlyHint") else "change"

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, self._full_name, f"{MCP_PREFIX}{plain_name(self._server.name)}"

    @cached_property
    def spec(self) -> ToolSpec:
        given = self._listing["inputSchema"]
        schema = {key: value for key, value in given.items() if key not in _NOT_AT_THE_TOP}
        schema["type"] = "object"
        schema["properties"] = schema.get("properties") or {}
        description = self._listing.get("description") or self._listing["name"]
        return ToolSpec(self.name, description[:_LONGEST_DESCRIPTION], schema)

    def permission(self, arguments: AnyArguments, context: CallContext) -> CallOutsideTool:
        shown = json.dumps(arguments.model_extra or {}, ensure_ascii=False)
        return CallOutsideTool(self._full_name, self.names, f"{self._full_name} {shown}")

    async def run(self, arguments: AnyArguments, context: CallContext) -> ToolOutput:
        values = arguments.model_extra or {}
        may_write = self.effect == "change"
        async with context.workspace.recording_tool(self.name, values, may_write=may_write):
            result = await self._server.call(self._listing["name"], values, context.questions)
        texts = []
        images: list[str] = []
        for block in result["content"]:
            part = await asyncio.to_thread(_read_block, block, context.journal.folder / "images")
            texts.append(part.output)
            images += part.images
        if not texts and "structuredContent" in result:
            texts.append(json.dumps(result["structuredContent"], ensure_ascii=False))
        output = context.bounded("\n".join(texts)) or "[No output.]"
        return ToolOutput(output, images=tuple(images), ok=not result.get("isError"))


def _read_block(block: Json, images_folder: Path) -> ToolOutput:
    content = block.get("resource", block)
    if "text" in content:
        return ToolOutput(str(content["text"]))
    if block["type"] != "image":
        return ToolOutput(f"[{block['type']}: {content.get('uri') or content.get('mimeType')}]")
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.write(base64.b64decode(block["data"]))
            file.flush()
            copy, dimensions = save_image(Path(file.name), images_folder)
    except (ToolError, ValueError):
        return ToolOutput("[An image that cannot be read.]")
    return ToolOutput(f"[An image of {dimensions} pixels.]", images=(str(copy),))
