import asyncio
import base64
import hashlib
import json
import re
import tempfile
from collections.abc import Collection
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Final

from pydantic import ConfigDict

from pilothouse.core.base.errors import ToolError
from pilothouse.core.mcp.server import ManagedServer
from pilothouse.core.messages.types import Json, ToolSpec
from pilothouse.core.system.media import keep_image
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput

LONGEST_NAME: Final = 64
# Providers reject a request in which one tool's schema has these at its top.
_NOT_AT_THE_TOP: Final = ("$schema", "anyOf", "oneOf", "allOf", "not", "enum")


def plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class AnyArguments(Arguments):
    """The server checks them."""

    model_config = ConfigDict(extra="allow")


class McpTool(Tool[AnyArguments]):
    arguments = AnyArguments

    def __init__(self, server: ManagedServer, listed: Json, taken: Collection[str]) -> None:
        self._server, self._listed = server, listed
        self.name = self._full_name = plain_name(given := f"mcp__{server.name}__{listed['name']}")
        if len(self.name) > LONGEST_NAME or self.name in taken:
            digest = hashlib.sha256(given.encode()).hexdigest()[:8]
            self.name = f"{self.name[: LONGEST_NAME - 9]}_{digest}"
        self.effect = "none" if listed.get("annotations", {}).get("readOnlyHint") else "change"

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, self._full_name, f"mcp__{plain_name(self._server.name)}"

    @cached_property
    def spec(self) -> ToolSpec:
        schema = {k: v for k, v in self._listed["inputSchema"].items() if k not in _NOT_AT_THE_TOP}
        shape = {"type": "object", "properties": schema.get("properties") or {}}
        described = self._listed.get("description") or self._listed["name"]
        return ToolSpec(self.name, described[:4000], schema | shape)

    async def run(self, arguments: AnyArguments, context: CallContext) -> ToolOutput:
        given = arguments.model_extra or {}
        verdict = context.guard.policy.on_outside_tool(self._full_name, self.names)
        subject = f"{self._full_name} {json.dumps(given, ensure_ascii=False)}"
        await context.guard.enforce(context.asking, subject, verdict)
        recorder = context.workspace.recorder
        async with recorder.command(self.name) if self.effect == "change" else nullcontext():
            result = await self._server.call(self._listed["name"], given)
        images: list[str] = []
        folder = context.journal.folder / "images"
        texts = [await asyncio.to_thread(_text, one, folder, images) for one in result["content"]]
        if not texts and "structuredContent" in result:
            texts = [json.dumps(result["structuredContent"], ensure_ascii=False)]
        output = context.bounded("\n".join(texts)) or "[No output.]"
        return ToolOutput(output, images=tuple(images), ok=not result.get("isError"))


def _text(block: Json, folder: Path, images: list[str]) -> str:
    inner = block.get("resource", block)
    if "text" in inner:
        return str(inner["text"])
    if block["type"] != "image":
        return f"[{block['type']}: {inner.get('uri') or inner.get('mimeType')}]"
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.write(base64.b64decode(block["data"]))
            file.flush()
            copy, size = keep_image(Path(file.name), folder)
    except (ToolError, ValueError):
        return "[An image that cannot be read.]"
    images.append(str(copy))
    return f"[An image of {size} pixels.]"
