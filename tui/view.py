"""What the panes need to know of the session, folded from its events."""

from dataclasses import dataclass, field
from typing import Literal

from pilothouse.core.plans.board import Board
from pilothouse.core.protocol.base import Entry, Mode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Result
from pilothouse.core.protocol.live import ContextMeasured, Ready
from pilothouse.core.protocol.questions import QuestionAsked
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.session.spend import Spend
from pilothouse.core.text import one_line

Activity = Literal[
    "waiting", "thinking", "writing", "running", "checking", "retrying", "compacting", "reviewing"
]


@dataclass
class SessionView:
    board: Board = field(default_factory=Board)
    spend: Spend = field(default_factory=Spend)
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
    prompts: dict[int, str] = field(default_factory=dict)
    """The start of the first message of each turn."""
    turn: int = 0
    drafted: int = 0
    """The version of the last draft."""
    changed_files: dict[str, None] = field(default_factory=dict)

    @property
    def has_history(self) -> bool:
        return self.turn_began is not None

    @property
    def working(self) -> bool:
        return self.has_history and self.result is None

    def apply(self, event: Event) -> None:
        if isinstance(event, Entry):
            self.board.apply(event)
        if isinstance(event, Spent):
            self.spend.add(event)
        match event.type:
            case "ready":
                self.ready = event
            case "approval_changed" if self.ready:
                self.ready = self.ready.model_copy(update={"approval": event.approval})
            case "plan_drafted":
                self.drafted = event.version
            case "tool_finished" if event.change:
                self.changed_files[event.change.path] = None
            case "agent_started":
                self.activity = "reviewing"
            case "mode_changed":
                self.mode = event.mode
            case "context_measured":
                self.context = event
            case "turn_started":
                self.turn = event.id
                self.turn_began, self.result, self.activity = event.at, None, "waiting"
            case "result":
                self.result = event
            case "question_asked":
                self.question = event
            case "question_closed":
                self.question = None
            case "message_queued":
                self.queued.append(event.text)
            case "user_message":
                self.prompts.setdefault(self.turn, one_line(event.text, 80))
                if event.queued and event.text in self.queued:
                    self.queued.remove(event.text)
            case "messages_returned":
                self.queued.clear()
            case "step_started":
                self.activity = "waiting"
            case "delta":
                self.activity = "thinking" if event.part == "thinking" else "writing"
            case "tool_started":
                self.activity = "running"
            case "check_started":
                self.activity = "checking"
            case "retrying":
                self.activity = "retrying"
            case "compacting":
                self.activity = "compacting" if event.active else "waiting"
