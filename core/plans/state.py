"""Where a session's plan stands, as a fold over its entries. Clients keep one too."""

from dataclasses import dataclass, field
from typing import Literal

from pilothouse.core.plans.progress import FINISHED, WORKING, CheckProgress, TaskProgress, summed
from pilothouse.core.plans.revisions import Revisions
from pilothouse.core.protocol.entries import LogEntry, Result, ToolFinished, TurnStarted
from pilothouse.core.protocol.plans import (
    Check,
    CheckFinished,
    CheckMarked,
    ChecksFlagged,
    CheckStarted,
    DraftClosed,
    FindingsReported,
    Plan,
    PlanApproved,
    PlanClosed,
    PlanDrafted,
    PlanReopened,
    Task,
    TaskMoved,
)
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.protocol.safety import FilesRestored


@dataclass
class PlanState:
    draft: PlanDrafted | None = None
    approved: PlanDrafted | None = None
    """The last approved version. It stays here for display after it closes."""
    closed: str | None = None
    base_tree: str | None = None
    """The checkpoint from before any work on the plan."""
    approved_by: Literal["person", "flag"] = "person"
    began: int = 0
    """The turn in which the plan was first approved."""
    undone: bool = False
    """Files have been put back since the checks last ran."""
    tasks: dict[str, TaskProgress] = field(default_factory=dict)
    checks: dict[str, CheckProgress] = field(default_factory=dict)
    reviews: list[FindingsReported] = field(default_factory=list)
    revisions: Revisions = field(default_factory=Revisions)
    _turn: int = 0
    _before_closing: Revisions = field(default_factory=Revisions)

    @property
    def plan(self) -> Plan | None:
        return self.approved.plan if self.approved else None

    @property
    def version(self) -> int:
        return self.approved.version if self.approved else 0

    @property
    def active(self) -> bool:
        return self.approved is not None and self.closed is None

    @property
    def current(self) -> TaskProgress | None:
        working = (task for task in self.tasks.values() if task.state in WORKING)
        return next(working, None) if self.active else None

    @property
    def open_tasks(self) -> list[TaskProgress]:
        """Failed tasks come last, so that the first is the natural one to start."""
        tasks = [task for task in self.tasks.values() if task.state not in FINISHED]
        return sorted(tasks, key=lambda task: task.state == "failed") if self.active else []

    @property
    def done_count(self) -> int:
        return sum(task.state in ("done", "waived") for task in self.tasks.values())

    def id_for(self, typed: str) -> str:
        known = {id.casefold(): id for id in (*self.tasks, *self.checks)}
        return known.get(typed.strip().casefold(), typed.strip())

    def checks_due(self, closing: str | None = None) -> list[Check]:
        """Those with a command whose tasks are all finished; if given, once `closing` is."""
        return [
            check
            for check in (c.check for c in self.checks.values() if c.mark != "waived")
            if check.run
            and closing in (None, *check.covers)
            and all(self.tasks[id].state in FINISHED for id in check.covers if id != closing)
            and (closing or any(self.tasks[id].state != "skipped" for id in check.covers))
        ]

    def as_drafted(self) -> "PlanState":
        """How the waiting draft would start out, for showing it."""
        plan_state = PlanState()
        if self.draft:
            plan_state._adopt(self.draft)
        return plan_state

    def apply(self, entry: LogEntry) -> None:
        self.revisions.apply(entry)
        self._turn = entry.id if isinstance(entry, TurnStarted) else self._turn
        match entry:
            case PlanDrafted():
                self.draft = entry
            case DraftClosed():
                self.draft = None
                if entry.outcome == "discarded" and not self.active:
                    self.revisions = Revisions()
            case PlanApproved() if self.draft:
                if not self.active:
                    self.base_tree, self.reviews, self.began = entry.tree, [], self._turn
                self.approved_by = entry.by
                self._adopt(self.draft)
            case PlanClosed():
                self.closed, self.undone = entry.outcome, False
                self._before_closing, self.revisions = self.revisions, Revisions()
            case PlanReopened():
                self.closed, self.revisions = None, self._before_closing
            case FilesRestored() if entry.steps:
                self.undone = True
            case FindingsReported() if entry.on == "work":
                self.reviews.append(entry)
            case _:
                self._apply_to_tasks(entry)
                self._apply_to_checks(entry)

    def _apply_to_tasks(self, entry: LogEntry) -> None:
        match entry:
            case TaskMoved() if task := self.tasks.get(entry.task):
                task.move(entry)
            case TurnStarted() if task := self.current:
                task.since = entry.at
            case Result() if task := self.current:
                task.seconds, task.since = task.seconds_at(entry.at), None
            case ToolFinished() if (change := entry.change) and (task := self.current):
                task.edits = summed(task.edits, {change.path: (change.added, change.removed)})
            case Spent() if task := self.current:
                task.tokens += entry.usage.input_tokens + entry.usage.output_tokens

    def _apply_to_checks(self, entry: LogEntry) -> None:
        match entry:
            case CheckStarted() if check := self.checks.get(entry.check):
                check.running = True
            case CheckFinished() if check := self.checks.get(entry.check):
                check.finish(entry)
            case CheckMarked() if check := self.checks.get(entry.check):
                if entry.mark == "stuck":
                    check.failures = check.same_failures = 0
                else:
                    check.mark = entry.mark
                    if entry.mark == "waived" and check.status == "verified":
                        check.result = None  # It will not run again, so that pass goes stale.
            case ChecksFlagged():
                for id, check in self.checks.items():
                    check.flagged = entry.files.get(id, ())

    def _adopt(self, draft: PlanDrafted) -> None:
        """A finished task keeps its state if a revision leaves its text and checks alone."""
        new, old = draft.plan, self.plan if self.active else None
        tasks, checks = (self.tasks, self.checks) if old else ({}, {})
        self.tasks = {}
        for task in new.tasks:
            progress = self.tasks[task.id] = tasks.get(task.id) or TaskProgress(task)
            same = old and task in old.tasks and _checks_of(task, old) == _checks_of(task, new)
            if not (same and progress.state in ("done", "waived")):
                progress.task = task
                progress.since = None
                progress.move(TaskMoved(task=task.id, state="pending"))
        self.checks = {}
        for check in new.checks:
            before = checks.get(check.id)
            if before is None or before.check != check:
                claimed = check.id in new.ticked and not check.run
                before = CheckProgress(check, mark="claimed" if claimed else None)
            elif any(self.tasks[id].state == "pending" for id in check.covers):
                before = CheckProgress(check, baseline=before.baseline, flagged=before.flagged)
            self.checks[check.id] = before
        self.approved, self.closed, self.draft = draft, None, None


def _checks_of(task: Task, plan: Plan) -> set[Check]:
    return {check for check in plan.checks if task.id in check.covers}
