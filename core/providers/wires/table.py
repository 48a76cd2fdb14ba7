"""The class of each wire format, by the name that a preset gives it."""

from typing import Final

from pilothouse.core.providers.wires.anthropic import AnthropicWire
from pilothouse.core.providers.wires.base import Wire
from pilothouse.core.providers.wires.chat import ChatWire
from pilothouse.core.providers.wires.gemini import GeminiWire
from pilothouse.core.providers.wires.responses import ResponsesWire

WIRES: Final[dict[str, type[Wire]]] = {
    "chat": ChatWire,
    "responses": ResponsesWire,
    "anthropic": AnthropicWire,
    "gemini": GeminiWire,
}
