"""Everything that the engine knows of a session, as a fold over its entries."""

from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.agents import Reported
from pilothouse.core.protocol.base import Approval, Mode
from pilothouse.core.protocol.entries import (
    ApprovalChanged,
    AssistantMessage,
    Compacted,
    LogEntry,
    MessageQueued,
    MessagesReturned,
    ModeChanged,
    ModelChanged,
    Note,
    Presence,
    Reformatted,
    Result,
    SessionStarted,
    ToolFinished,
    ToolStarted,
    TurnStarted,
    UserMessage,
)
from pilothouse.core.protocol.questions import QuestionAsked, QuestionClosed
from pilothouse.core.protocol.replies import Spent, calls_of, text_of
from pilothouse.core.protocol.safety import JobEnded, JobStarted, RuleChanged, RuleEffect
from pilothouse.core.session.agents_state import AgentsState, GoalState, WorkflowState
from pilothouse.core.session.budget_state import BudgetState
from pilothouse.core.session.conversation import Conversation
from pilothouse.core.session.facts import SessionFacts
from pilothouse.core.session.file_changes import FileChangeLog
from pilothouse.core.session.history import History
from pilothouse.core.session.spend import Spend


class State:
    def __init__(self) -> None:
        self.history = History()
        self.plan_state = PlanState()
        self.spend = Spend()
        self.facts = SessionFacts()
        self.budget = BudgetState()
        self.agents = AgentsState()
        self.workflow = WorkflowState()
        self.goal = GoalState()
        self.file_changes = FileChangeLog()
        self.session_rules: dict[tuple[RuleEffect, str], None] = {}
        self.running_jobs: dict[str, str] = {}
        self.jobs_started = 0
        self.seen: dict[str, str] = {}
        self.conversation = Conversation()
        self.approval: Approval | None = None
        """Set once the person has changed it from that of the settings."""
        self.result: Result | None = None
        self.last_id = 0
        self.cwd: str | None = None
        self.model: ModelChanged | None = None
        self.mode: Mode = "agent"
        self.told_mode: Mode = "agent"
        """The mode that the model believes it is in."""
        self.in_turn = False
        self.queued: list[str] = []
        self.follow_ups: list[str] = []
        self.watched = True
        self.said: dict[int, str] = {}
        """Every message of the person's that reached the model."""
        self.unanswered_message: UserMessage | None = None
        self.handed_back: UserMessage | None = None
        self.last_words = ""
        self.compactions = self.answers = 0
        self.account = ""
        """What the summariser wrote at the last compaction."""
        self.call_ids: set[str] = set()
        self.running_calls: set[str] = set()
        self.open_questions: set[int] = set()
        self.changed_files: dict[str, None] = {}

    def apply(self, entry: LogEntry) -> None:
        self.last_id = max(self.last_id, entry.id)
        self.history.apply(entry)
        self.plan_state.apply(entry)
        self.conversation.apply(entry)
        self.file_changes.apply(entry)
        self.facts.apply(entry)
        self.budget.apply(entry)
        self.agents.apply(entry)
        self.workflow.apply(entry)
        self.goal.apply(entry)
        if isinstance(entry, Spent):
            self.spend.add(entry)
        match entry:
            case SessionStarted():
                self.cwd = entry.cwd
            case ModelChanged():
                self.model = entry
            case ModeChanged():
                self.mode = entry.mode
            case Note() if entry.mode:
                self.told_mode = entry.mode
            case TurnStarted():
                self.in_turn, self.last_words = True, ""
            case Result():
                self.in_turn, self.result = False, entry
            case ApprovalChanged():
                self.approval = entry.approval
            case RuleChanged() if entry.scope == "session":
                self.session_rules[entry.effect, entry.rule] = None
                if entry.removed:
                    del self.session_rules[entry.effect, entry.rule]
            case JobStarted():
                self.running_jobs[entry.job] = entry.command
                self.jobs_started += 1
            case JobEnded():
                self.running_jobs.pop(entry.job, None)
            case Reported():
                self.last_words = entry.text
            case MessageQueued():
                (self.follow_ups if entry.follow_up else self.queued).append(entry.text)
            case Presence():
                self.watched = entry.watched
            case MessagesReturned():
                self.queued.clear()
                self.follow_ups = [text for text in self.follow_ups if text not in entry.texts]
                if self.unanswered_message and self.unanswered_message.text in entry.texts:
                    self.handed_back = self.unanswered_message
            case UserMessage():
                if entry.queued and entry.text in self.queued:
                    self.queued.remove(entry.text)
                elif self.follow_ups[:1] == [entry.text]:
                    del self.follow_ups[0]
                self.said.pop(entry.replaces or 0, None)
                self.said[entry.id] = entry.text
                self.unanswered_message, self.handed_back = entry, None
            case AssistantMessage():
                self.call_ids.update(call.id for call in calls_of(entry.parts))
                self.last_words = text_of(entry.parts).strip() or self.last_words
                self.unanswered_message = self.handed_back = None
            case ToolStarted():
                self.running_calls.add(entry.call_id)
            case ToolFinished():
                self.running_calls.discard(entry.call_id)
                self.seen |= entry.seen
                if entry.change:
                    self.changed_files[entry.change.path] = None
            case Reformatted():
                self.seen |= entry.seen
            case QuestionAsked():
                self.open_questions.add(entry.id)
            case QuestionClosed():
                self.open_questions.discard(entry.question)
                self.answers += 1
            case Compacted():
                self.compactions += 1
                self.account = entry.account if entry.method == "summary" else self.account
