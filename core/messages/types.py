"""What the engine asks of a model, in terms that no provider owns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pilothouse.core.protocol.replies import Fault, Part, Stop, ToolCall, Usage, calls_of, text_of

Json = dict[str, Any]
OnDelta = Callable[[Literal["text", "thinking", "call"], str], None]


# Messages compare by identity, so that a wire format can cache each one's encoding.
@dataclass(frozen=True, eq=False)
class User:
    text: str
    images: tuple[str, ...] = ()
    """Paths."""


@dataclass(frozen=True, eq=False)
class Assistant:
    parts: tuple[Part, ...]
    model: str = ""

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def calls(self) -> list[ToolCall]:
        return calls_of(self.parts)


@dataclass(frozen=True, eq=False)
class ToolResult:
    call_id: str
    name: str
    text: str
    ok: bool = True
    images: tuple[str, ...] = ()


Message = User | Assistant | ToolResult


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    reply_room: int = 4096
    """Tokens that the window has left for the reply."""


@dataclass(frozen=True)
class Reply:
    parts: tuple[Part, ...]
    stop: Stop = "end"
    usage: Usage | None = None
    fault: Fault | None = None


class Model(Protocol):
    @property
    def name(self) -> str:
        """`provider/model`."""

    @property
    def is_local(self) -> bool: ...

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        """Makes one attempt. Raises `ProviderError`."""

    async def context_window(self) -> int | None: ...

    def cost(self, usage: Usage) -> float | None:
        """In US dollars; None when the price is unknown."""
