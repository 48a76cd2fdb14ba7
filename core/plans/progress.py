"""Where one task or one check stands."""

from dataclasses import dataclass, field
from typing import Final, Literal

from pilothouse.core.protocol.plans import (
    Check,
    CheckFinished,
    CheckMarked,
    Task,
    TaskMoved,
    TaskState,
)

WORKING_STATES: Final = {"in_progress", "validating"}
FINISHED_STATES: Final = {"done", "skipped", "waived"}
DONE_STATES: Final = {"done", "waived"}
"""The finished states that count towards a plan's being done."""

# A check counts as stuck at either of these.
_MAX_FAILURES_WITHOUT_CHANGE: Final = 3
_MAX_FAILURES: Final = 10

CheckStatus = Literal["verified", "failed", "confirmed", "judged", "claimed", "waived", "open"]
LineCounts = dict[str, tuple[int, int]]
"""The lines added and removed, by path."""


@dataclass
class TaskProgress:
    """A task's state, and what has been spent on it and changed for it.

    A task can be worked on in several attempts, each from `in_progress` until it stops.
    """

    task: Task
    state: TaskState = "pending"
    note: str = ""
    seconds: float = 0.0
    """Time spent on it, up to `since`."""
    since: float | None = None
    """When its clock was started, if that is running."""
    tokens: int = 0
    tree: str | None = None
    """The checkpoint at which the present attempt began."""
    began: int = 0
    """The id of the entry with which the present attempt began."""
    worker: str | None = None
    """The sub-agent that it was given to, if workers carry out the plan."""
    has_worker_at_work: bool = False
    has_ended_before: bool = False
    """It has been done, failed or skipped since the plan was last approved."""
    earlier_changes: LineCounts = field(default_factory=dict)
    """What the attempts that have ended changed."""
    edits: LineCounts = field(default_factory=dict)
    """What file tools did in this attempt. A checkpoint, which sees commands too, replaces it."""

    @property
    def files(self) -> LineCounts:
        return add_line_counts(self.earlier_changes, self.edits)

    def seconds_at(self, now: float) -> float:
        if self.since is None:
            return self.seconds
        return self.seconds + (now - self.since)

    def stop_clock(self, now: float) -> None:
        self.seconds = self.seconds_at(now)
        self.since = None

    def move(self, entry: TaskMoved) -> None:
        self.stop_clock(entry.at)
        if entry.state in WORKING_STATES:
            self.since = entry.at
            if self.state not in WORKING_STATES:
                self.tree = entry.tree
                self.began = entry.id
        else:
            self._end_attempt(self.edits if entry.files is None else entry.files)
        if entry.state in ("done", "failed", "skipped"):
            self.has_ended_before = True
        self.state = entry.state
        self.note = entry.note

    def give_to(self, worker: str, now: float) -> None:
        self.worker = worker
        self.has_worker_at_work = True
        self.since = now

    def take_from_worker(self, now: float) -> None:
        self.has_worker_at_work = False
        self.stop_clock(now)

    def _end_attempt(self, changes: LineCounts) -> None:
        self.earlier_changes = add_line_counts(self.earlier_changes, changes)
        self.edits = {}
        self.tree = None


def add_line_counts(first: LineCounts, second: LineCounts) -> LineCounts:
    total = dict(first)
    for path, (added, removed) in second.items():
        added_before, removed_before = total.get(path, (0, 0))
        total[path] = (added_before + added, removed_before + removed)
    return total


@dataclass
class CheckProgress:
    """What is known of a check, from its runs and from what others have said of it."""

    check: Check
    running: bool = False
    result: CheckFinished | None = None
    """Its last run that was neither interrupted nor the baseline."""
    baseline: CheckFinished | None = None
    """Its run at approval, before any work."""
    mark: Literal["claimed", "confirmed", "waived", "judged"] | None = None
    flagged: tuple[str, ...] = ()
    """The files that it rests on and that the work has changed."""
    failures: int = 0
    failures_without_change: int = 0
    """Failures in a row, with no file changed between them."""

    @property
    def status(self) -> CheckStatus:
        if self.result and self.result.ok:
            return "verified"
        if self.mark:
            return self.mark
        return "failed" if self.result else "open"

    @property
    def is_settled_by_person(self) -> bool:
        return self.mark in ("confirmed", "waived")

    @property
    def is_for_a_reviewer(self) -> bool:
        """Whether a reviewer may judge it: neither a command nor the person decides it."""
        return not self.check.run and not self.is_settled_by_person

    @property
    def passed_before(self) -> bool:
        """Whether it passed before any work was done, so that a pass proves little."""
        return self.baseline is not None and self.baseline.ok

    @property
    def stuck_reason(self) -> str | None:
        """Why trying again looks hopeless, if it does."""
        if self.status != "failed":
            return None
        id = self.check.id
        if self.failures_without_change >= _MAX_FAILURES_WITHOUT_CHANGE:
            return f"{id} failed {self.failures_without_change} times with no file changed."
        if self.failures >= _MAX_FAILURES:
            return f"{id} failed {self.failures} times."
        return None

    def record_run(self, run: CheckFinished) -> None:
        self.running = False
        if run.interrupted:
            return
        if run.baseline:
            self.baseline = run
            return
        previous = self.result
        self.result = run
        if run.ok:
            return
        self.failures += 1
        if previous and not previous.ok and previous.fingerprint == run.fingerprint:
            self.failures_without_change += 1
        else:
            self.failures_without_change = 1

    def record_mark(self, entry: CheckMarked) -> None:
        if entry.mark == "stuck":
            # It has been reported, so the count starts again.
            self.failures = 0
            self.failures_without_change = 0
            return
        if not self._takes(entry.mark):
            return
        self.mark = entry.mark
        if entry.mark == "waived" and self.status == "verified":
            self.result = None  # It will not run again, so that pass goes stale.

    def forget_judgement(self) -> None:
        if self.mark == "judged":
            self.mark = None

    def _takes(self, mark: str) -> bool:
        """The person's word beats a reviewer's, which beats the model's."""
        if mark == "claimed":
            return self.mark is None
        if mark == "judged":
            return self.is_for_a_reviewer
        return True
