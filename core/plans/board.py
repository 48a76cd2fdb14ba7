"""Where a session's plan stands, as a fold over its entries. Clients keep one too."""

from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.protocol.entries import LogEntry, Result, ToolFinished, TurnStarted
from pilothouse.core.protocol.plans import (
    Check,
    CheckFinished,
    CheckStarted,
    DraftClosed,
    Plan,
    PlanApproved,
    PlanClosed,
    PlanDrafted,
    Task,
    TaskMoved,
    TaskState,
)

WORKING: Final = {"in_progress", "validating"}
FINISHED: Final = {"done", "skipped"}


@dataclass
class TaskProgress:
    task: Task
    state: TaskState = "pending"
    note: str = ""
    seconds: float = 0.0
    """Time spent on it, up to `since`."""
    since: float | None = None
    added: int = 0
    removed: int = 0

    def seconds_at(self, now: float) -> float:
        return self.seconds + (0 if self.since is None else now - self.since)


@dataclass
class CheckProgress:
    check: Check
    running: bool = False
    result: CheckFinished | None = None

    @property
    def verified(self) -> bool:
        return self.result is not None and self.result.ok


@dataclass
class Board:
    draft: PlanDrafted | None = None
    plan: Plan | None = None
    """The last approved plan. It stays here for display after it closes."""
    version: int = 0
    last_version: int = 0
    closed: str | None = None
    tasks: dict[str, TaskProgress] = field(default_factory=dict)
    checks: dict[str, CheckProgress] = field(default_factory=dict)

    @property
    def active(self) -> bool:
        return self.plan is not None and self.closed is None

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
        return sum(task.state == "done" for task in self.tasks.values())

    def checks_due(self, task_id: str) -> list[Check]:
        """The checks of a task whose other tasks are all finished."""
        return [
            check
            for check in (progress.check for progress in self.checks.values())
            if task_id in check.covers
            and all(self.tasks[id].state in FINISHED for id in check.covers if id != task_id)
        ]

    def as_drafted(self) -> "Board":
        """How the waiting draft would start out, for showing it."""
        board = Board()
        if self.draft:
            board._adopt(self.draft)
        return board

    def apply(self, entry: LogEntry) -> None:
        match entry:
            case PlanDrafted():
                self.draft, self.last_version = entry, entry.version
            case DraftClosed():
                self.draft = None
            case PlanApproved() if self.draft:
                self._adopt(self.draft)
            case PlanClosed():
                self.closed = entry.outcome
            case TaskMoved() if task := self.tasks.get(entry.task):
                task.seconds = task.seconds_at(entry.at)
                task.since = entry.at if entry.state in WORKING else None
                task.state, task.note = entry.state, entry.note
            case TurnStarted() if task := self.current:
                task.since = entry.at
            case Result() if task := self.current:
                task.seconds, task.since = task.seconds_at(entry.at), None
            case CheckStarted() if check := self.checks.get(entry.check):
                check.running = True
            case CheckFinished() if check := self.checks.get(entry.check):
                check.running, check.result = False, entry
            case ToolFinished() if entry.change and (task := self.current):
                task.added += entry.change.added
                task.removed += entry.change.removed

    def _adopt(self, draft: PlanDrafted) -> None:
        """A revision keeps the finished tasks whose text and checks it leaves alone."""
        new, old = draft.plan, self.plan if self.active else None
        kept = {
            task.id
            for task in new.tasks
            if old is not None
            and task in old.tasks
            and self.tasks[task.id].state == "done"
            and _checks_of(task, old) == _checks_of(task, new)
        }
        self.tasks = {
            t.id: self.tasks[t.id] if t.id in kept else TaskProgress(t) for t in new.tasks
        }
        self.checks = {
            check.id: self.checks[check.id] if kept >= set(check.covers) else CheckProgress(check)
            for check in new.checks
        }
        self.plan, self.version, self.closed, self.draft = new, draft.version, None, None


def _checks_of(task: Task, plan: Plan) -> set[Check]:
    return {check for check in plan.checks if task.id in check.covers}
