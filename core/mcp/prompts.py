"""A server's prompts as slash commands, under the names that Claude Code gives them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Final

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.mcp.resources import as_block
from pilothouse.core.mcp.server import ManagedServer
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.session.questions import Asker

_WORD: Final = r"""(?:(?P<name>[\w.-]+)=)?(?P<value>"[^"]*"(?!\S)|'[^']*'(?!\S)|\S+)"""


@dataclass(frozen=True)
class ServerPrompt:
    """One prompt of a server."""

    server: ManagedServer
    listing: Json

    @property
    def argument_hint(self) -> str:
        hints = [
            one["name"] if one.get("required") else f"[{one['name']}]"
            for one in self.listing.get("arguments", ())
        ]
        return one_line(" ".join(hints))

    @property
    def description(self) -> str:
        own = self.listing.get("description") or self.listing.get("title")
        return one_line(own or f"A prompt of the MCP server {self.server.name}")

    async def expand(self, typed: str, asker: Asker) -> str:
        """Returns the message that it stands for with these arguments. Raises `UserError`."""
        name = self.listing["name"]
        declared = self.listing.get("arguments", ())
        values = parse_arguments(typed, [one["name"] for one in declared])
        needed = [one["name"] for one in declared if one.get("required")]
        if missing := [one for one in needed if one not in values]:
            usage = f"/{command_name(self.server.name, name)} {self.argument_hint}"
            raise UserError(f"It needs {' and '.join(missing)}. Write: {usage}")
        try:
            messages = await self.server.get_prompt(name, values, asker)
        except ToolError as error:
            raise UserError(str(error)) from None
        text = "\n\n".join(map(_as_text, messages)).strip()
        if not text:
            raise UserError(f"The prompt {name} is empty. Say what you want done instead.")
        # What was typed after a prompt that takes no arguments is still the person's request.
        return text if declared else f"{text}\n\n{typed}".strip()


def command_name(server: str, prompt: str) -> str:
    return re.sub(r"[^a-z0-9_-]", "_", f"{MCP_PREFIX}{server}__{prompt}".lower())


def prompts_by_command(servers: Iterable[ManagedServer]) -> dict[str, ServerPrompt]:
    prompts: dict[str, ServerPrompt] = {}
    for server in servers:
        for listing in server.prompts:
            name = command_name(server.name, listing["name"])
            while name in prompts:
                name += "_"
            prompts[name] = ServerPrompt(server, listing)
    return prompts


def parse_arguments(typed: str, names: list[str]) -> dict[str, str]:
    """Words are taken in order, or by name as in `city=Oslo`. The last takes all that is left."""
    values: dict[str, str] = {}
    positional: list[re.Match[str]] = []
    for word in re.finditer(_WORD, typed):
        if word["name"] in names and word["name"] not in values:
            values[word["name"]] = _unquoted(word["value"])
        else:
            positional.append(word)
    if not (names and positional):
        return values
    open_names = [name for name in names if name not in values]
    if not open_names:
        raise UserError(f"{positional[0][0]} is left over. Put a value with spaces in quotes.")
    for name, word in zip(open_names, positional, strict=False):
        values[name] = _unquoted(word[0])
    if len(positional) > len(open_names):
        values[open_names[-1]] = _joined(positional[len(open_names) - 1 :])
    return values


def _joined(words: list[re.Match[str]]) -> str:
    """Keeps the white space before each, so that pasted code keeps its lines."""
    text = words[0][0]
    for before, word in pairwise(words):
        gap = word.string[before.end() : word.start()]
        text += (gap if gap.isspace() else " ") + word[0]
    return text


def _unquoted(word: str) -> str:
    is_quoted = len(word) > 1 and word[0] == word[-1] and word[0] in "\"'"
    return word[1:-1] if is_quoted else word


def _as_text(message: Json) -> str:
    block = message["content"]
    heading = "[Assistant]\n" if message["role"] == "assistant" else ""
    if block["type"] == "resource":
        heading += f"[{block['resource']['uri']}]\n"
        block = as_block(block["resource"])
    if block["type"] == "resource_link":
        return f"{heading}[A resource: {block['uri']}]"
    return heading + str(block.get("text", f"[The prompt's {block['type']} is left out.]"))
