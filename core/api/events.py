"""What a script sees of a session. The engine's own events are free to change behind these."""

from dataclasses import dataclass
from typing import Any, Literal

from pilothouse.core.protocol import connection
from pilothouse.core.protocol.replies import text_of


@dataclass(frozen=True, kw_only=True)
class Text:
    """What the model said in one step."""

    text: str


@dataclass(frozen=True, kw_only=True)
class ToolStarted:
    call_id: str
    name: str
    arguments: dict[str, Any] | str
    """A string if the model's JSON could not be read."""


@dataclass(frozen=True, kw_only=True)
class ToolFinished:
    """Also comes for a call that was refused or skipped."""

    call_id: str
    name: str
    ok: bool
    output: str


@dataclass(frozen=True, kw_only=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error"]


@dataclass(frozen=True, kw_only=True)
class Question:
    """The work waits until it is answered with one of `choices`."""

    id: int
    kind: str
    choices: tuple[str, ...]
    details: dict[str, Any]
    agent: str | None
    """The sub-agent that asks, if it is one."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """The end of a turn. Tokens and cost are the whole session's."""

    status: str
    text: str
    reason: str
    """Why the status is not `done`."""
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


Event = Text | ToolStarted | ToolFinished | Notice | Question | Result


def public(event: connection.Event) -> Event | None:
    match event.type:
        case "assistant_message" if text := text_of(event.parts):
            return Text(text=text)
        case "tool_started":
            return ToolStarted(**event.model_dump(include={"call_id", "name", "arguments"}))
        case "tool_finished":
            return ToolFinished(**event.model_dump(include={"call_id", "name", "ok", "output"}))
        case "notice":
            return Notice(text=event.text, level=event.level)
        case "question_asked":
            asked = event.question
            details = asked.model_dump(mode="json", exclude={"kind", "choices"})
            return Question(
                id=event.id,
                kind=asked.kind,
                choices=asked.choices,
                details=details,
                agent=event.agent,
            )
        case "result":
            return Result(
                **event.model_dump(include={"status", "text", "reason", "cost_usd"}),
                **event.usage.model_dump(include={"input_tokens", "output_tokens"}),
            )
    return None
