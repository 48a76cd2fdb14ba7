"""Where one task or one check stands."""

from dataclasses import dataclass, field
from typing import Final, Literal

from pilothouse.core.protocol.plans import Check, CheckFinished, Task, TaskMoved, TaskState

WORKING: Final = {"in_progress", "validating"}
FINISHED: Final = {"done", "skipped", "waived"}
SAME_FAILURES: Final = 3
ALL_FAILURES: Final = 10

CheckStatus = Literal["verified", "failed", "confirmed", "claimed", "waived", "open"]
LineCounts = dict[str, tuple[int, int]]


@dataclass
class TaskProgress:
    task: Task
    state: TaskState = "pending"
    note: str = ""
    seconds: float = 0.0
    """Time spent on it, up to `since`."""
    since: float | None = None
    tokens: int = 0
    tree: str | None = None
    """The checkpoint at which the present spell of work began."""
    settled: LineCounts = field(default_factory=dict)
    edits: LineCounts = field(default_factory=dict)
    """What the file tools did in this spell. A checkpoint, which sees commands too, replaces it."""

    @property
    def files(self) -> LineCounts:
        return summed(self.settled, self.edits)

    def seconds_at(self, now: float) -> float:
        return self.seconds + (0 if self.since is None else now - self.since)

    def move(self, entry: TaskMoved) -> None:
        working = entry.state in WORKING
        if working and self.state not in WORKING:
            self.tree = entry.tree
        elif not working:
            self.settled = summed(self.settled, self.edits if entry.files is None else entry.files)
            self.edits, self.tree = {}, None
        self.seconds, self.since = self.seconds_at(entry.at), entry.at if working else None
        self.state, self.note = entry.state, entry.note


def summed(one: LineCounts, other: LineCounts) -> LineCounts:
    total = dict(one)
    for path, (added, removed) in other.items():
        before = total.get(path, (0, 0))
        total[path] = before[0] + added, before[1] + removed
    return total


@dataclass
class CheckProgress:
    check: Check
    running: bool = False
    result: CheckFinished | None = None
    baseline: CheckFinished | None = None
    mark: Literal["claimed", "confirmed", "waived"] | None = None
    flagged: tuple[str, ...] = ()
    failures: int = 0
    same_failures: int = 0
    """In a row, with no file changed between them."""

    @property
    def status(self) -> CheckStatus:
        if self.result and self.result.ok:
            return "verified"
        return self.mark or ("failed" if self.result else "open")

    @property
    def passed_before(self) -> bool:
        return self.baseline is not None and self.baseline.ok

    @property
    def stuck(self) -> str | None:
        if self.status != "failed":
            return None
        if self.same_failures >= SAME_FAILURES:
            return f"{self.check.id} failed {self.same_failures} times with no file changed."
        return f"{self.check.id} failed {self.failures} times." * (self.failures >= ALL_FAILURES)

    def finish(self, run: CheckFinished) -> None:
        self.running = False
        if run.interrupted:
            return
        if run.baseline:
            self.baseline = run
            return
        last, self.result = self.result, run
        if not run.ok:
            again = last and not last.ok and last.fingerprint == run.fingerprint
            self.same_failures = self.same_failures + 1 if again else 1
            self.failures += 1
