"""What every tool has, and what it is given for one call.

A call goes through these in order, and the loop drives each:

1. Its arguments are checked against the tool's `arguments`.
2. Its `effect_of` must pass the gates of the mode and the plan, and it may save no mark of ours.
3. The guard is asked for the tool's `permission`.
4. `run` does the work. A tool that changes a file returns a `ProposedChange` and writes nothing.
5. The guard is asked about that change, with its diff, and then it is saved.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

from pilothouse.core.messages.types import ToolSpec
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.entries import FileChange, Sighting
from pilothouse.core.protocol.proof import TestCounts
from pilothouse.core.protocol.tool_traits import ToolTraits, traits_of
from pilothouse.core.recall.indexer import RecallIndexer
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.system.files import Files
from pilothouse.core.system.shell import Shell
from pilothouse.core.tools.schemas import schema_for_model
from pilothouse.core.workspace.guard import CallRef, Guard
from pilothouse.core.workspace.jobs import Jobs
from pilothouse.core.workspace.permissions import Grant, Permission
from pilothouse.core.workspace.workspace import Workspace

Effect = Literal["none", "session", "progress", "change"]
"""What a call can affect: nothing; no file of the workspace; the plan's tasks; anything at all."""


class Arguments(BaseModel):
    """A tool's arguments. The model sees the fields' descriptions, but no class's docstring."""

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
    """The result of a call."""

    output: str
    change: FileChange | None = None
    more_changes: tuple[FileChange, ...] = field(default=(), kw_only=True)
    images: tuple[str, ...] = ()
    seen: dict[str, str] = field(default_factory=dict)
    """The digest of each file that the call showed, in whole or in part, or changed."""
    sightings: dict[str, Sighting] = field(default_factory=dict)
    """How much of each of those files the model now knows."""
    ok: bool = True
    exit_code: int | None = None
    tests: TestCounts | None = field(default=None, kw_only=True)
    job: str | None = None
    """The job as which a command goes on, if it was moved to the background."""
    loaded: tuple[str, ...] = field(default=(), kw_only=True)
    """The MCP tools to describe from the next step on."""


class ProposedChange(NamedTuple):
    """A change to the granted files, worked out but not yet made."""

    diffs: dict[Path, str]
    save: Callable[[], ToolOutput]


class CallPart(NamedTuple):
    """A call, or what it does to one of several files, put as a call of a simpler tool."""

    tool: "AnyTool"
    arguments: Arguments
    removes_file: bool = False


@dataclass
class CallContext:
    """What a tool can reach during one call."""

    call: CallRef
    journal: Journal
    session_journal: Journal
    """The main agent's, which is `journal` unless a sub-agent makes the call."""
    questions: Asker
    workspace: Workspace
    """Its shell cuts output to this call's share of the context."""
    guard: Guard
    jobs: Jobs
    recall: RecallIndexer
    search_with_provider: Callable[[str], Awaitable[str]]
    """Has the provider of the agent's model search the web, at the cost of the agent's budget."""
    skill_variables: Callable[[], dict[str, str]]
    """Gives what each `${NAME}` in a skill stands for."""
    grant: Grant = field(default_factory=Grant)
    """Set by the loop before `run`."""
    output_so_far: Callable[[], str] = str
    """A tool may set this. It gives what the model is told if the call is interrupted."""

    @property
    def files(self) -> Files:
        return self.workspace.files

    @property
    def shell(self) -> Shell:
        return self.workspace.shell

    @property
    def output_limit(self) -> int:
        """In bytes."""
        return self.shell.output_limit

    @property
    def granted_path(self) -> Path:
        assert self.grant.path is not None
        return self.grant.path

    def bounded(self, text: str) -> str:
        """Cuts a text to the limit. The whole of it is saved in a file that the result names."""
        return self.shell.capture_text(text).text()


class Tool(ABC, Generic[A]):
    """Something that the model can call.

    A built-in one is described to the model by `prompts/tools/NAME.md`, and to the rest of the
    program by its row in `protocol/tool_traits.py`.
    """

    name: str
    effect: Effect
    """The most that any call of it can affect."""
    arguments: type[A]

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description(), schema_for_model(self.arguments))

    @property
    def traits(self) -> ToolTraits:
        return traits_of(self.name)

    @property
    def names(self) -> tuple[str, ...]:
        """All that a rule or a hook may call it."""
        return (self.name,)

    def description(self) -> str:
        return prompt(f"tools/{self.name}")

    def is_offered_to(self, model_name: str) -> bool:
        """A tool that a model is not told of still works if the model calls it."""
        return True

    def parts_of(self, arguments: A) -> list[CallPart]:
        """Returns what hooks and the check for marks see of a call. May raise `ToolError`."""
        return [CallPart(self, arguments)]

    def effect_of(self, arguments: A) -> Effect:
        return self.effect

    def path_touched(self, arguments: A) -> str | None:
        """Returns the file or folder that the call names, for hooks and nested instructions."""
        path = arguments.model_dump(mode="json", exclude_unset=True).get("path")
        return path if isinstance(path, str) else None

    async def can_run_read_only(self, arguments: A, context: CallContext) -> bool:
        """Whether the call can be confined so that it cannot change the workspace."""
        return False

    async def close(self) -> None:
        """Ends whatever it has running in the background."""

    @abstractmethod
    def permission(self, arguments: A, context: CallContext) -> Permission | None:
        """Returns what the guard must allow before the call runs. May raise `ToolError`."""

    @abstractmethod
    async def run(self, arguments: A, context: CallContext) -> ToolOutput | ProposedChange:
        """Raises `ToolError` on failure."""


class SessionTool(Tool[A]):
    """A tool that acts only on the session, and so needs no permission."""

    def permission(self, arguments: A, context: CallContext) -> None:
        return None


AnyTool = Tool[Any]
