"""Puts what the verifier found beside the tests that it is about."""

import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from pilothouse.core.protocol.proof import Proof
from pilothouse.tui.panes.changes.notes import DiffNote
from pilothouse.tui.panes.changes.syntax import is_definition
from pilothouse.tui.panes.changes.versions import Versions

_MOST_NOTES: Final = 50
_MOST_VERDICTS: Final = 20
_OLD_FAILURE: Final = "·"
_WORST_FIRST: Final = f"✗!◆{_OLD_FAILURE}"
_TEST_NAME: Final = re.compile(r"\b[tT]est\w+")


class _Fact(NamedTuple):
    """One thing that a verdict says of a test."""

    glyph: str
    tone: str
    text: str
    files: tuple[str, ...]
    """As the runner names them. unittest names a module instead, and Go a package."""
    test_names: tuple[str, ...]
    source: str = "Verifier"

    def may_be_about(self, path: str) -> bool:
        names_no_file = not any("." in file.rpartition("/")[2] for file in self.files)
        return self.is_about(path) or (names_no_file and "test" in path.lower())

    def is_about(self, path: str) -> bool:
        module = path.removesuffix(".py").replace("/", ".")
        return any(
            f"/{path}".endswith(f"/{file}") or f".{module}".endswith(f".{file}")
            for file in self.files
            if "." in file or path.endswith(".py")
        )


class VerifierFindings:
    """The session's verdicts, looked up by file."""

    def __init__(self, proofs: Sequence[Proof], *, is_stale: bool) -> None:
        """`proofs` has one for each request, the oldest first. `is_stale` is about the last."""
        facts: dict[str, _Fact] = {}
        for age, proof in enumerate(reversed(proofs[-_MOST_VERDICTS:])):
            # What failed for an earlier request is no news: a later verdict would say so again.
            lasting = proof.model_copy(update={"failing": (), "old_failures": ()})
            for found in _facts_of(lasting if age else proof):
                fact = found
                if age:
                    fact = found._replace(source="Verifier, for an earlier request")
                elif is_stale:
                    fact = found._replace(source="Verifier, before the last change", tone="muted")
                facts.setdefault(f"{fact.files} {fact.text}", fact)
        self._facts = sorted(facts.values(), key=lambda fact: _WORST_FIRST.index(fact.glyph))

    def marks_of(self, path: str) -> list[tuple[str, str]]:
        """Returns the glyph and the tone of each kind of finding in a file, the worst first.

        An old failure is marked only where nothing else is.
        """
        tones: dict[str, str] = {}
        for fact in self._facts:
            if fact.is_about(path) and not (tones and fact.glyph == _OLD_FAILURE):
                tones.setdefault(fact.glyph, fact.tone)
        return list(tones.items())

    def notes_on(self, versions: Versions) -> Iterator[DiffNote]:
        path = versions.file.path
        candidates = [fact for fact in self._facts if fact.may_be_about(path)]
        for fact in candidates[:_MOST_NOTES]:
            line = _line_of_test(versions.new, fact.test_names)
            if line is not None or fact.is_about(path):
                yield DiffNote(
                    f"{fact.glyph} {fact.source}: {fact.text}", tone=fact.tone, line=line
                )


def _facts_of(proof: Proof) -> Iterator[_Fact]:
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
        yield _fact_on(test, _OLD_FAILURE, "muted", f"{_name_of(test)} fails as it did before.")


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
