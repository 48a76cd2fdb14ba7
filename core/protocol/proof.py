"""The verdict on a change, and the events on the way to it."""

from typing import Final, Literal

from pilothouse.core.protocol.base import Entry, Frozen

ProofVerdict = Literal["proved", "checked", "unchecked", "failing"]
WORST_FIRST: Final[tuple[ProofVerdict, ...]] = ("failing", "unchecked", "checked", "proved")
CautionKind = Literal[
    "expectation_changed",
    "weakly_proved",
    "unchecked_task",
    "text_only",
    "flaky",
    "needs_ignored_file",
    "not_compared",
]
CheckSource = Literal["plan", "goal", "agent", "project", "model", "earlier", "session"]
"""`model` is the model's last test command, and `earlier` another of its own that had failures.

`session` is for a landing: a check that this session's verdict or an earlier landing rested on.
"""
SideRun = Literal["control", "before", "original_tests", "without_change", "without_ignored"]
NO_TEST_RAN: Final = "no test ran"


class Caution(Frozen):
    """Something to know before you trust a verdict. It never changes a turn's status."""

    kind: CautionKind
    text: str
    diff: str = ""
    """Of the tests that it is about."""


class TestCounts(Frozen):
    """What a test runner reported in one run."""

    __test__ = False  # Or pytest would take it for a class of tests.

    passed: int
    failed: int
    skipped: int
    failures: dict[str, str] = {}
    """The first tests that failed or could not be loaded, each with its reason if one was given."""
    saved: str | None = None
    """The file with every test's outcome."""

    @property
    def has_failures(self) -> bool:
        """Whether a test failed, or could not be loaded."""
        return bool(self.failed or self.failures)

    @property
    def is_empty(self) -> bool:
        return not (self.passed or self.skipped or self.has_failures)

    @property
    def in_words(self) -> str:
        """A phrase such as `2 failed, 212 passed`, for the person and the model alike."""
        if not (self.passed or self.failed or self.skipped):
            return NO_TEST_RAN
        parts = [f"{self.passed:,} passed"]
        if self.failed:
            parts.insert(0, f"{self.failed:,} failed")
        if self.skipped:
            parts.append(f"{self.skipped:,} skipped")
        return ", ".join(parts)


class CheckedBy(Frozen):
    """One command that a verdict rests on, as it ran on the final files."""

    id: str
    command: str
    source: CheckSource
    ok: bool
    tests: TestCounts | None = None
    seconds: float = 0.0


class ProofFile(Frozen):
    """One changed file, with the numbers of lines added and removed."""

    path: str
    added: int
    removed: int
    old_path: str = ""
    """Where it was, if it was renamed."""
    in_doubt: bool = False
    """Some or all of the change may not be the agent's."""


class Proof(Frozen):
    """The verdict on a change. It comes from runs that the engine made, never from the model.

    `proved`: the checks pass on the final files, and something in them fails without the change.
    `checked`: they pass, but nothing shows that they need the change.
    `unchecked`: no check ran on the final files.
    `failing`: a test fails, none ran, or a test that failed was bent instead of satisfied.
    """

    verdict: ProofVerdict
    proved_by: tuple[str, ...] = ()
    """Tests' ids, or commands where the runner is not known."""
    failing: tuple[str, ...] = ()
    cautions: tuple[Caution, ...] = ()
    summary: str = ""
    """The closing line, such as `3 files +7 −2 · proved by test_discount · 214 passed`."""
    headline: str = ""
    """The verdict's part of that line, such as `2 tests fail`."""
    reasons: tuple[str, ...] = ()
    """One sentence for each thing that makes it `failing`."""
    old_failures: tuple[str, ...] = ()
    """Tests that fail as they did before the change."""
    checks: tuple[CheckedBy, ...] = ()
    files: tuple[ProofFile, ...] = ()
    """The first few hundred."""
    file_count: int = 0
    prose_only: bool = False
    """Only documents changed, so there was nothing to check."""
    test_first: bool = False
    """All that fails is new tests, and the work was to write them."""

    def reaches(self, required: ProofVerdict) -> bool:
        return WORST_FIRST.index(self.verdict) >= WORST_FIRST.index(required)


class Verified(Entry):
    """The engine gave a verdict on the files as they are. A turn's last one is in its `result`."""

    type: Literal["verified"] = "verified"
    proof: Proof


class TestsExcused(Entry):
    """The person lets these tests fail, or be changed, for the rest of the present request."""

    __test__ = False

    type: Literal["tests_excused"] = "tests_excused"
    tests: tuple[str, ...]
    may: Literal["fail", "change"]


class Comparing(Frozen):
    """A check runs on another version of the tree. With no `run`, the last of those has ended."""

    type: Literal["comparing"] = "comparing"
    check: str = ""
    run: SideRun | None = None
    summary: str = ""
    """What is known so far, such as `3 files +7 −2 · 214 passed`."""


ProofEntry = Verified | TestsExcused
