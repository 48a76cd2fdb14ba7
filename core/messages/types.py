"""What the engine asks of a model, in terms that no provider owns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pilothouse.core.protocol.replies import Fault, Part, Stop, ToolCall, Usage, calls_of, text_of

Json = dict[str, Any]
DeltaKind = Literal["text", "thinking", "call", "arguments", "end"]
OnDelta = Callable[[DeltaKind, str], None]
"""Gets each piece of a reply as it streams. For a call, the text is the tool's name or empty.
The pieces of its arguments follow it. `end` has no text, and says that no more pieces will come."""


# Messages compare by identity, so that a wire format can cache each one's encoding.
@dataclass(frozen=True, eq=False)
class User:
    """A message in the user's role, which the engine's own notes have too."""

    text: str
    images: tuple[str, ...] = ()
    """The paths of image files."""


@dataclass(frozen=True, eq=False)
class Assistant:
    """An earlier reply, as it goes back to a model in the history."""

    parts: tuple[Part, ...]
    model: str = ""
    """Which model wrote it. Only that one gets its signatures back."""

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def calls(self) -> list[ToolCall]:
        return calls_of(self.parts)

    @property
    def is_empty(self) -> bool:
        """Whether it has neither text nor calls. Thinking does not count."""
        return not self.text.strip() and not self.calls


@dataclass(frozen=True, eq=False)
class ToolResult:
    """The answer to one call."""

    call_id: str
    name: str
    text: str
    ok: bool = True
    images: tuple[str, ...] = ()


Message = User | Assistant | ToolResult


@dataclass(frozen=True)
class ToolSpec:
    """A tool as it is described to a model, with the JSON Schema of its arguments."""

    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Request:
    """Everything that a model is sent for one step."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    reply_room: int = 4096
    """Tokens that the window has left for the reply."""
    thinks_briefly: bool = False
    """For a chore such as a summary, whose room and time the session's level could use up."""


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request, once it has stopped streaming."""

    parts: tuple[Part, ...]
    stop: Stop = "end"
    usage: Usage | None = None
    fault: Fault | None = None
    refusal: str = ""
    """The provider's reason, if `stop` is "refusal"."""


@dataclass(frozen=True)
class LoadedWindow:
    """The context window that a local server has loaded a model with."""

    tokens: int
    server: str
    """The program's name."""
    cure: str
    """How the user gets a larger one from this program."""
    configured: int | None = None
    """What the settings say of the window."""


class Model(Protocol):
    """What the engine needs of a language model, whoever serves it."""

    @property
    def name(self) -> str:
        """The full name, as `provider/model`."""

    @property
    def is_local(self) -> bool: ...

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        """Makes one attempt. Raises `ProviderError`."""

    async def context_window(self) -> int | None:
        """Returns the window in tokens, or None when it is unknown."""

    async def loaded_window(self) -> LoadedWindow | None:
        """Asks a local server, which loads the model if need be. None if no server tells."""

    def cost(self, usage: Usage) -> float | None:
        """Returns the cost in US dollars, or None when the price is unknown."""
