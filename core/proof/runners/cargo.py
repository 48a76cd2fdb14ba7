"""Reads the output of `cargo test`.

Cargo names a test binary, which then prints `running N tests`, a line for each test, what the
failed ones printed, their names, and its counts. That list of names decides what failed.

An id starts with the file for an integration test or a doc test, and with the crate for a unit
test. Rust tells doc tests apart by their lines, which move, so here they are numbered instead.
"""

import re
from collections import Counter
from typing import Final

from pilothouse.core.proof.results import TestOutcome
from pilothouse.core.proof.runners.parser import Display, Parser, counts_in
from pilothouse.core.proof.runners.tally import MAX_NAMES, UNFINISHED

_OUTCOMES: Final[dict[str, TestOutcome]] = {
    "ok": "passed",
    "FAILED": "failed",
    "ignored": "skipped",
}
_TARGET: Final = re.compile(
    r" +Running (?:(?P<unit>unittests )?(?P<file>\S+\.rs) \(|`).*/(?P<binary>\w+)-[0-9a-f]{16}\b"
)
_RUNNING: Final = re.compile(r"running (\d{1,12}) tests?$")
_TEST: Final = re.compile(
    r"test (?P<name>.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. (?P<rest>.*)"
)
_STATUS: Final = re.compile(r"(ok|FAILED|ignored)(?:, .*| <[\d.]+s>)?$")
_CAPTURED: Final = re.compile(r"---- (?P<name>.+) stdout ----$")
_PANIC: Final = re.compile(r"thread '.*panicked at (?P<rest>.*)")
_COUNTS: Final = re.compile(r"test result: (?:ok|FAILED)\. \d+ passed; ")
_DOC_TEST: Final = re.compile(r"(?P<file>.+?) - (?P<item>.*?) ?\(line (?P<line>\d{1,12})\)$")
_BINARY_FAILED: Final = re.compile(r"error: (?:doc)?test failed, to rerun pass ")
_COMPILER_ERROR: Final = re.compile(r"error(?:\[E\d+\])?: (?P<message>.*)")
_NOT_COMPILED: Final = re.compile(
    r"error: could not compile `(?P<crate>[\w-]+)` "
    r'\((?:test "(?P<test>[^"]+)"|(?:lib|\w+ "[^"]+") test)\)'
)


class _Binary:
    """The output of one test binary."""

    def __init__(self, size: int | None) -> None:
        self.size = size
        """How many tests it said that it has, unless the start of the output is missing."""
        self.outcomes: dict[str, TestOutcome] = {}
        self.reasons: dict[str, str] = {}
        self.running = ""
        self.listed_failures: list[str] = []
        self.is_past_tests = False
        self._is_in_list = False
        self._speaker = ""
        self._follows_panic = False

    def read(self, line: str) -> Display:
        if line in ("failures:", "successes:"):
            self.is_past_tests = True
            self._is_in_list = line == "failures:"
            self.listed_failures.clear()
        elif not self.is_past_tests:
            return self._read_progress(line)
        elif captured := _CAPTURED.match(line):
            self._is_in_list = False
            self._speaker = captured["name"]
        elif self._is_in_list and line.startswith("    "):
            if len(self.listed_failures) < MAX_NAMES:
                self.listed_failures.append(line.strip())
        elif line and len(self.reasons) < MAX_NAMES:
            self._read_captured(line)
        return "show"

    def _read_progress(self, line: str) -> Display:
        if test := _TEST.match(line):
            self.running = test["name"]
            line = test["rest"]
        elif line.endswith(" --- FAILED"):  # As -q prints it.
            self.running = line.removesuffix(" --- FAILED")
            line = "FAILED"
        if self.running and (status := _STATUS.match(line)):
            if len(self.outcomes) < MAX_NAMES:
                self.outcomes[self.running] = _OUTCOMES[status[1]]
            self.running = ""
            if status[1] == "ok":
                return "hide"
        return "show"

    def _read_captured(self, line: str) -> None:
        panic = _PANIC.match(line)
        if self._follows_panic or line.startswith(("Error: ", "note: test did not panic")):
            self.reasons[self._speaker] = line[:400]
        elif panic:
            self.reasons[self._speaker] = panic["rest"][:400]
        elif line.startswith("error"):
            self.reasons.setdefault(self._speaker, line[:400])
        self._follows_panic = bool(panic and line.endswith(":"))

    def is_ended_by(self, counts: Counter[str]) -> bool:
        """Returns whether these are its own counts, and not ones that a test printed."""
        total = counts["passed"] + counts["failed"] + counts["ignored"] + counts["measured"]
        has_failure = "failed" in self.outcomes.values()
        return self.size in (None, total) and (counts["failed"] > 0 or not has_failure)


class CargoParser(Parser):
    """Reads `cargo test` with Rust's own test harness. One run spans all of its binaries."""

    OPENING = (
        r" +(?:Running [^\n]*-[0-9a-f]{16}|Doc-tests |Finished )|running \d+ tests?$|test result: "
        r"|failures:$|error(?:\[E\d+\])?: "
    )

    def _reset(self) -> None:
        super()._reset()
        self._target = ""
        self._binary: _Binary | None = None
        self._counts: Counter[TestOutcome] = Counter()
        self._compiler_error = ""

    @property
    def is_quoting(self) -> bool:
        return self._binary is not None and self._binary.size is not None

    def read(self, line: str) -> Display:
        display = self._read(line)
        self.is_open = bool(self._binary or self._target)
        return display

    def _read(self, line: str) -> Display:
        if _COUNTS.match(line):
            self._read_counts(counts_in(line))
        elif self.is_quoting and self._binary and self._binary.is_past_tests:
            return self._binary.read(line)
        elif crash := _BINARY_FAILED.search(line):
            if self._binary:
                self._binary.read(line[: crash.start()])  # The crash left that line open.
            self._abandon_binary(has_failed=True)
        elif target := _target(line):
            self._abandon_binary(has_failed=False)
            self._target = target
        elif self.is_quoting and self._binary:
            return self._binary.read(line)
        elif running := _RUNNING.match(line):
            self._binary = _Binary(int(running[1]))
        elif self._binary or line == "failures:":
            self._binary = self._binary or _Binary(size=None)
            return self._binary.read(line)
        else:
            self._read_build(line)
        return "show"

    def _read_build(self, line: str) -> None:
        # Only a test target shows that this is `cargo test`, and not `cargo build`.
        if failure := _NOT_COMPILED.match(line):
            crate = failure["crate"].replace("-", "_")
            name = f"tests/{failure['test']}.rs" if failure["test"] else crate
            self._run.record_load_error(name, self._compiler_error)
        elif error := _COMPILER_ERROR.match(line):
            if not error["message"].startswith(("could not compile", "aborting")):
                self._compiler_error = error["message"]
        elif line.lstrip().startswith("Finished "):  # Cargo is run once more.
            self.close()

    def _read_counts(self, counts: Counter[str]) -> None:
        binary = self._binary or _Binary(size=None)
        if not binary.is_ended_by(counts):
            return
        for name in binary.listed_failures:
            binary.outcomes[name] = "failed"
        self._end_binary(
            binary,
            {"passed": counts["passed"], "failed": counts["failed"], "skipped": counts["ignored"]},
        )

    def _abandon_binary(self, *, has_failed: bool) -> None:
        """Ends a binary that gave no counts: it crashed, or it has a harness of its own."""
        binary = self._binary
        if binary is None or binary.size is None:
            if has_failed and self._target:
                self._run.record_load_error(self._target)
            self._binary = None
            self._target = ""
            return
        if binary.running:
            binary.outcomes[binary.running] = "failed"
            binary.reasons[binary.running] = UNFINISHED
        elif self._target or has_failed:
            self._run.record_load_error(self._target or "(a test binary)", UNFINISHED)
        self._end_binary(binary, dict(Counter(binary.outcomes.values())))

    def _end_binary(self, binary: _Binary, counts: dict[TestOutcome, int]) -> None:
        for name in sorted(binary.outcomes, key=_line_of_doc_test):
            id = self._run.record_another(_id(self._target, name), binary.outcomes[name])
            if binary.outcomes[name] == "failed":
                self._run.explain(id, binary.reasons.get(name, ""))
        self._counts.update(counts)
        self._run.counts = self._counts
        self._binary = None
        self._target = ""

    def close(self) -> None:
        self._abandon_binary(has_failed=False)
        super().close()


def _target(line: str) -> str:
    """Returns the name of the test binary that this line announces, if it does."""
    if line.startswith("   Doc-tests "):
        return f"{line.split()[-1]} (doc tests)"
    target = _TARGET.match(line)
    if not target:
        return ""
    return target["file"] if target["file"] and not target["unit"] else target["binary"]


def _line_of_doc_test(name: str) -> int:
    doc_test = _DOC_TEST.match(name)
    return int(doc_test["line"]) if doc_test else 0


def _id(target: str, name: str) -> str:
    if doc_test := _DOC_TEST.match(name):
        return f"{doc_test['file']}::{doc_test['item']} (doc)".replace(":: ", "::")
    return f"{target}::{name}" if target else name
