"""What every tool has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from pilothouse.core.messages.types import ToolSpec
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.recall.indexer import RecallIndexer
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.system.files import Files
from pilothouse.core.system.shell import Shell
from pilothouse.core.tools.schemas import plain_schema
from pilothouse.core.workspace.guard import CallRef, Guard
from pilothouse.core.workspace.jobs import Jobs
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.loop.runtime import Runtime

Effect = Literal["none", "session", "progress", "change"]
"""What a call can affect: nothing; no file of the workspace; the plan's tasks; anything at all."""


class Arguments(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        regex_engine="python-re",  # The default engine spends 11 MB on a pattern like \w{1,60}.
    )


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class ToolOutput:
    output: str
    change: FileChange | None = None
    images: tuple[str, ...] = ()
    seen: dict[str, str] = field(default_factory=dict)
    ok: bool = True


@dataclass
class CallContext:
    """What a tool can reach during one call."""

    asking: CallRef
    journal: Journal
    questions: Asker
    workspace: Workspace
    guard: Guard
    jobs: Jobs
    memory: RecallIndexer
    runtime: "Runtime"
    """For the tool that starts children."""
    read_only: bool = False
    """It passed the gates only because it can change nothing, whatever the mode becomes."""
    output_so_far: Callable[[], str] = str
    """What the model is told if the call is interrupted."""

    def bounded(self, text: str) -> str:
        return self.shell.captured(text).text()

    @property
    def files(self) -> Files:
        return self.workspace.files

    @property
    def shell(self) -> Shell:
        return self.workspace.shell


class Tool(ABC, Generic[A]):
    """Its description for the model is `prompts/tools/NAME.md`."""

    name: str
    effect: Effect
    arguments: type[A]

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema()
        return ToolSpec(
            self.name, self.description(), plain_schema(schema, schema.get("$defs", {}))
        )

    @property
    def names(self) -> tuple[str, ...]:
        """All that a rule or a hook may call it."""
        return (self.name,)

    def description(self) -> str:
        return prompt(f"tools/{self.name}")

    def effect_of(self, arguments: A) -> Effect:
        return self.effect

    async def is_contained(self, arguments: A, context: CallContext) -> bool:
        """Whether, in a read-only mode, it can run with no way to change the workspace."""
        return False

    async def close(self) -> None:
        """Ends whatever it has running in the background."""

    @abstractmethod
    async def run(self, arguments: A, context: CallContext) -> ToolOutput:
        """Raises `ToolError` on failure."""


AnyTool = Tool[Any]
