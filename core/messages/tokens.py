"""Guesses token counts from length, for text that no provider has counted yet."""

import json
from collections.abc import Sequence
from typing import Final

from pilothouse.core.messages.types import Assistant, Message, ToolSpec
from pilothouse.core.protocol.replies import ToolCall

BYTES_PER_TOKEN: Final = 3.5
"""Low for prose and about right for code, so that the guess errs towards too many."""
IMAGE_TOKENS: Final = 1600
_FRAMING_TOKENS: Final = 4
"""What a chat template adds around each piece of text."""


def text_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return int(size / BYTES_PER_TOKEN) + _FRAMING_TOKENS


def message_tokens(message: Message) -> int:
    if not isinstance(message, Assistant):
        return text_tokens(message.text) + IMAGE_TOKENS * len(message.images)
    return sum(
        text_tokens(call_text(part) if isinstance(part, ToolCall) else part.text)
        for part in message.parts
    )


def call_text(call: ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"


def preamble_tokens(system: str, tools: Sequence[ToolSpec]) -> int:
    """Estimates the tokens that every request holds before its messages."""
    tool_texts = (f"{tool.name}{tool.description}{json.dumps(tool.schema)}" for tool in tools)
    return text_tokens(system) + sum(map(text_tokens, tool_texts))


def characters_that_fit(text: str, tokens: int) -> int:
    """Returns how many characters of a text like this one fit in `tokens`."""
    return max(0, len(text) * tokens // text_tokens(text))
