"""The course of a session over time, for the overview and for digests.

There are two clocks. `at` is the time of day that an entry carries. `worked` counts only the
seconds inside turns, so that a night between two turns takes no room on a chart.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple, assert_never

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.entries import AssistantMessage, LogEntry, Result, ToolFinished
from pilothouse.core.protocol.plans import TaskMoved
from pilothouse.core.session.spend import Spend
from pilothouse.tui.state.tool_display import tool_display

MarkKind = Literal["failure", "compaction", "edit", "done", "ending"]
"""`done` is for a task, and `ending` for a turn."""

_LONGEST_MARK: Final = 160
_LONGEST_TASK_LIST: Final = 80


class Step(NamedTuple):
    """The session's figures after one model request."""

    at: float
    worked: float
    context: int
    """The size of this request, in tokens."""
    tokens: int
    """The session's total so far."""
    cost: float | None
    """The session's total so far, if every price is known."""


class TimelineMark(NamedTuple):
    """Something notable that happened at one moment."""

    at: float
    worked: float
    kind: MarkKind
    text: str


@dataclass
class Timeline:
    """A session's steps, notable moments and time on each task, as a fold over its entries."""

    steps: list[Step] = field(default_factory=list)
    marks: list[TimelineMark] = field(default_factory=list)
    task_intervals: dict[str, list[list[float]]] = field(default_factory=dict)
    """Each task's intervals of work in `worked` time: `[start, end]`, or `[start]` so far."""
    edits: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each file, the lines that tools have added and removed."""
    turns: int = 0
    _worked_in_past_turns: float = 0.0
    _turn_began: float | None = None
    """None between turns."""

    def worked(self, at: float) -> float:
        """Returns the seconds spent inside turns up to `at`, which is no earlier than the last."""
        if self._turn_began is None:
            return self._worked_in_past_turns
        return self._worked_in_past_turns + max(0, at - self._turn_began)

    def apply(self, entry: LogEntry, spend: Spend, *, plan_is_active: bool) -> None:  # noqa: C901, PLR0912
        """Folds in an entry. `spend` already includes it; `plan_is_active` is as before it."""
        match entry.type:
            case "turn_started":
                self._turn_began = entry.at
                self.turns += 1
            case "result":
                self._end_turn(entry)
            case "assistant_message":
                self._add_step(entry, spend)
            case "tool_finished":
                self._finish_call(entry)
            case "check_finished":
                if not (entry.ok or entry.baseline or entry.interrupted):
                    self._add_mark(entry.at, "failure", f"{entry.check} {entry.ending}")
            case "compacted":
                self._add_mark(entry.at, "compaction", "")
            case "plan_approved":
                # A revision keeps its tasks' history. A new plan uses the same ids for others.
                if not plan_is_active:
                    self.task_intervals = {}
            case "plan_closed":
                for task in self.task_intervals:
                    self._close_interval(task, entry.at)
            case "task_moved":
                self._move_task(entry)
            # The session's settings and the conversation are not on the timeline.
            case (
                "session_started"
                | "folder_moved"
                | "terms_set"
                | "starting"
                | "count_corrected"
                | "briefed"
                | "model_changed"
                | "mode_changed"
                | "approval_changed"
                | "budget_changed"
                | "rule_changed"
                | "renamed"
                | "presence"
                | "engine_restarted"
                | "user_message"
                | "message_queued"
                | "messages_returned"
                | "note"
                | "note_queued"
                | "notice"
                | "question_asked"
                | "question_closed"
                | "decided"
            ):
                pass
            # Nor are the starts of calls and checks, other commands, or the records for undo.
            case (
                "tool_started"
                | "check_started"
                | "judged"
                | "shell_started"
                | "shell_finished"
                | "job_started"
                | "job_ended"
                | "reformatted"
                | "checkpointed"
                | "file_written"
                | "files_restored"
                | "rewound"
                | "committed"
                | "linter_dropped"
            ):
                pass
            # Nor are drafts, reviews, sub-agents, workflows and goals.
            case (
                "plan_drafted"
                | "draft_closed"
                | "plan_reopened"
                | "plan_imported"
                | "check_marked"
                | "checks_flagged"
                | "verified"
                | "tests_excused"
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
                | "reported"
                | "steps_added"
                | "step_done"
                | "goal_set"
                | "goal_cycle"
                | "goal_ended"
                | "scheduled"
            ):
                pass
            case _:
                assert_never(entry)

    def digest(self, since: float, until: float) -> str:
        """Sums up what happened while the user was away. Returns "" if nothing did."""
        first_step = bisect_right(self.steps, since, key=lambda step: step.at)
        first_mark = bisect_right(self.marks, since, key=lambda mark: mark.at)
        if first_step == len(self.steps) and first_mark == len(self.marks):
            return ""
        texts: defaultdict[MarkKind, list[str]] = defaultdict(list)
        for mark in self.marks[first_mark:]:
            texts[mark.kind].append(mark.text)

        facts = [counted(len(self.steps) - first_step, "step")]
        if tasks := texts["done"]:
            facts.append(f"{one_line(', '.join(tasks), _LONGEST_TASK_LIST)} done")
        if files := set(texts["edit"]):
            facts.append(f"{counted(len(files), 'file')} edited")
        if failures := texts["failure"]:
            facts.append(counted(len(failures), "failure"))
        if compactions := texts["compaction"]:
            facts.append(counted(len(compactions), "compaction"))
        if (cost := self._cost_from(first_step)) is not None:
            facts.append(f"${cost:.2f}")

        digest = f"While you were away ({format_duration(until - since)}): {', '.join(facts)}."
        if endings := texts["ending"]:
            digest += f" The turn ended: {endings[-1]}."
        return digest

    def _cost_from(self, first_step: int) -> float | None:
        """Returns the cost from that step on, or None if the session's is zero or unknown."""
        total = self.steps[-1].cost if self.steps else None
        before = self.steps[first_step - 1].cost if first_step > 0 else 0.0
        if not total or before is None:
            return None
        return total - before

    def _end_turn(self, result: Result) -> None:
        self._worked_in_past_turns = self.worked(result.at)
        self._turn_began = None
        ending = result.status.replace("_", " ")
        if result.proof and result.proof.headline:
            ending += f", {result.proof.headline}"
        self._add_mark(result.at, "ending", ending)
        if result.status == "failed":
            self._add_mark(result.at, "failure", result.reason)

    def _add_step(self, message: AssistantMessage, spend: Spend) -> None:
        step = Step(
            at=message.at,
            worked=self.worked(message.at),
            context=message.usage.input_tokens,
            tokens=spend.usage.input_tokens + spend.usage.output_tokens,
            cost=spend.cost_usd,
        )
        self.steps.append(step)

    def _finish_call(self, call: ToolFinished) -> None:
        for change in call.changes:
            added, removed = self.edits.get(change.path, (0, 0))
            self.edits[change.path] = (added + change.added, removed + change.removed)
            self._add_mark(call.at, "edit", change.path)
        # A check that failed has a mark already, so the call that ran it would count twice.
        has_mark = call.change or tool_display(call.name).runs_checks
        if call.outcome == "failed" and not has_mark:
            last_line = call.output.rpartition("\n")[2]
            self._add_mark(call.at, "failure", f"{call.name}: {last_line}")

    def _move_task(self, move: TaskMoved) -> None:
        if move.state in ("in_progress", "validating"):
            self._open_interval(move.task, move.at)
        else:
            self._close_interval(move.task, move.at)
        if move.state == "done":
            self._add_mark(move.at, "done", move.task)

    def _open_interval(self, task: str, at: float) -> None:
        if not self._has_open_interval(task):
            self.task_intervals.setdefault(task, []).append([self.worked(at)])

    def _close_interval(self, task: str, at: float) -> None:
        if self._has_open_interval(task):
            self.task_intervals[task][-1].append(self.worked(at))

    def _has_open_interval(self, task: str) -> bool:
        return task in self.task_intervals and len(self.task_intervals[task][-1]) == 1

    def _add_mark(self, at: float, kind: MarkKind, text: str) -> None:
        self.marks.append(TimelineMark(at, self.worked(at), kind, one_line(text, _LONGEST_MARK)))
