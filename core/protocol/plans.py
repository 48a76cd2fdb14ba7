"""A plan, and the events of its life."""

from typing import Literal

from pilothouse.core.protocol.base import Entry, Frozen

TaskState = Literal["pending", "in_progress", "validating", "done", "failed", "skipped"]
Access = Literal["network", "full"]


class Task(Frozen):
    id: str
    title: str


class Check(Frozen):
    id: str
    covers: tuple[str, ...]
    condition: str
    run: str | None = None
    access: Access | None = None
    timeout: float | None = None


class Plan(Frozen):
    title: str
    detail: str = ""
    tasks: tuple[Task, ...]
    checks: tuple[Check, ...] = ()


class PlanDrafted(Entry):
    type: Literal["plan_drafted"] = "plan_drafted"
    version: int
    plan: Plan


class PlanApproved(Entry):
    """The waiting draft became the plan. Only a person, or their flag, causes this."""

    type: Literal["plan_approved"] = "plan_approved"
    version: int
    by: Literal["person", "flag"]


class DraftClosed(Entry):
    type: Literal["draft_closed"] = "draft_closed"
    outcome: Literal["sent_back", "discarded"]
    comment: str = ""


class PlanClosed(Entry):
    type: Literal["plan_closed"] = "plan_closed"
    outcome: Literal["finished", "stopped", "discarded"]


class TaskMoved(Entry):
    type: Literal["task_moved"] = "task_moved"
    task: str
    state: TaskState
    note: str = ""


class CheckStarted(Entry):
    type: Literal["check_started"] = "check_started"
    check: str
    command: str


class CheckFinished(Entry):
    type: Literal["check_finished"] = "check_finished"
    check: str
    ok: bool
    exit_code: int | None
    ending: str
    """How the command ended, in words."""
    output: str
    seconds: float


PlanEntry = (
    PlanDrafted | PlanApproved | DraftClosed | PlanClosed | TaskMoved | CheckStarted | CheckFinished
)
