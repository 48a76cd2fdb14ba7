"""What the engine asks a person. A question's id is that of the event which carries it."""

from typing import Annotated, Literal

from pydantic import Field

from pilothouse.core.protocol.base import Entry, Frozen, Mode
from pilothouse.core.protocol.plans import Plan


class ToolQuestion(Frozen):
    kind: Literal["tool"] = "tool"
    choices: tuple[str, ...] = ("once", "refuse")
    name: str
    subject: str
    """The command, or the path."""
    reason: str
    diff: str = ""


class ModeQuestion(Frozen):
    kind: Literal["mode"] = "mode"
    choices: tuple[str, ...] = ("switch", "refuse")
    current: Mode
    wanted: Mode
    reason: str
    calls: tuple[str, ...] = ()
    """The calls that wait for the switch, one line each."""


class PlanQuestion(Frozen):
    kind: Literal["plan"] = "plan"
    choices: tuple[str, ...] = ("approve", "send_back", "discard")
    version: int
    plan: Plan


Question = ToolQuestion | ModeQuestion | PlanQuestion


class Answer(Frozen):
    type: Literal["answer"] = "answer"
    question: int
    choice: str
    text: str = ""
    """A reason or a comment, which reaches the model."""


class QuestionAsked(Entry):
    type: Literal["question_asked"] = "question_asked"
    question: Annotated[Question, Field(discriminator="kind")]


class QuestionClosed(Entry):
    type: Literal["question_closed"] = "question_closed"
    question: int
    answer: Answer | None
    """None when the turn ended first."""
