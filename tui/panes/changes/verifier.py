"""Puts what the verifier found beside the tests that it is about."""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from pilothouse.core.protocol.proof import Proof
from pilothouse.tui.panes.changes.notes import Note
from pilothouse.tui.panes.changes.syntax import is_definition
from pilothouse.tui.panes.changes.versions import Versions

_MOST_NOTES: Final = 50
_TEST_NAME: Final = re.compile(r"\b[tT]est\w+")


class _Fact(NamedTuple):
    """One thing that a verdict says of a test."""

    glyph: str
    tone: str
    text: str
    files: tuple[str, ...]
    """As the runner names them. unittest names a module instead, and Go a package."""
    test_names: tuple[str, ...]

    def is_about(self, path: str) -> bool:
        module = path.removesuffix(".py").replace("/", ".")
        return any(
            f"/{path}".endswith(f"/{file}") or f".{module}".endswith(f".{file}")
            for file in self.files
            if "." in file or path.endswith(".py")
        )


class VerifierFindings:
    """One verdict, looked up by file."""

    def __init__(self, proof: Proof | None, *, is_stale: bool) -> None:
        self._facts = list(_facts_of(proof)) if proof else []
        self._is_stale = is_stale

    def mark_of(self, path: str) -> tuple[str, str] | None:
        """Returns the glyph and the tone of the worst that was found in a file."""
        for fact in self._facts:
            if fact.is_about(path):
                return fact.glyph, "muted" if self._is_stale else fact.tone
        return None

    def notes_on(self, versions: Versions) -> Iterator[Note]:
        path = versions.file.path
        for fact in self._facts[:_MOST_NOTES]:
            is_named = fact.is_about(path)
            names_no_file = not any("." in file.rpartition("/")[2] for file in fact.files)
            if not (is_named or (names_no_file and "test" in path.lower())):
                continue
            line = _line_of_test(versions.new, fact.test_names)
            if is_named or line is not None:
                source = "Verifier, before the last change" if self._is_stale else "Verifier"
                tone = "muted" if self._is_stale else fact.tone
                yield Note(f"{fact.glyph} {source}: {fact.text}", tone=tone, line=line)


def _facts_of(proof: Proof) -> Iterator[_Fact]:
    """Yields the worst first."""
    for test in proof.failing:
        reason = next((reason for reason in proof.reasons if test in reason), "")
        yield _fact_on(test, "✗", "error", reason or f"{_name_of(test)} fails.")
    for caution in proof.cautions:
        in_diff = re.findall(r"^\+\+\+ (.+)$", caution.diff, re.MULTILINE)
        in_text = re.findall(r"([^\s,]+?)::", caution.text)
        names = _TEST_NAME.findall(re.sub(r"\S+::", "", caution.text))
        if in_diff or in_text:
            yield _Fact("!", "warning", caution.text, (*in_diff, *in_text), tuple(names))
    for test in proof.proved_by:
        text = f"{_name_of(test)} fails without the change, and passes with it."
        yield _fact_on(test, "◆", "success", text)
    for test in proof.old_failures:
        yield _fact_on(test, "·", "muted", f"{_name_of(test)} fails as it did before.")


def _fact_on(test: str, glyph: str, tone: str, text: str) -> _Fact:
    file, _, _ = test.partition("::")
    without_parameters, _, _ = _name_of(test).partition("[")
    return _Fact(glyph, tone, text, (file,), (without_parameters,))


def _name_of(test: str) -> str:
    return re.split(r"::| > ", test)[-1]


def _line_of_test(lines: list[str], names: tuple[str, ...]) -> int | None:
    for name in filter(None, names):
        whole_name = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        for number, line in enumerate(lines):
            if name in line and whole_name.search(line) and is_definition(line):
                return number
    return None
