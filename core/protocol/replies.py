"""What a model's reply is made of, whichever provider sent it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from pilothouse.core.protocol.base import Entry, Frozen

Stop = Literal["end", "length", "refusal", "interrupted"]
Fault = Literal["truncated", "malformed", "repetition"]
"""Why some of a reply had to be left out."""
ProviderFailure = Literal[
    "rate_limit",
    "quota",
    "auth",
    "overloaded",
    "network",
    "timeout",
    "overflow",
    "not_found",
    "bad_request",
    "refusal",
    "empty",
    "unknown_ending",
]
"""Why a request gave no reply."""


class Text(Frozen):
    """The part of a model's reply that is addressed to the person."""

    type: Literal["text"] = "text"
    text: str
    replay: dict[str, Any] = {}


class Thinking(Frozen):
    """The part of a model's reply that holds its reasoning."""

    type: Literal["thinking"] = "thinking"
    text: str
    replay: dict[str, Any] = {}
    """Signatures and the like. They go back unchanged, and only to the model that made them."""


class SentCall(Frozen):
    """A call as the model wrote it, in another agent's names."""

    name: str
    arguments: dict[str, Any] | str


class ToolCall(Frozen):
    """The part of a model's reply that asks for a tool to be run."""

    type: Literal["call"] = "call"
    id: str
    name: str
    arguments: dict[str, Any] | str
    """A string is what the model wrote when that was not a whole JSON object."""
    replay: dict[str, Any] = {}
    sent: SentCall | None = None
    """What the model wrote, if `name` and `arguments` are a translation of it."""

    def as_sent(self) -> "ToolCall":
        return self.model_copy(update={**dict(self.sent), "sent": None}) if self.sent else self


Part = Annotated[Text | Thinking | ToolCall, Field(discriminator="type")]


class Usage(Frozen):
    """Counts of tokens. Input includes cached tokens, and output includes reasoning."""

    input_tokens: int = 0
    """Includes cached tokens."""
    output_tokens: int = 0
    """Includes reasoning tokens."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


class Spent(Entry):
    """An entry that may have cost tokens."""

    usage: Usage = Usage()
    cost_usd: float | None = 0.0


def text_of(parts: tuple[Part, ...]) -> str:
    return "".join(part.text for part in parts if isinstance(part, Text))


def calls_of(parts: tuple[Part, ...]) -> list[ToolCall]:
    return [part for part in parts if isinstance(part, ToolCall)]
