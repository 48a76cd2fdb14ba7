"""What a script sees of a session. The engine's own events are free to change behind these."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pilothouse.core.protocol import connection
from pilothouse.core.protocol.proof import Proof as LoggedProof
from pilothouse.core.protocol.replies import text_of


@dataclass(frozen=True, kw_only=True)
class Text:
    """What the model said in one step."""

    text: str


@dataclass(frozen=True, kw_only=True)
class ToolStarted:
    """The model has called a tool."""

    call_id: str
    name: str
    arguments: dict[str, Any] | str
    """A string if the model's JSON could not be read."""


@dataclass(frozen=True, kw_only=True)
class ToolFinished:
    """The outcome of a call. It also comes for one that was refused or skipped."""

    call_id: str
    name: str
    ok: bool
    output: str


@dataclass(frozen=True, kw_only=True)
class Notice:
    """A message from Pilothouse itself, for the person."""

    text: str
    level: Literal["info", "warning", "error"]


@dataclass(frozen=True, kw_only=True)
class Question:
    """A question for the person. The work waits until it is answered with one of `choices`."""

    id: int
    kind: str
    choices: tuple[str, ...]
    details: dict[str, Any]
    agent: str | None
    """The sub-agent that asks, if it is one."""


@dataclass(frozen=True, kw_only=True)
class Caution:
    """Something to know before you trust a verdict."""

    kind: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Proof:
    """The verdict on a turn's changes. It comes from runs that the engine made."""

    verdict: str
    """`proved`, `checked`, `unchecked` or `failing`."""
    summary: str
    """One line, such as `3 files +7 −2 · proved by test_discount · 214 passed`."""
    proved_by: tuple[str, ...]
    """The tests that fail without the change, and pass with it."""
    failing: tuple[str, ...]
    cautions: tuple[Caution, ...]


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
    # Programs that were written before this field build and compare results without it.
    proof: Proof | None = field(default=None, compare=False)
    """None if no file changed and no check ran."""


Event = Text | ToolStarted | ToolFinished | Notice | Question | Result


def to_public_event(event: connection.Event) -> Event | None:
    """Returns what a script sees of one of the engine's events, which for most is nothing."""
    match event.type:
        case "assistant_message":
            text = text_of(event.parts)
            return Text(text=text) if text else None
        case "tool_started":
            # A dump is a copy, so a script cannot change the arguments that the engine holds.
            return ToolStarted(**event.model_dump(include={"call_id", "name", "arguments"}))
        case "tool_finished":
            return ToolFinished(
                call_id=event.call_id, name=event.name, ok=event.ok, output=event.output
            )
        case "notice":
            return Notice(text=event.text, level=event.level)
        case "question_asked":
            return Question(
                id=event.id,
                kind=event.question.kind,
                choices=event.question.choices,
                details=event.question.model_dump(mode="json", exclude={"kind", "choices"}),
                agent=event.agent,
            )
        case "result":
            return Result(
                status=event.status,
                text=event.text,
                reason=event.reason,
                input_tokens=event.usage.input_tokens,
                output_tokens=event.usage.output_tokens,
                cost_usd=event.cost_usd,
                proof=_to_public_proof(event.proof) if event.proof else None,
            )
        case _:
            return None


def _to_public_proof(logged: LoggedProof) -> Proof:
    return Proof(
        verdict=logged.verdict,
        summary=logged.summary,
        proved_by=logged.proved_by,
        failing=logged.failing,
        cautions=tuple(Caution(kind=one.kind, text=one.text) for one in logged.cautions),
    )
