"""The parts that a turn works with."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from pilothouse.core.checks.runner import CheckRunner
from pilothouse.core.context.meter import ContextMeter
from pilothouse.core.extensions.instructions import Instructions
from pilothouse.core.extensions.skills import Recipes
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.model_router import ModelRouter
from pilothouse.core.loop.subagents import Subagents
from pilothouse.core.messages.tokens import preamble_tokens
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.commands import Compact
from pilothouse.core.protocol.live import ContextMeasured
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.recall.indexer import RecallIndexer
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.session.state import State
from pilothouse.core.settings.schema import Settings
from pilothouse.core.tools.base import AnyTool, CallContext
from pilothouse.core.tools.toolbox import Toolbox
from pilothouse.core.workspace.guard import CallRef, Guard
from pilothouse.core.workspace.jobs import Jobs
from pilothouse.core.workspace.workspace import Workspace


@dataclass
class Runtime:
    journal: Journal
    questions: Asker
    settings: Settings
    workspace: Workspace
    guard: Guard
    jobs: Jobs
    toolbox: Toolbox
    role: str
    """The start of the system prompt."""
    meter: ContextMeter
    router: ModelRouter
    budget: Budget
    subagents: Subagents
    instructions: Instructions
    recipes: Recipes
    before_turn: Callable[[], Awaitable[None]] | None = None
    may_write: Callable[[], bool] = lambda: True
    """For a child: whether it is a writer, under agents that may all still write."""
    failure: Exception | None = None
    """What last ended a turn as failed."""
    is_left_alone: Callable[[], bool] = lambda: False
    """Whether the run is detached, and so has nothing better to do than wait."""
    use_model: Callable[[str], None] | None = None
    """Changes the session's model by name. Raises `UserError`."""
    mentioned: set[str] = field(default_factory=set)
    """What the person has been told, and need not hear again."""
    approve_plan: bool = False
    """The next first plan is approved in advance."""
    compaction_asked: Compact | None = None
    """Set while a compaction that the person asked for waits for the next step."""

    def __post_init__(self) -> None:
        self.memory = RecallIndexer(self.journal)
        skills = self.recipes.listing if "skill" in self.toolbox.names else ""
        self.system = "\n\n".join(filter(None, [self.role, self.instructions.text, skills]))
        self.use_tools(self.toolbox.tools)

    def use_tools(self, tools: Iterable[AnyTool]) -> None:
        self.toolbox = Toolbox(tools)
        self.meter.preamble = preamble_tokens(self.system, self.toolbox.specs)

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def mode(self) -> Mode:
        return self.state.mode if self.may_write() else "plan"

    @property
    def may_change(self) -> bool:
        return self.mode == "agent" and not self.state.plan_state.draft

    @property
    def model(self) -> Model | None:
        return self.router.main

    def mention_once(self, text: str, level: Literal["info", "warning"] = "info") -> None:
        if text not in self.mentioned:
            self.mentioned.add(text)
            self.journal.notify(text, level)

    @property
    def check_runner(self) -> CheckRunner:
        return CheckRunner(self.journal, self.workspace, self.guard)

    def context_for(self, call: ToolCall) -> CallContext:
        asking = CallRef(call.id, call.name)
        return CallContext(
            asking,
            self.journal,
            self.questions,
            self.workspace,
            self.guard,
            self.jobs,
            self.memory,
        )

    def report_context(self) -> None:
        used = self.meter.used(self.state.history)
        self.journal.publish(ContextMeasured(tokens=used, window=self.meter.window))
