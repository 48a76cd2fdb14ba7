"""Gathers what runners report: first for one run of one runner, then for a whole command."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.proof.results import TestOutcome, TestResults

MAX_NAMES: Final = 250_000
"""The most names that any one table keeps, so that endless output cannot fill the memory."""
UNFINISHED: Final = "The run ended before this finished."

_LONGEST_REASON: Final = 200
# Of two reports on one test, the higher stands.
_RANK: Final[Mapping[TestOutcome, int]] = {"skipped": 0, "passed": 1, "failed": 2}


class RunReport:
    """What one runner has reported so far, in one run."""

    def __init__(self) -> None:
        self.outcomes: dict[str, TestOutcome] = {}
        self.load_errors: dict[str, None] = {}
        self.reasons: dict[str, str] = {}
        self.counts: Mapping[TestOutcome, int] | None = None
        """The runner's own counts. Without them, the named tests are counted."""
        self._uses: Counter[str] = Counter()

    @property
    def is_empty(self) -> bool:
        return self.counts is None and not self.outcomes and not self.load_errors

    def record(self, id: str, outcome: TestOutcome) -> None:
        """Notes a report on a test, which may have had one already."""
        if id in self.outcomes:
            self.outcomes[id] = max(outcome, self.outcomes[id], key=_RANK.__getitem__)
        elif _has_room(self.outcomes, outcome):
            self.outcomes[id] = outcome

    def record_another(self, name: str, outcome: TestOutcome) -> str:
        """Notes a test whose name others may share, and returns its id: `name`, `name #2`..."""
        id = name
        if name in self.outcomes:
            self._uses[name] += 1
            id = f"{name} #{self._uses[name] + 1}"
        self.record(id, outcome)
        return id

    def record_load_error(self, name: str, reason: str = "") -> None:
        if len(self.load_errors) < MAX_NAMES:
            self.load_errors[name] = None
            self.explain(name, reason)

    def explain(self, id: str, reason: str) -> None:
        """Keeps the first reason that is given for a failure or a load error."""
        if (line := one_line(reason, _LONGEST_REASON)) and len(self.reasons) < MAX_NAMES:
            self.reasons.setdefault(id, line)

    def named_counts(self) -> Counter[TestOutcome]:
        return Counter(self.outcomes.values())


def _has_room(outcomes: Mapping[str, TestOutcome], outcome: TestOutcome) -> bool:
    # No flood of passes may crowd out a failure.
    limit = 2 * MAX_NAMES if outcome == "failed" else MAX_NAMES
    return len(outcomes) < limit


class Tally:
    """The sum of a command's runs. A test that two runs name counts once, and a failure stands."""

    def __init__(self, root: PurePath | None = None) -> None:
        self._root = root
        self._sum = RunReport()
        self._counts: Counter[TestOutcome] = Counter()
        self.has_runs = False

    def add(self, run: RunReport) -> None:
        """Adds a run that has ended. An empty one was some other program's output."""
        if run.is_empty:
            return
        self.has_runs = True
        named = run.named_counts()
        counts = Counter(named if run.counts is None else run.counts)
        counts["failed"] = max(counts["failed"], named["failed"])
        for id, outcome in run.outcomes.items():
            if earlier := self._sum.outcomes.get(id):
                counts[min(outcome, earlier, key=_RANK.__getitem__)] -= 1
            self._sum.record(id, outcome)
            if outcome == "failed":
                self._sum.explain(id, run.reasons.get(id, ""))
        self._counts.update(counts)
        for name in run.load_errors:
            self._sum.record_load_error(self._relative(name), run.reasons.get(name, ""))

    def _relative(self, name: str) -> str:
        """Returns a name that is the same in every copy of the tree."""
        path = PurePath(name)
        if not path.is_absolute():
            return name
        if self._root and path.is_relative_to(self._root):
            return str(path.relative_to(self._root))
        return path.name

    def results(self) -> TestResults:
        return TestResults(
            outcomes=self._sum.outcomes,
            passed=max(0, self._counts["passed"]),
            failed=max(0, self._counts["failed"]),
            skipped=max(0, self._counts["skipped"]),
            load_errors=tuple(self._sum.load_errors),
            reasons=self._sum.reasons,
        )
