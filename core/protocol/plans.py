"""A plan, and the events of its life."""

from typing import Literal

from pilothouse.core.protocol.base import Entry, Frozen
from pilothouse.core.protocol.proof import TestCounts

TaskState = Literal["pending", "in_progress", "validating", "done", "failed", "skipped", "waived"]
Access = Literal["network", "full"]


class Task(Frozen):
    """One piece of a plan's work."""

    id: str
    title: str
    detail: str = ""
    """What whoever does it needs to know, in Markdown."""
    after: tuple[str, ...] | None = None
    """The earlier tasks that it needs. None means all of them, so it never runs beside those."""


class Check(Frozen):
    """A condition that shows whether some of a plan's tasks are done.

    The engine verifies it by the command in `run`. With no command, it can only be claimed by the
    model, or confirmed or waived by a person.
    """

    id: str
    covers: tuple[str, ...]
    """The ids of the tasks that it proves."""
    condition: str
    run: str | None = None
    access: Access | None = None
    timeout: float | None = None
    remarks: str = ""
    """The plan file's `evidence:` and `metric:` fields."""
    may_change: tuple[str, ...] = ()
    """The tests, or files of tests, that the work is allowed to change though they fail now."""


class Plan(Frozen):
    """The tasks that a piece of work is made of, and the checks that prove it."""

    title: str
    detail: str = ""
    decisions: str = ""
    critique: str = ""
    """What was made of each finding. Like the two above, it is Markdown."""
    tasks: tuple[Task, ...]
    checks: tuple[Check, ...] = ()
    ticked: tuple[str, ...] = ()
    """The ids whose boxes were ticked in the file."""


class FileTask(Frozen):
    """A task that was read from a plan in another format, and where the file has it."""

    task: Task
    first_line: int
    last_line: int
    done: bool = False


class PlanImported(Entry):
    """The person gave a plan in another format. Nothing changes until a draft of it is approved."""

    type: Literal["plan_imported"] = "plan_imported"
    name: str
    """The file, as the person named it."""
    title: str
    text: str
    tasks: tuple[FileTask, ...] = ()
    """Empty if its shape is not plain, so that the model must draft them."""
    saved_as: str = ""
    """A copy in the project, which the model can read wherever the file itself is."""

    @property
    def is_all_done(self) -> bool:
        return bool(self.tasks) and all(one.done for one in self.tasks)

    @property
    def tasks_to_do(self) -> tuple[Task, ...]:
        """Those that are not ticked. If every one is, they are all to be checked."""
        open_tasks = tuple(one.task for one in self.tasks if not one.done)
        return open_tasks or tuple(one.task for one in self.tasks)


class PlanDrafted(Entry):
    """A version of the plan was written. It is a draft until it is approved."""

    type: Literal["plan_drafted"] = "plan_drafted"
    version: int
    plan: Plan
    by: Literal["model", "person"] = "model"
    path: str = ""
    text: str = ""
    """What the file held, for telling whether it has been edited since."""
    warnings: tuple[str, ...] = ()


class PlanApproved(Entry):
    """The waiting draft became the plan. Only a person, or their flag, causes this."""

    type: Literal["plan_approved"] = "plan_approved"
    version: int
    by: Literal["person", "flag"]
    tree: str | None = None
    workers: bool = False
    """The engine gives each task to a fresh worker."""


class DraftClosed(Entry):
    """The waiting draft was not approved: it was sent back, sent to critics, or discarded."""

    type: Literal["draft_closed"] = "draft_closed"
    outcome: Literal["sent_back", "critiqued", "discarded"]
    comment: str = ""


class PlanClosed(Entry):
    """Work on the approved plan ended."""

    type: Literal["plan_closed"] = "plan_closed"
    outcome: Literal["finished", "stopped", "discarded"]


class PlanReopened(Entry):
    """A closed plan is in force again, so that it can be verified, reviewed or continued."""

    type: Literal["plan_reopened"] = "plan_reopened"


class TaskMoved(Entry):
    """A task of the plan changed its state."""

    type: Literal["task_moved"] = "task_moved"
    task: str
    state: TaskState
    note: str = ""
    tree: str | None = None
    """The checkpoint at which work on it began or ended."""
    files: dict[str, tuple[int, int]] | None = None
    """Lines added and removed in each file since work on it began."""


class CheckStarted(Entry):
    """The engine began to run a check's command."""

    type: Literal["check_started"] = "check_started"
    check: str
    command: str
    access: Access | None = None
    timeout: float | None = None
    baseline: bool = False
    """It runs at approval, before any work."""


class CheckFinished(Entry):
    """A check's command ended. `ok` says whether the check passed."""

    type: Literal["check_finished"] = "check_finished"
    check: str
    ok: bool
    exit_code: int | None
    ending: str
    """How the command ended, in words."""
    output: str
    seconds: float
    baseline: bool = False
    interrupted: bool = False
    refused: bool = False
    """A rule or the person did not let it run."""
    tests: TestCounts | None = None
    """Set if it ran a test runner that is known."""
    saved: str | None = None
    fingerprint: str | None = None
    """Stands for the files as the command left them."""
    reused: bool = False
    """The same command had just run on the same files, so this is that run's result."""


class CheckMarked(Entry):
    """A check was marked without being run.

    The model can only claim it, and a reviewer judge it. A person confirms or waives it, and the
    engine finds it stuck.
    """

    type: Literal["check_marked"] = "check_marked"
    check: str
    mark: Literal["claimed", "confirmed", "waived", "stuck", "judged"]


class ChecksFlagged(Entry):
    """The run changed or deleted files that checks rest on. They are listed by the check's id."""

    type: Literal["checks_flagged"] = "checks_flagged"
    files: dict[str, tuple[str, ...]]


class Decided(Entry):
    """A question of the model's was answered, by the person or by taking its recommendation."""

    type: Literal["decided"] = "decided"
    question: str
    answer: str
    by: Literal["person", "recommendation"]
    for_the_rest: bool = False
    """Recommendations are to be taken until the person next writes."""


class Finding(Frozen):
    """A problem or a question that a critic or a reviewer raised."""

    id: str
    severity: Literal["high", "medium", "low", "unrated", "question"]
    evidence: str
    fix: str = ""


class FindingsReported(Entry):
    """Critics finished reading a plan, or reviewers finished reading the work."""

    type: Literal["findings_reported"] = "findings_reported"
    on: Literal["plan", "work"]
    findings: tuple[Finding, ...]


PlanEntry = (
    PlanDrafted
    | PlanApproved
    | DraftClosed
    | PlanClosed
    | PlanReopened
    | TaskMoved
    | CheckStarted
    | CheckFinished
    | CheckMarked
    | ChecksFlagged
    | Decided
    | FindingsReported
    | PlanImported
)
