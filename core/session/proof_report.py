"""A verdict as Markdown fit for a pull request, whole or in the parts that a report is made of."""

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.text import counted, fenced
from pilothouse.core.protocol.proof import CheckedBy, CheckSource, Proof, ProofFile, ProofVerdict
from pilothouse.core.protocol.questions import DOUBT_DESCRIPTIONS
from pilothouse.core.session.markdown import (
    bullets,
    code,
    document,
    escape,
    section,
    table,
)
from pilothouse.core.session.proof_words import VERDICT_NAMES, is_exempt, verdict_mark

_MEANINGS: Final[dict[ProofVerdict, str]] = {
    "proved": "The checks pass on the final files, and something in them fails without the change.",
    "checked": "The checks pass on the final files, but nothing shows that they need the change.",
    "unchecked": "No check passed on the final files.",
    "failing": "The checks do not hold on the final files.",
}
_SOURCES: Final[dict[CheckSource, str]] = {
    "plan": "the plan",
    "goal": "the goal",
    "agent": "a sub-agent's task",
    "project": "the project",
    "model": "the model's last test run",
    "earlier": "an earlier test run",
    "session": "a session's own verdict",
}
_MOST_FILES: Final = 50
_MOST_TESTS: Final = 20


class Gap(NamedTuple):
    """One thing that is not proved."""

    sentence: str
    """In Markdown, on one line."""
    exhibit: str = ""
    """A block that shows it, such as a diff."""


def proof_markdown(proof: Proof) -> str:
    """Returns the headline, the files, the evidence, and all that is not proved."""
    return document(
        [
            f"## {verdict_label(proof)}",
            verdict_sentence(proof),
            *section("### What changed", file_blocks(proof)),
            *section("### Evidence", evidence_blocks(proof)),
            *section("### Not proved", gap_blocks(gaps_of(proof))),
        ]
    )


def verdict_label(proof: Proof) -> str:
    """Returns a mark and a word or two, such as `✓ Proved`."""
    if is_exempt(proof):
        return "Nothing to check"
    return f"{verdict_mark(proof)} {VERDICT_NAMES[proof.verdict].capitalize()}"


def verdict_sentence(proof: Proof) -> str:
    """Returns the closing line, and what the verdict means."""
    meaning = _MEANINGS[proof.verdict]
    if is_exempt(proof):
        meaning = "Only documents changed."
    elif proof.test_first:
        meaning = "Only new tests fail, and the work was to write them."
    return f"{escape(proof.summary)}. {meaning}" if proof.summary else meaning


def file_blocks(proof: Proof) -> list[str]:
    files = proof.files[:_MOST_FILES]
    items = [_file_item(file) for file in files]
    if (unlisted_count := proof.file_count - len(files)) > 0:
        items.append(counted(unlisted_count, "more file"))
    return [bullets(items)] if items else []


def _file_item(file: ProofFile) -> str:
    item = code(file.path)
    if file.added or file.removed:
        item += f" +{file.added:,} −{file.removed:,}"
    if file.old_path:
        item += f", renamed from {code(file.old_path)}"
    return f"{item} ({DOUBT_DESCRIPTIONS['unsure']})" if file.in_doubt else item


def evidence_blocks(proof: Proof, *, but_for: CheckSource | None = None) -> list[str]:
    """Returns what proves the change, and the checks' runs, but for those from one source."""
    blocks = []
    if proof.proved_by:
        items = _code_items(proof.proved_by)
        blocks += ["Failing without the change, and passing with it:", bullets(items)]
    if checks := [check for check in proof.checks if check.source != but_for]:
        rows = [_check_row(check) for check in checks]
        blocks.append(table(("Command", "From", "Result", "Tests", "Time"), rows))
    for check in checks:
        if "\n" in check.command:
            blocks += [f"{escape(check.id)} runs:", fenced(check.command)]
    return blocks


def gaps_of(proof: Proof) -> list[Gap]:
    """Returns all that the verdict leaves unproved, the gravest first."""
    gaps = [Gap(f"✗ {escape(reason)}") for reason in proof.reasons]
    if proof.verdict == "failing" and not gaps:
        gaps.append(Gap(f"✗ Failing: {listed_as_code(proof.failing)}"))
    elif proof.verdict == "unchecked" and not proof.prose_only:
        gaps.append(Gap("No check vouches for this change."))
    elif proof.verdict == "checked" and proof.file_count and not proof.prose_only:
        gaps.append(Gap("No test was seen to fail without the change. That suits a refactor."))
    for caution in proof.cautions:
        exhibit = fenced(caution.diff, "diff") if caution.diff else ""
        gaps.append(Gap(f"⚠ {escape(caution.text)}", exhibit))
    if proof.old_failures:
        gaps.append(Gap(f"Still failing, and not counted: {listed_as_code(proof.old_failures)}"))
    return gaps


def gap_blocks(gaps: Iterable[Gap]) -> list[str]:
    """Returns the gaps as lists, each of which ends where an exhibit has to be shown."""
    blocks = []
    sentences = []
    for gap in gaps:
        sentences.append(gap.sentence)
        if gap.exhibit:
            blocks += [bullets(sentences), gap.exhibit]
            sentences = []
    return [*blocks, bullets(sentences)] if sentences else blocks


def listed_as_code(names: Sequence[str]) -> str:
    return ", ".join(_code_items(names))


def _code_items(names: Sequence[str]) -> list[str]:
    items = [code(name) for name in names[:_MOST_TESTS]]
    if len(names) > _MOST_TESTS:
        items.append(f"{len(names) - _MOST_TESTS:,} more")
    return items


def _check_row(check: CheckedBy) -> list[str]:
    # A runner can report a failure and still exit with 0.
    passed = check.ok and not (check.tests and check.tests.failed)
    return [
        f"{escape(check.id)}, see below" if "\n" in check.command else code(check.command),
        _SOURCES[check.source],
        "✓ passed" if passed else "✗ failed",
        check.tests.in_words if check.tests else "",
        format_duration(check.seconds),
    ]
