"""The parts that a turn works with."""

from collections.abc import Callable
from dataclasses import dataclass

from pilothouse.core.context.meter import Meter
from pilothouse.core.plans.checks import Checker
from pilothouse.core.protocol.live import ContextMeasured
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.providers.model import Model
from pilothouse.core.safety.guard import Asking, Guard
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.session.state import State
from pilothouse.core.settings.schema import Settings
from pilothouse.core.tools.base import CallContext
from pilothouse.core.tools.toolbox import Toolbox
from pilothouse.core.workspace.jobs import Jobs
from pilothouse.core.workspace.workspace import Workspace


@dataclass
class Runtime:
    journal: Journal
    questions: Questions
    settings: Settings
    workspace: Workspace
    guard: Guard
    jobs: Jobs
    toolbox: Toolbox
    system: str
    meter: Meter
    model: Model | None = None
    use_model: Callable[[str], None] | None = None
    """Changes `model` by name. Raises `UserError`."""
    measured_model: Model | None = None
    """The model whose window the meter holds."""
    window_assumed: bool = False
    """Nobody told the window, and the person has not heard that yet."""
    approve_plan: bool = False
    """The next first plan is approved in advance."""
    compaction_focus: str | None = None
    """Set while a compaction that the person asked for waits for the next step."""

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def checker(self) -> Checker:
        return Checker(self.journal, self.workspace, self.guard)

    def context_for(self, call: ToolCall) -> CallContext:
        asking = Asking(call.id, call.name)
        return CallContext(
            asking, self.journal, self.questions, self.workspace, self.guard, self.jobs
        )

    def report_context(self) -> None:
        used = self.meter.used(self.state.history)
        self.journal.publish(ContextMeasured(tokens=used, window=self.meter.window))
