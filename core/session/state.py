"""Everything that the engine knows of a session, as a fold over its entries.

`State.apply` names every kind of entry, so a new kind does not pass the type check until someone
has decided what it changes. The smaller folds that it holds each pick out the few that they need.
"""

from typing import assert_never

from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.base import Approval, Mode
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    Compacted,
    LogEntry,
    MessageQueued,
    MessagesReturned,
    ModelChanged,
    Note,
    Result,
    TermsSet,
    ToolFinished,
    UserMessage,
)
from pilothouse.core.protocol.folders import exact_folder
from pilothouse.core.protocol.replies import Spent, calls_of, text_of
from pilothouse.core.protocol.safety import RuleChanged, RuleEffect
from pilothouse.core.session.agents_state import AgentsState, GoalState, WorkflowState
from pilothouse.core.session.budget_state import BudgetState
from pilothouse.core.session.comments import Comments
from pilothouse.core.session.facts import SessionFacts
from pilothouse.core.session.file_changes import FileChangeLog
from pilothouse.core.session.history import History
from pilothouse.core.session.latest_exchange import LatestExchange
from pilothouse.core.session.loaded_tools import LoadedTools
from pilothouse.core.session.proof_state import ProofState
from pilothouse.core.session.seen_files import SeenFiles
from pilothouse.core.session.spend import Spend
from pilothouse.core.session.turn_progress import TurnProgress


class State:
    """One agent's session as its log tells it. Only `apply` changes it."""

    def __init__(self) -> None:  # noqa: PLR0915
        self.history = History()
        self.plan_state = PlanState()
        self.proof = ProofState()
        self.spend = Spend()
        self.facts = SessionFacts()
        self.budget = BudgetState()
        self.agents = AgentsState()
        self.workflow = WorkflowState()
        self.goal = GoalState()
        self.file_changes = FileChangeLog()
        self.seen = SeenFiles()
        self.comments = Comments()
        self.loaded_tools = LoadedTools()
        self.latest_exchange = LatestExchange()
        self.turn_progress = TurnProgress()

        self.last_id = 0
        self.cwd: str | None = None
        self.terms = TermsSet()
        self.model: ModelChanged | None = None
        self.briefing: str | None = None
        self.mode: Mode = "agent"
        self.told_mode: Mode = "agent"
        """The mode that the model believes it is in."""
        self.approval: Approval | None = None
        """Set once the person has changed it from that of the settings."""
        self.session_rules: dict[tuple[RuleEffect, str], None] = {}
        self.watched = True

        self.in_turn = False
        self.result: Result | None = None
        self.last_words = ""
        self.open_questions: set[int] = set()
        self.answers = 0
        """How many questions have been closed."""
        self.compactions = 0
        self.account = ""
        """What the summariser wrote at the last compaction."""

        self.queued: list[str] = []
        """The person's messages that wait for the next step."""
        self.follow_ups: list[str] = []
        """The person's messages that wait for the end of the turn."""
        self.pending_notes: dict[int, str] = {}
        """The engine's notes that wait for the next step, by the id of their `NoteQueued`."""
        self.user_messages: dict[int, str] = {}
        """Every message of the person's that reached the model."""
        self.unanswered_message: UserMessage | None = None
        self.handed_back: UserMessage | None = None

        self.call_ids: set[str] = set()
        self.running_calls: set[str] = set()
        self.running_jobs: dict[str, str] = {}
        """Each one's command, by its id."""
        self.jobs_started = 0
        self.dropped_linters: set[str] = set()
        self.changed_files: dict[str, None] = {}
        """The paths that its own calls have changed, in the order of their first change."""

    def apply(self, entry: LogEntry) -> None:
        self.last_id = max(self.last_id, entry.id)
        self.history.apply(entry)
        self.plan_state.apply(entry)
        self.latest_exchange.apply(entry)
        self.file_changes.apply(entry)
        self.seen.apply(entry)
        self.proof.apply(entry)
        self.facts.apply(entry)
        self.budget.apply(entry)
        self.agents.apply(entry)
        self.workflow.apply(entry)
        self.goal.apply(entry)
        self.comments.apply(entry)
        self.loaded_tools.apply(entry)
        self.turn_progress.apply(entry)
        if isinstance(entry, Spent):
            self.spend.add(entry)
        self._apply_to_own_fields(entry)

    def _apply_to_own_fields(self, entry: LogEntry) -> None:  # noqa: C901, PLR0912, PLR0915
        match entry.type:
            case "session_started" | "folder_moved":
                self.cwd = str(exact_folder(entry.cwd, entry.cwd_hex))
            case "terms_set":
                self.terms = entry
            case "briefed":
                self.briefing = entry.text
            case "model_changed":
                self.model = entry
            case "mode_changed":
                self.mode = entry.mode
            case "approval_changed":
                self.approval = entry.approval
            case "rule_changed":
                self._change_rule(entry)
            case "presence":
                self.watched = entry.watched
            case "turn_started":
                self.in_turn = True
                self.last_words = ""
            case "result":
                self.in_turn = False
                self.result = entry
            case "reported":
                self.last_words = entry.text
            case "message_queued":
                self._queue_message(entry)
            case "messages_returned":
                self._return_messages(entry)
            case "user_message":
                self._deliver_message(entry)
            case "note_queued":
                self.pending_notes[entry.id] = entry.text
            case "note":
                self._deliver_note(entry)
            case "assistant_message":
                self._take_reply(entry)
            case "tool_started":
                self.running_calls.add(entry.call_id)
            case "tool_finished":
                self._finish_call(entry)
            case "job_started":
                self.running_jobs[entry.job] = entry.command
                self.jobs_started += 1
            case "job_ended":
                self.running_jobs.pop(entry.job, None)
            case "linter_dropped":
                self.dropped_linters.add(entry.linter)
            case "question_asked":
                self.open_questions.add(entry.id)
            case "question_closed":
                self.open_questions.discard(entry.question)
                self.answers += 1
            case "compacted":
                self._compact(entry)
            case (
                "starting"
                | "count_corrected"
                | "engine_restarted"
                | "shell_started"
                | "shell_finished"
                | "reformatted"
                | "renamed"
                | "notice"
                | "plan_drafted"
                | "plan_approved"
                | "draft_closed"
                | "plan_closed"
                | "plan_reopened"
                | "plan_imported"
                | "task_moved"
                | "check_started"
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
                | "agent_queued"
                | "agent_started"
                | "agent_spent"
                | "agent_finished"
                | "steps_added"
                | "step_done"
                | "goal_set"
                | "goal_cycle"
                | "goal_ended"
                | "scheduled"
                | "budget_changed"
                | "judged"
                | "checkpointed"
                | "file_written"
                | "files_restored"
                | "rewound"
                | "committed"
            ):
                pass  # These are for the smaller folds, or only for people to read.
            case _:
                assert_never(entry)

    def _change_rule(self, entry: RuleChanged) -> None:
        if entry.scope != "session":
            return
        if entry.removed:
            self.session_rules.pop((entry.effect, entry.rule), None)
        else:
            self.session_rules[entry.effect, entry.rule] = None

    def _queue_message(self, entry: MessageQueued) -> None:
        if entry.follow_up:
            self.follow_ups.append(entry.text)
        else:
            self.queued.append(entry.text)

    def _return_messages(self, entry: MessagesReturned) -> None:
        self.queued.clear()
        self.follow_ups = [text for text in self.follow_ups if text not in entry.texts]
        if self.unanswered_message and self.unanswered_message.text in entry.texts:
            self.handed_back = self.unanswered_message

    def _deliver_message(self, entry: UserMessage) -> None:
        if entry.queued and entry.text in self.queued:
            self.queued.remove(entry.text)
        elif self.follow_ups[:1] == [entry.text]:
            del self.follow_ups[0]
        if entry.replaces:
            self.user_messages.pop(entry.replaces, None)
        self.user_messages[entry.id] = entry.text
        self.unanswered_message = entry
        self.handed_back = None

    def _deliver_note(self, entry: Note) -> None:
        if entry.mode:
            self.told_mode = entry.mode
        if entry.delivers:
            self.pending_notes.pop(entry.delivers, None)

    def _take_reply(self, entry: AssistantMessage) -> None:
        self.call_ids.update(call.id for call in calls_of(entry.parts))
        self.last_words = text_of(entry.parts).strip() or self.last_words
        self.unanswered_message = None
        self.handed_back = None

    def _finish_call(self, entry: ToolFinished) -> None:
        self.running_calls.discard(entry.call_id)
        for change in entry.changes:
            self.changed_files[change.path] = None

    def _compact(self, entry: Compacted) -> None:
        self.compactions += 1
        if entry.method == "summary":
            self.account = entry.account
