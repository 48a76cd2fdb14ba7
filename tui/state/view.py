"""What the panes need to know of the session, folded from its events."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from pilothouse.core.base.text import one_line
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.base import Entry, Mode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import ModelChanged, Result
from pilothouse.core.protocol.live import ContextMeasured, Ready
from pilothouse.core.protocol.questions import QuestionAsked
from pilothouse.core.protocol.replies import Spent, text_of
from pilothouse.core.session.agents_state import AgentsState, GoalState
from pilothouse.core.session.budget_state import BudgetState
from pilothouse.core.session.spend import Spend
from pilothouse.tui.state.timeline import Timeline

Activity = Literal[
    "waiting", "thinking", "writing", "running", "checking", "retrying", "compacting", "delegating"
]


def now() -> float:
    return time.time()


@dataclass
class SessionView:
    plan_state: PlanState = field(default_factory=PlanState)
    spend: Spend = field(default_factory=Spend)
    budget: BudgetState = field(default_factory=BudgetState)
    agents: AgentsState = field(default_factory=AgentsState)
    goal: GoalState = field(default_factory=GoalState)
    timeline: Timeline = field(default_factory=Timeline)
    clock: Callable[[], float] | None = None
    """Set in a replay."""
    ready: Ready | None = None
    """None while past entries are being read."""
    mode: Mode = "agent"
    context: ContextMeasured | None = None
    turn_began: float | None = None
    result: Result | None = None
    """How the last turn ended. None during a turn."""
    activity: Activity = "waiting"
    question: QuestionAsked | None = None
    queued: list[str] = field(default_factory=list)
    follow_ups: list[str] = field(default_factory=list)
    steps: int = 0
    """Finished in this turn."""
    heard: float = 0.0
    """When the engine last showed progress."""
    retry: tuple[int, float] = (0, 0.0)
    """Its number, and when it is due."""
    title: str = ""
    model: ModelChanged | None = None
    answering: str = ""
    """The model that took the last step, which may be a fallback or a role's."""
    last_reply: str = ""
    prompts: dict[int, str] = field(default_factory=dict)
    """The start of the first message of each turn."""
    turn: int = 0
    drafted: int = 0
    """The version of the last draft."""

    @property
    def has_history(self) -> bool:
        return self.turn_began is not None

    @property
    def working(self) -> bool:
        return self.has_history and self.result is None

    def now(self) -> float:
        return (self.clock or now)()

    def apply(self, event: Event) -> None:
        if isinstance(event, Spent):
            self.spend.add(event)
        if isinstance(event, Entry):
            self.timeline.apply(event, self.spend, first_version=not self.plan_state.active)
            self.plan_state.apply(event)
            self.budget.apply(event)
            self.agents.apply(event)
            self.goal.apply(event)
            self.heard = self.heard if event.type == "presence" else event.at
        elif event.type in ("delta", "output", "step_started", "retrying", "agent_progress"):
            self.heard = self.now()
        match event.type:
            case "ready":
                self.ready = event
            case "approval_changed" if self.ready:
                self.ready = self.ready.model_copy(update={"approval": event.approval})
            case "plan_drafted":
                self.drafted = event.version
            case "assistant_message":
                self.steps, self.last_reply = (
                    self.steps + 1,
                    text_of(event.parts) or self.last_reply,
                )
            case "tool_finished" if self.clock:
                self.activity = "waiting"
            case "renamed":
                self.title = event.title
            case "model_changed":
                self.model, self.answering = event, ""
            case "waiting":
                self.activity = "delegating"
            case "agent_started" if self.activity not in ("thinking", "writing"):
                self.activity = "delegating"
            case "mode_changed":
                self.mode = event.mode
            case "context_measured":
                self.context = event
            case "turn_started":
                self.turn, self.steps = event.id, 0
                self.turn_began, self.result, self.activity = event.at, None, "waiting"
            case "result":
                self.result = event
            case "question_asked":
                self.question = event
            case "question_closed":
                self.question = None
            case "message_queued":
                (self.follow_ups if event.follow_up else self.queued).append(event.text)
            case "user_message":
                self.prompts.setdefault(self.turn, one_line(event.text, 80))
                if event.queued and event.text in self.queued:
                    self.queued.remove(event.text)
                elif self.follow_ups[:1] == [event.text]:
                    del self.follow_ups[0]
            case "messages_returned":
                self.queued.clear()
                self.follow_ups = [text for text in self.follow_ups if text not in event.texts]
            case "step_started":
                self.activity, self.answering = "waiting", event.model
            case "delta":
                self.activity = "thinking" if event.part == "thinking" else "writing"
            case "tool_started":
                self.activity = "running"
            case "check_started":
                self.activity = "checking"
            case "retrying":
                self.activity, self.retry = "retrying", (event.attempt, self.now() + event.seconds)
            case "compacting":
                self.activity = "compacting" if event.active else "waiting"
