"""What the toolbox needs to know of a tool that an MCP server provides."""

import json
from abc import abstractmethod
from functools import cached_property
from typing import Final

from pydantic import ConfigDict

from pilothouse.core.messages.types import Json
from pilothouse.core.tools.base import Arguments, Tool

_FRAMING_BYTES: Final = 90
"""What a wire format adds around each tool."""


class AnyArguments(Arguments):
    """Any arguments at all. The server checks them."""

    model_config = ConfigDict(extra="allow")


class ServedTool(Tool[AnyArguments]):
    """A server's tool. There may be thousands, so it may be described only on demand."""

    arguments = AnyArguments
    server_name: str
    """As it is written in the tool's name."""
    is_pinned: bool
    """The settings want it described however many tools there are."""
    summary: str
    """The server's description of it alone."""
    instructions: str
    """What the server says of all its tools."""

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(self.names[-1] + "__")

    @cached_property
    def size(self) -> int:
        """The bytes that it adds to a request."""
        spec = self.spec
        parts = [spec.name, spec.description, spec.schema]
        text = json.dumps(parts, ensure_ascii=False, separators=(",", ":"))
        return len(text.encode()) + _FRAMING_BYTES

    @abstractmethod
    def translate(self, arguments: Json) -> Json:
        """Returns a model's arguments with the names and the types that the server wants."""

    @abstractmethod
    def seems_to_take(self, arguments: Json) -> bool:
        """Whether translated arguments have every required name, and no unknown one."""
