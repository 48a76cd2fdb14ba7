"""What the panes need to know of the session, folded from its events.

- `SessionView.apply` is given every event in order, before any pane sees it. Panes only read.
- Past entries come first, then `Ready`, then entries and live events as they happen.
- Live events are not logged, so what comes from them alone, such as the context's size, is
  missing from a replay, and from a client that attaches later until the next one arrives.
- The plan, the spend, the budget, the sub-agents, the goal and the verdict are folded by the
  engine's own classes, so that the screen cannot disagree with the engine.
- Every type of event is named in a `match` here, including those that change nothing, so a new
  type does not pass the type checker until someone has decided what it means for the view.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final, Literal, assert_never

from pilothouse.core.base.text import one_line
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.base import Entry, Mode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import (
    LogEntry,
    MessageQueued,
    ModelChanged,
    Result,
    TurnStarted,
    UserMessage,
)
from pilothouse.core.protocol.live import (
    CallProgress,
    ContextMeasured,
    Delta,
    LiveEvent,
    Ready,
    Retrying,
)
from pilothouse.core.protocol.questions import QuestionAsked
from pilothouse.core.protocol.replies import Spent, text_of
from pilothouse.core.session.agents_state import AgentsState, GoalState
from pilothouse.core.session.budget_state import BudgetState
from pilothouse.core.session.comments import Comments
from pilothouse.core.session.spend import Spend
from pilothouse.tui.state.proof_view import ProofView
from pilothouse.tui.state.spending import SpendByPurpose
from pilothouse.tui.state.timeline import Timeline

Activity = Literal[
    "waiting",
    "thinking",
    "writing",
    "running",
    "checking",
    "comparing",
    "retrying",
    "compacting",
    "delegating",
]
"""What a turn is doing. `waiting` is for the model, and `delegating` waits for sub-agents."""

_LONGEST_PROMPT_PREVIEW: Final = 80


def now() -> float:
    """The clock of every view but a replay's. Tests replace it."""
    return time.time()


@dataclass
class SessionView:
    """One session's state as a client knows it."""

    plan_state: PlanState = field(default_factory=PlanState)
    spend: Spend = field(default_factory=Spend)
    spend_by_purpose: SpendByPurpose = field(default_factory=SpendByPurpose)
    budget: BudgetState = field(default_factory=BudgetState)
    agents: AgentsState = field(default_factory=AgentsState)
    goal: GoalState = field(default_factory=GoalState)
    comments: Comments = field(default_factory=Comments)
    proof: ProofView = field(default_factory=ProofView)
    timeline: Timeline = field(default_factory=Timeline)
    clock: Callable[[], float] | None = None
    """Set only in a replay, where it gives the time that is being played."""
    ready: Ready | None = None
    """None while past entries are being read."""
    mode: Mode = "agent"
    context: ContextMeasured | None = None
    turn_began: float | None = None
    """When the current turn began, or else the last one."""
    result: Result | None = None
    """How the last turn ended. None during a turn."""
    activity: Activity = "waiting"
    call_progress: CallProgress | None = None
    """How far the model is with a long call. It holds only while the activity is `writing`."""
    question: QuestionAsked | None = None
    """The question that awaits an answer."""
    queued: list[str] = field(default_factory=list)
    """Messages that the model will get at its next step."""
    follow_ups: list[str] = field(default_factory=list)
    """Messages that wait for the end of the turn."""
    steps: int = 0
    """How many steps have finished in this turn."""
    is_between_steps: bool = False
    """The model has replied, and has not been asked again."""
    last_progress_at: float = 0.0
    """When the engine last showed progress."""
    retry: Retrying | None = None
    """The main agent's latest retry."""
    agent_retries: dict[str, Retrying] = field(default_factory=dict)
    """The next try of each sub-agent that is waiting out an outage."""
    title: str = ""
    model: ModelChanged | None = None
    last_step_model: str = ""
    """The model that took the last step, which may be a fallback or a role's."""
    last_reply: str = ""
    is_last_reply_answered: bool = False
    """The person has written since, or has decided on the plan that came with it."""
    prompts: dict[int, str] = field(default_factory=dict)
    """The start of each turn's first message, by the turn's id."""
    turn: int = 0
    """The id of the entry that started the latest turn."""
    draft_version: int = 0
    """The version of the plan's last draft."""

    @property
    def has_history(self) -> bool:
        """Whether any turn has started."""
        return self.turn_began is not None

    @property
    def working(self) -> bool:
        """Whether a turn is running."""
        return self.has_history and self.result is None

    @property
    def next_retry(self) -> Retrying | None:
        """The main agent's next try, or else the first of those of its sub-agents."""
        if self.activity == "retrying":
            return self.retry
        return min(self.agent_retries.values(), key=lambda retry: retry.due_at or 0, default=None)

    def now(self) -> float:
        return self.clock() if self.clock else now()

    def apply(self, event: Event) -> None:
        self._follow_agent_retries(event)
        if isinstance(event, Entry):
            self._apply_to_folds(event)
            self._apply_entry(event)
            # A client that comes or goes is no sign of progress.
            if event.type != "presence":
                self.last_progress_at = event.at
        else:
            self._apply_live_event(event)

    def _apply_to_folds(self, entry: LogEntry) -> None:
        # The timeline needs the spend with this entry, and the plan without it.
        if isinstance(entry, Spent):
            self.spend.add(entry)
            self.spend_by_purpose.add(entry)
        self.timeline.apply(entry, self.spend, plan_is_active=self.plan_state.active)
        self.plan_state.apply(entry)
        self.budget.apply(entry)
        self.agents.apply(entry)
        self.goal.apply(entry)
        self.comments.apply(entry)
        self.proof.apply(entry)

    def _apply_entry(self, entry: LogEntry) -> None:  # noqa: C901, PLR0912
        match entry.type:
            case "turn_started":
                self._start_turn(entry)
            case "result":
                self.result = entry
            case "assistant_message":
                self._take_reply(text_of(entry.parts))
            case "tool_started":
                self.activity = "running"
            case "tool_finished":
                # A replay has no `step_started` to say so.
                if self.clock:
                    self.activity = "waiting"
                    self.is_between_steps = False
            case "check_started":
                self.activity = "checking"
            case "agent_started":
                if self.activity not in ("thinking", "writing"):
                    self.activity = "delegating"
            case "question_asked":
                self.question = entry
            case "question_closed":
                self.question = None
            case "message_queued":
                self._enqueue(entry)
            case "user_message":
                self._take_message(entry)
            case "messages_returned":
                self.queued.clear()
                self.follow_ups = [text for text in self.follow_ups if text not in entry.texts]
            case "plan_drafted":
                self.draft_version = entry.version
            case "plan_approved" | "draft_closed":
                self.is_last_reply_answered = True
            case "renamed":
                self.title = entry.title
            case "model_changed":
                self.model = entry
                self.last_step_model = ""
            case "mode_changed":
                self.mode = entry.mode
            case "approval_changed":
                if self.ready:
                    self.ready = self.ready.model_copy(update={"approval": entry.approval})
            # These matter only to the folds that the view holds.
            case (
                "plan_closed"
                | "plan_reopened"
                | "plan_imported"
                | "task_moved"
                | "check_finished"
                | "check_marked"
                | "checks_flagged"
                | "verified"
                | "tests_excused"
                | "decided"
                | "findings_reported"
                | "comment_added"
                | "comment_edited"
                | "comment_dropped"
                | "comments_sent"
                | "file_viewed"
                | "review_started"
                | "review_finished"
                | "compacted"
                | "budget_changed"
                | "agent_queued"
                | "agent_spent"
                | "agent_finished"
                | "goal_set"
                | "goal_cycle"
                | "goal_ended"
            ):
                pass
            # These are shown as they come, or are only for the engine.
            case (
                "session_started"
                | "folder_moved"
                | "terms_set"
                | "starting"
                | "count_corrected"
                | "briefed"
                | "presence"
                | "engine_restarted"
                | "note"
                | "note_queued"
                | "notice"
                | "shell_started"
                | "shell_finished"
                | "job_started"
                | "job_ended"
                | "reported"
                | "steps_added"
                | "step_done"
                | "scheduled"
                | "rule_changed"
                | "judged"
                | "reformatted"
                | "checkpointed"
                | "file_written"
                | "files_restored"
                | "rewound"
                | "committed"
                | "linter_dropped"
            ):
                pass
            case _:
                assert_never(entry)

    def _follow_agent_retries(self, event: Event) -> None:
        if event.type == "agent_progress" and event.retry:
            self.agent_retries[event.agent] = event.retry
        elif event.type in ("agent_progress", "agent_finished"):
            self.agent_retries.pop(event.agent, None)

    def _apply_delta(self, delta: Delta) -> None:
        self.last_progress_at = self.now()
        self.activity = "thinking" if delta.part == "thinking" else "writing"
        if delta.progress or delta.text:  # With neither, it is only a sign of life.
            self.call_progress = delta.progress

    def _apply_live_event(self, event: LiveEvent) -> None:  # noqa: C901
        match event.type:
            case "delta":
                self._apply_delta(event)
            case "output" | "agent_progress":
                self.last_progress_at = self.now()
            case "step_started":
                self.last_progress_at = self.now()
                self.activity = "waiting"
                self.is_between_steps = False
                self.call_progress = None
                self.last_step_model = event.model
            case "retrying":
                self.last_progress_at = self.now()
                self.activity = "retrying"
                self.is_between_steps = False
                due_at = event.due_at or self.now() + event.seconds
                self.retry = event.model_copy(update={"due_at": due_at})
            case "waiting":
                self.activity = "delegating"
                self.proof.model_has_stopped = False  # It will hear from its sub-agents first.
            case "compacting":
                self.activity = "compacting" if event.active else "waiting"
            case "comparing":
                self.last_progress_at = self.now()
                self.activity = "comparing" if event.run else "checking"
                self.proof.apply_comparing(event)
            case "context_measured":
                self.context = event
            case "ready":
                self.ready = event
            # The view's owner handles these, by starting a new view or by leaving.
            case "reset" | "closed":
                pass
            # These are replies, for whoever sent the command.
            case (
                "command_handled"
                | "agent_events"
                | "budget_shown"
                | "context_shown"
                | "diff_shown"
                | "changes_listed"
                | "file_change_shown"
                | "files_found"
                | "commit_drafted"
                | "message_drafted"
                | "pull_request_drafted"
                | "shipped"
                | "terminal_wanted"
                | "models_listed"
                | "usual_models_shown"
                | "project_shown"
                | "inventory_shown"
                | "worktree_removed"
                | "provider_tried"
                | "rules_listed"
                | "servers_shown"
                | "side_answer"
            ):
                pass
            case _:
                assert_never(event)

    def _start_turn(self, start: TurnStarted) -> None:
        self.turn = start.id
        self.turn_began = start.at
        self.steps = 0
        self.is_between_steps = False
        self.result = None
        self.activity = "waiting"

    def _take_reply(self, text: str) -> None:
        self.steps += 1
        self.is_between_steps = True
        if text:
            self.last_reply = text
            self.is_last_reply_answered = False

    def _take_message(self, message: UserMessage) -> None:
        self.prompts.setdefault(self.turn, one_line(message.text, _LONGEST_PROMPT_PREVIEW))
        self.is_last_reply_answered = True
        self._dequeue(message)

    def _enqueue(self, message: MessageQueued) -> None:
        if message.follow_up:
            self.follow_ups.append(message.text)
        else:
            self.queued.append(message.text)

    def _dequeue(self, message: UserMessage) -> None:
        """Takes a message that has reached the model off the queue that held it, if one did."""
        if message.queued and message.text in self.queued:
            self.queued.remove(message.text)
        elif self.follow_ups and self.follow_ups[0] == message.text:
            del self.follow_ups[0]
