"""What every tool has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from pilothouse.core.errors import ToolRefusal
from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.questions import ToolQuestion
from pilothouse.core.safety.permissions import Action, CommandRun, reason_to_ask
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.workspace.files import Files
from pilothouse.core.workspace.shell import Shell
from pilothouse.core.workspace.workspace import Workspace

Effect = Literal["none", "session", "progress", "change"]
"""What a call can affect: nothing; the mode or the draft; the plan's tasks; anything at all."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Done:
    output: str
    change: FileChange | None = None


@dataclass
class CallContext:
    """What a tool can reach during one call."""

    call_id: str
    name: str
    journal: Journal
    questions: Questions
    workspace: Workspace
    approval: Approval
    output_so_far: Callable[[], str] = str
    """What the model is told if the call is interrupted."""

    @property
    def files(self) -> Files:
        return self.workspace.files

    @property
    def shell(self) -> Shell:
        return self.workspace.shell

    async def permit(self, action: Action, diff: str = "") -> None:
        """Returns if the action may go ahead, after asking the person where that is needed."""
        if (reason := reason_to_ask(action, self.approval, self.files.root)) is None:
            return
        subject = (
            action.command if isinstance(action, CommandRun) else self.files.shown(action.path)
        )
        question = ToolQuestion(name=self.name, subject=subject, reason=reason, diff=diff)
        answer = await self.questions.ask(question)
        if answer is None:
            raise ToolRefusal(
                f"Not run: this needs the person's approval, and nobody is there to ask. {reason} "
                "Go on without it, and say what was left undone."
            )
        if answer.choice == "refuse":
            raise ToolRefusal(refused_by_person("this call", answer.text))


def refused_by_person(what: str, reason: str) -> str:
    return f"Not run: the person refused {what}." + (f" They said: {reason}" if reason else "")


class Tool(ABC, Generic[A]):
    """Its description for the model is `context/prompts/tools/NAME.md`."""

    name: ClassVar[str]
    effect: ClassVar[Effect]
    arguments: type[A]

    @abstractmethod
    async def run(self, arguments: A, context: CallContext) -> Done:
        """Raises `ToolError` on failure."""


AnyTool = Tool[Any]
