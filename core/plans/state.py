"""Where a session's plan stands, as a fold over its entries. Clients keep one too.

`PlanState.apply` is the only way to change it, and it judges nothing: `rules` says what may be
logged. A plan's life is:

1. `PlanDrafted` makes a version the waiting `draft`, and `DraftClosed` takes it away unapproved.
2. `PlanApproved` makes the draft the `approved` plan, which is then `active`.
3. Tasks move and checks run. Time, tokens and edits are counted to the `current` task.
4. `PlanClosed` ends it. It stays for display, and `PlanReopened` can make it active again.

A plan in another format starts a step earlier: after `PlanImported` it is `undrafted`, until the
model has made a version of it.

A draft can wait beside an active plan, as a revision of it. When that is approved, a task that is
done stays done only if its text and its checks are unchanged. Every other task is pending again,
and the checks that cover it lose their results.

If workers carry out the plan, several tasks can be `with_workers` at once. Each is pending until
its worker has the tree, so there is still one `current` task at most.

A check is `judged` on the word of the latest review alone, whose marks follow its findings in the
log. It loses that mark when one of its tasks is reopened.
"""

from dataclasses import dataclass, field
from typing import Literal, assert_never

from pilothouse.core.plans.progress import (
    DONE_STATES,
    FINISHED_STATES,
    WORKING_STATES,
    CheckProgress,
    TaskProgress,
    add_line_counts,
)
from pilothouse.core.plans.revisions import Revisions
from pilothouse.core.protocol.agents import AgentFinished, AgentQueued, AgentSpent, GoalSet
from pilothouse.core.protocol.entries import LogEntry, Result, ToolFinished, TurnStarted
from pilothouse.core.protocol.plans import (
    Check,
    CheckFinished,
    CheckMarked,
    ChecksFlagged,
    CheckStarted,
    Decided,
    DraftClosed,
    FindingsReported,
    Plan,
    PlanApproved,
    PlanClosed,
    PlanDrafted,
    PlanImported,
    PlanReopened,
    Task,
    TaskMoved,
)
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.protocol.safety import FilesRestored


@dataclass
class PlanState:
    """A session's waiting draft, its approved plan, and the progress of that plan's items."""

    draft: PlanDrafted | None = None
    """The version that waits for approval."""
    approved: PlanDrafted | None = None
    """The last approved version. It stays here for display after it closes."""
    closed: str | None = None
    """How the approved plan ended, if it has."""
    base_tree: str | None = None
    """The checkpoint from before any work on the plan."""
    approved_by: Literal["person", "flag"] = "person"
    by_workers: bool = False
    """Each task goes to a fresh worker."""
    with_workers: dict[str, TaskProgress] = field(default_factory=dict)
    """The tasks whose workers are at work, by the worker's name."""
    first_turn: int = 0
    """The turn in which the plan was first approved."""
    undone: bool = False
    """Files have been put back since the checks last ran."""
    tasks: dict[str, TaskProgress] = field(default_factory=dict)
    checks: dict[str, CheckProgress] = field(default_factory=dict)
    reviews: list[FindingsReported] = field(default_factory=list)
    revisions: Revisions = field(default_factory=Revisions)
    done_count: int = 0
    _working: TaskProgress | None = None
    """This and `done_count` are worked out when a task moves, since every frame asks for them."""
    _turn: int = 0
    _revisions_before_closing: Revisions = field(default_factory=Revisions)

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
    def undrafted(self) -> PlanImported | None:
        """The person's file, while it waits for the model to make a draft of it."""
        return None if self.revisions.latest else self.revisions.source

    @property
    def current(self) -> TaskProgress | None:
        """The task that is being worked on. There is at most one."""
        return self._working if self.active else None

    @property
    def open_tasks(self) -> list[TaskProgress]:
        """The unfinished tasks. Failed ones come last, so the first is the one to start."""
        if not self.active:
            return []
        tasks = [task for task in self.tasks.values() if task.state not in FINISHED_STATES]
        return sorted(tasks, key=lambda task: task.state == "failed")

    @property
    def is_ready_for_review(self) -> bool:
        """Whether rounds of review can follow: a plan was approved, and its tasks are over."""
        is_given_up = self.closed in ("stopped", "discarded")
        return bool(self.approved) and not (self.draft or self.open_tasks or is_given_up)

    @property
    def later_decisions(self) -> list[Decided]:
        """The decisions that were made for the approved plan, and that its text does not hold."""
        revisions = self._revisions_before_closing if self.closed else self.revisions
        return revisions.decisions

    def id_for(self, typed: str) -> str:
        """Returns the plan's spelling of an id that was typed in any case."""
        typed = typed.strip()
        if typed in self.tasks or typed in self.checks:
            return typed
        known_ids = {id.casefold(): id for id in (*self.tasks, *self.checks)}
        return known_ids.get(typed.casefold(), typed)

    def checks_due(self, finishing_task: str | None = None) -> list[Check]:
        """Returns the checks with a command whose tasks are all finished.

        With `finishing_task`, only those that cover that task, which is taken to be finished.
        """
        return [
            progress.check
            for progress in self.checks.values()
            if progress.mark != "waived" and self._is_due(progress.check, finishing_task)
        ]

    def as_drafted(self) -> "PlanState":
        """Returns the state in which the waiting draft would start out, for showing it."""
        plan_state = PlanState()
        if self.draft:
            plan_state._adopt(self.draft)
        return plan_state

    def plan_of(self, version: int | None) -> Plan | None:
        """Returns the approved version or the previous draft, whichever has that number."""
        versions = self.approved, self.revisions.previous
        return next((one.plan for one in versions if one and one.version == version), None)

    def apply(self, entry: LogEntry) -> None:
        if isinstance(entry, PlanImported):
            self.draft = None
            self.revisions = Revisions()
        self.revisions.apply(entry)
        if isinstance(entry, TurnStarted):
            self._turn = entry.id
        self._apply_to_plan(entry)
        self._apply_to_tasks(entry)
        self._apply_to_workers(entry)
        self._apply_to_checks(entry)
        self._apply_to_judgements(entry)

    def _apply_to_plan(self, entry: LogEntry) -> None:
        match entry:
            case PlanDrafted():
                self.draft = entry
            case DraftClosed():
                self.draft = None
                if entry.outcome == "discarded" and not self.active:
                    self.revisions = Revisions()
            case PlanApproved() if self.draft:
                self._approve(self.draft, entry)
            case PlanClosed():
                self.closed = entry.outcome
                self.undone = False
                self._revisions_before_closing = self.revisions
                self.revisions = Revisions()
            case PlanReopened():
                self.closed = None
                self.revisions = self._revisions_before_closing
            case FilesRestored() if entry.steps:
                self.undone = True
            case FindingsReported() if entry.on == "work":
                self.reviews.append(entry)

    def _apply_to_tasks(self, entry: LogEntry) -> None:
        match entry:
            case TaskMoved() if entry.task in self.tasks:
                self.tasks[entry.task].move(entry)
                self._take_stock()
            case AgentSpent() if entry.agent in self.with_workers:
                _count_towards_task(entry, self.with_workers[entry.agent])
            case TurnStarted() | Result() | ToolFinished() | Spent():
                if task := self.current:
                    _count_towards_task(entry, task)

    def _apply_to_workers(self, entry: LogEntry) -> None:
        match entry:
            case AgentQueued():
                if task := self.tasks.get(entry.task.plan_task or ""):
                    task.give_to(entry.agent, entry.at)
                    self.with_workers[entry.agent] = task
            case AgentFinished() if entry.agent in self.with_workers:
                self.with_workers.pop(entry.agent).take_from_worker(entry.at)
            case GoalSet():
                self.by_workers = False  # A goal hands out the open tasks in its own way.

    def _apply_to_checks(self, entry: LogEntry) -> None:
        match entry:
            case CheckStarted() if entry.check in self.checks:
                self.checks[entry.check].running = True
            case CheckFinished() if entry.check in self.checks:
                self.checks[entry.check].record_run(entry)
            case CheckMarked() if entry.check in self.checks:
                self.checks[entry.check].record_mark(entry)
            case ChecksFlagged():
                for id, check in self.checks.items():
                    check.flagged = entry.files.get(id, ())

    def _apply_to_judgements(self, entry: LogEntry) -> None:
        match entry:
            case FindingsReported() if entry.on == "work":
                for check in self.checks.values():
                    check.forget_judgement()
            case TaskMoved() if entry.state not in FINISHED_STATES:
                for check in self.checks.values():
                    if entry.task in check.check.covers:
                        check.forget_judgement()

    def _is_due(self, check: Check, finishing_task: str | None) -> bool:
        if not check.run:
            return False
        if finishing_task is not None and finishing_task not in check.covers:
            return False
        states = [self.tasks[id].state for id in check.covers if id != finishing_task]
        if not all(state in FINISHED_STATES for state in states):
            return False
        # If every one of its tasks was skipped, there is nothing to check.
        return finishing_task is not None or any(state != "skipped" for state in states)

    def _approve(self, draft: PlanDrafted, approval: PlanApproved) -> None:
        if not self.active:  # It is a new plan, not a revision.
            self.base_tree = approval.tree
            self.reviews = []
            self.first_turn = self._turn
        self.approved_by = approval.by
        self.by_workers = approval.workers
        self._adopt(draft)

    def _adopt(self, draft: PlanDrafted) -> None:
        """Makes `draft` the plan, and keeps what still holds of an active plan's progress."""
        if not self.active:
            self.tasks = {}
            self.checks = {}
        plan = draft.plan
        # Tasks come first, because a check's progress depends on theirs.
        self.tasks = {task.id: self._carry_over_task(task, plan) for task in plan.tasks}
        self.checks = {check.id: self._carry_over_check(check, plan) for check in plan.checks}
        self.approved = draft
        self.closed = None
        self.draft = None
        self._take_stock()

    def _take_stock(self) -> None:
        tasks = self.tasks.values()
        self.done_count = sum(1 for task in tasks if task.state in DONE_STATES)
        self._working = next((task for task in tasks if task.state in WORKING_STATES), None)

    def _carry_over_task(self, task: Task, new_plan: Plan) -> TaskProgress:
        progress = self.tasks.get(task.id)
        if progress is None:
            return TaskProgress(task)
        if progress.state in DONE_STATES and self._is_unchanged(task, new_plan):
            return progress
        if progress.has_ended_before and progress.state != "failed":
            progress.worker = None  # Only one with unfinished work is resumed.
        progress.has_ended_before = False
        progress.task = task
        progress.since = None  # The move below is not logged, so it must add no time.
        progress.move(TaskMoved(task=task.id, state="pending"))
        return progress

    def _is_unchanged(self, task: Task, new_plan: Plan) -> bool:
        old_plan = self.plan
        if old_plan is None or task != self.tasks[task.id].task:
            return False
        return _checks_covering(task, old_plan) == _checks_covering(task, new_plan)

    def _carry_over_check(self, check: Check, new_plan: Plan) -> CheckProgress:
        progress = self.checks.get(check.id)
        if progress is None or progress.check != check:
            # A tick in the file is only a claim, and counts for nothing where a command decides.
            claimed = check.id in new_plan.ticked and not check.run
            return CheckProgress(check, mark="claimed" if claimed else None)
        if any(self.tasks[id].state == "pending" for id in check.covers):
            return CheckProgress(check, baseline=progress.baseline, flagged=progress.flagged)
        return progress


def _count_towards_task(
    entry: TurnStarted | Result | ToolFinished | Spent, task: TaskProgress
) -> None:
    """Adds time, edits or tokens to the current task. Its clock runs only during turns."""
    match entry:
        case TurnStarted():
            task.since = entry.at
        case Result():
            task.stop_clock(entry.at)
        case ToolFinished():
            for change in entry.changes:
                counts = {change.path: (change.added, change.removed)}
                task.edits = add_line_counts(task.edits, counts)
        case Spent():
            task.tokens += entry.usage.input_tokens + entry.usage.output_tokens
        case _:
            assert_never(entry)


def _checks_covering(task: Task, plan: Plan) -> set[Check]:
    return {check for check in plan.checks if task.id in check.covers}
