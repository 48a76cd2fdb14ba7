"""Offers one tool of an MCP server to the model."""

import asyncio
import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Final

from pilothouse.core.mcp.server import ManagedServer
from pilothouse.core.messages.types import Json, ToolSpec
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.tools.base import CallContext, ToolOutput
from pilothouse.core.tools.served import AnyArguments, ServedTool
from pilothouse.core.workspace.permissions import CallOutsideTool

LONGEST_NAME: Final = 64
_LONGEST_DESCRIPTION: Final = 4000
_LONGEST_INSTRUCTIONS: Final = 2000


def plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _portable_name(given: str, taken: Collection[str]) -> str:
    name = plain_name(given)
    if not name or len(name) > LONGEST_NAME or name in taken:
        suffix = "_" + hashlib.sha256(given.encode()).hexdigest()[:8]
        return name[: LONGEST_NAME - len(suffix)] + suffix
    return name


class McpTool(ServedTool):
    """A server's tool, under a name and with a schema that every provider takes."""

    def __init__(self, server: ManagedServer, listing: Json, taken: Collection[str]) -> None:
        """`listing` is the server's description of it, and `taken` the names in use."""
        self._server = server
        self._listing = listing
        given_name = f"{MCP_PREFIX}{server.name}__{listing['name']}"
        self.full_name = plain_name(given_name)
        self.name = _portable_name(given_name, taken)
        self.effect = "none" if listing.get("annotations", {}).get("readOnlyHint") else "change"
        self.server_name = plain_name(server.name)
        self.is_pinned = server.is_pinned(listing["name"])
        summary = listing.get("description") or listing.get("title") or listing["name"]
        self.summary = summary[:_LONGEST_DESCRIPTION]
        self.instructions = server.instructions[:_LONGEST_INSTRUCTIONS]
        self._is_first = listing is server.tools[0]

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, self.full_name, f"{MCP_PREFIX}{self.server_name}"

    @cached_property
    def spec(self) -> ToolSpec:
        description = self.summary
        if self._is_first and self.instructions:
            description += f"\n\nAbout this server's tools: {self.instructions}"
        schema = dict(self._schema)
        aliases = self._aliases
        schema["properties"] = {
            aliases.get(name, name): field for name, field in schema["properties"].items()
        }
        if "required" in schema:
            schema["required"] = [aliases.get(name, name) for name in schema["required"]]
        return ToolSpec(self.name, description, schema)

    @cached_property
    def _schema(self) -> Json:
        from pilothouse.core.mcp.schemas import portable_schema  # Late, for a quick start.

        return portable_schema(self._listing["inputSchema"])

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """For arguments such as `$filter` and `ids[]`, whose names Anthropic refuses."""
        names = self._schema["properties"]
        aliases: dict[str, str] = {}
        for name in names:
            if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
                aliases[name] = _portable_name(name, [*names, *aliases.values()])
        return aliases

    def translate(self, arguments: Json) -> Json:
        from pilothouse.core.mcp.arguments import coerced  # Late, for a quick start.

        names = {alias: name for name, alias in self._aliases.items()}
        renamed = {names.get(name, name): value for name, value in arguments.items()}
        return dict(coerced(renamed, self._schema))

    def seems_to_take(self, arguments: Json) -> bool:
        schema = self._schema
        return set(schema.get("required", ())) <= set(arguments) <= set(schema["properties"])

    def permission(self, arguments: AnyArguments, context: CallContext) -> CallOutsideTool:
        shown = json.dumps(arguments.model_extra or {}, ensure_ascii=False)
        return CallOutsideTool(self.full_name, self.names, f"{self.full_name} {shown}")

    async def run(self, arguments: AnyArguments, context: CallContext) -> ToolOutput:
        from pilothouse.core.mcp.results import ToolResultReader  # Late, for a quick start.

        values = arguments.model_extra or {}
        may_write = self.effect == "change"
        async with context.workspace.recording_tool(self.name, values, may_write=may_write):
            result = await self._server.call(self._listing["name"], values, context.questions)
        reader = ToolResultReader(context.journal.folder / "images", context.shell.outputs)
        output = await asyncio.to_thread(reader.read, result)
        await self._server.wait_for_lists()  # The call may have added tools for the next step.
        return replace(output, output=context.bounded(output.output) or "[No output.]")
