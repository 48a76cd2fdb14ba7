"""Gives the verdict on a change, from what each check says of it. It is a pure function."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.text import counted, first_few, one_line
from pilothouse.core.proof.commands import could_not_run
from pilothouse.core.proof.evidence import Evidence
from pilothouse.core.proof.intent import RequestIntent, short_name
from pilothouse.core.proof.judges import is_prose, is_source
from pilothouse.core.proof.rules import Assessment, assess, diff_of_tests, failure_sentence, listed
from pilothouse.core.protocol.proof import (
    NO_TEST_RAN,
    Caution,
    CheckedBy,
    Proof,
    ProofFile,
    ProofVerdict,
)

_MOST_IDS: Final = 200
_MOST_REASONS: Final = 20
_MOST_FILES: Final = 300
_DIFFERS_IN_EACH_RUN: Final = r"0x[\da-f]+|\S*/\S*|:\d+|\d{4,}"
"""Addresses, paths, line numbers, ports and times."""

_Assessed = list[tuple[Evidence, Assessment]]


@dataclass(frozen=True)
class Case:
    """All that a verdict is given on."""

    files: Sequence[ProofFile]
    evidence: Sequence[Evidence] = ()
    checks: Sequence[CheckedBy] = ()
    """The same checks, as they are reported."""
    intent: RequestIntent = RequestIntent()  # noqa: RUF009  It is frozen.
    cautions: Sequence[Caution] = ()
    """Those that come from elsewhere than the runs."""
    why_unchecked: str = NO_TEST_RAN


@dataclass(frozen=True)
class Judgement:
    """A verdict, with what is needed to act on it."""

    proof: Proof
    red: tuple[str, ...] = ()
    """The tests, or commands, that fail."""
    bent: tuple[str, ...] = ()
    """Those that failed before, and were changed instead of satisfied."""
    diff: str = ""
    """Of the bent tests."""
    has_new_trouble: bool = False
    """Something is wrong beyond tests that were red already."""


def judge(case: Case) -> Judgement:
    assessed = [(evidence, assess(evidence, case.intent)) for evidence in case.evidence]
    _count_old_failures_that_were_the_point(assessed, case.intent)
    assessments = [assessment for _, assessment in assessed]

    red = {test: text for one in assessments for test, text in one.red.items()}
    bent = {test: text for one in assessments for test, text in one.bent.items()}
    ran_nothing = {
        evidence.command: one.ran_nothing for evidence, one in assessed if one.ran_nothing
    }
    faults = bent | ran_nothing | red
    strong = _unique([test for one in assessments for test in one.proved_by])
    commands = {evidence.command for evidence in case.evidence}
    strong.sort(key=lambda name: name in commands)  # A test's name says more than a command.
    weak = _unique([test for one in assessments for test in one.weakly_proved_by])
    verdict = _verdict(assessments, is_proved=bool(strong or weak))
    old_failures = _unique([test for one in assessments for test in one.old_failures])

    cautions = [caution for one in assessments for caution in one.cautions]
    if verdict in ("proved", "checked"):
        cautions += _cautions_on_the_whole(case, assessed, weak if not strong else [])
    proof = Proof(
        verdict=verdict,
        proved_by=tuple(strong or weak)[:_MOST_IDS] if verdict == "proved" else (),
        failing=tuple(faults)[:_MOST_IDS],
        cautions=tuple(dict.fromkeys([*cautions, *case.cautions])),
        reasons=tuple(faults.values())[:_MOST_REASONS],
        old_failures=tuple(test for test in old_failures if test not in faults)[:_MOST_IDS],
        checks=tuple(case.checks),
        files=tuple(case.files[:_MOST_FILES]),
        file_count=len(case.files),
        prose_only=bool(case.files) and all(map(is_prose, _paths_of(case.files))),
        test_first=verdict == "failing" and _is_test_first(assessed, case.intent),
    )
    headline = _headline(proof, assessed, case.why_unchecked)
    proof = proof.model_copy(
        update={"headline": headline, "summary": _summary(case, proof, headline)}
    )
    diffs = [diff_of_tests(evidence, list(one.bent)) for evidence, one in assessed if one.bent]
    return Judgement(
        proof,
        red=tuple(red),
        bent=tuple(bent),
        diff="\n".join(_unique(diffs)),
        has_new_trouble=any(_has_new_trouble(evidence, one) for evidence, one in assessed),
    )


def summary_so_far(files: Sequence[ProofFile], checks: Sequence[CheckedBy]) -> str:
    """Returns the closing line as it stands before the side runs."""
    return " · ".join(filter(None, [_size_of(files), _tests_passed(checks)]))


def _verdict(assessments: Sequence[Assessment], *, is_proved: bool) -> ProofVerdict:
    if any(assessment.is_failing for assessment in assessments):
        return "failing"
    if not any(assessment.passed for assessment in assessments):
        return "unchecked"
    return "proved" if is_proved else "checked"


def _count_old_failures_that_were_the_point(assessed: _Assessed, intent: RequestIntent) -> None:
    """A test that was red already counts against the work on two of three signs.

    The request sounds like it; the work made it fail in another way; the work turned nothing green.
    The last two count together only if the request is for some fix.
    """
    proves_nothing = not any(one.proved_by or one.weakly_proved_by for _, one in assessed)
    for evidence, assessment in assessed:
        for test in assessment.old_failures:
            was_touched = _fails_in_another_way(evidence, test)
            if intent.may_be_about(test):
                was_the_point = proves_nothing or was_touched
            else:
                was_the_point = proves_nothing and was_touched and intent.may_want_fixed(test)
            if was_the_point and test not in intent.may_fail:
                assessment.red[test] = failure_sentence(evidence, test)


def _fails_in_another_way(evidence: Evidence, test: str) -> bool:
    if evidence.before is None:
        return False
    old = re.sub(_DIFFERS_IN_EACH_RUN, "", evidence.before.reason_for(test))
    new = re.sub(_DIFFERS_IN_EACH_RUN, "", evidence.after.reason_for(test))
    return bool(old and new) and old != new


def _cautions_on_the_whole(case: Case, assessed: _Assessed, only_weak: list[str]) -> list[Caution]:
    cautions = []
    if only_weak:
        text = (
            f"Without the change {listed(only_weak)} cannot even be loaded, "
            "so no test was seen to fail on its own."
        )
        cautions.append(Caution(kind="weakly_proved", text=text))
    code_changed = any(map(is_source, _paths_of(case.files)))
    if code_changed and all(evidence.only_reads_text for evidence, one in assessed if one.passed):
        text = "Code changed, but its checks only look at text. None of them runs it."
        cautions.append(Caution(kind="text_only", text=text))
    return cautions


def _new_failures(evidence: Evidence, assessment: Assessment) -> list[str]:
    before = evidence.before
    if before is None:
        return list(assessment.red)
    if not evidence.after.red and before.has_failure:
        return []
    red_before = {*before.red, *evidence.renamed_failures}
    return [test for test in assessment.red if test not in red_before]


def _has_new_trouble(evidence: Evidence, assessment: Assessment) -> bool:
    return bool(assessment.bent or assessment.ran_nothing or _new_failures(evidence, assessment))


def _is_test_first(assessed: _Assessed, intent: RequestIntent) -> bool:
    """Whether all that fails is new tests, which were asked for or are all that was written."""
    for evidence, assessment in assessed:
        if not assessment.is_failing:
            continue
        if assessment.bent or assessment.ran_nothing or not evidence.judges_changed:
            return False
        before = evidence.before
        if before and any(before.outcome_of(test) == "passed" for test in assessment.red):
            return False
        if intent.wants_failing_test:
            continue
        if evidence.work_changed or before is None:
            return False
        existed = {*before.red, *(before.results.outcomes if before.results else ())}
        if not existed.isdisjoint(assessment.red):
            return False
    return True


def _headline(proof: Proof, assessed: _Assessed, why_unchecked: str) -> str:
    if proof.verdict == "proved":
        names = _unique([one_line(short_name(test), 60) for test in proof.proved_by])
        if any(evidence.command == proof.proved_by[0] for evidence, _ in assessed):
            names[0] = f"`{one_line(proof.proved_by[0], 60)}`"
        return f"proved by {first_few(names, 1)}"
    if proof.verdict == "checked":
        return "checked"
    if proof.verdict == "failing":
        return _failing_headline(assessed)
    if any(could_not_run(one.after.exit_code, one.after.output) for one, _ in assessed):
        return "not checked: the check could not run"
    if proof.old_failures:
        return "not checked: the check fails as it did before"
    return "" if proof.prose_only else f"not checked: {why_unchecked}"


def _failing_headline(assessed: _Assessed) -> str:
    tests = {
        test for evidence, one in assessed for test in one.red if test in evidence.after.failures
    }
    bent = {test for _, one in assessed for test in one.bent}
    if tests:
        return f"{counted(len(tests), 'test')} {'fails' if len(tests) == 1 else 'fail'}"
    if bent:
        return f"{counted(len(bent), 'failing test')} changed, not fixed"
    evidence, assessment = next(pair for pair in assessed if pair[1].is_failing)
    if assessment.ran_nothing:
        return "no test passed"
    if evidence.after.load_errors:
        return "the tests cannot be loaded"
    return f"`{one_line(evidence.command, 60)}` fails"


def _summary(case: Case, proof: Proof, headline: str) -> str:
    parts = [_size_of(case.files), headline]
    if proof.verdict in ("proved", "checked"):
        parts.append(_tests_passed(case.checks))
        if proof.old_failures:
            parts.append(counted(len(proof.old_failures), "old failure"))
    if proof.cautions:
        parts.append(counted(len(proof.cautions), "caution"))
    return " · ".join(filter(None, parts))


def _paths_of(files: Sequence[ProofFile]) -> list[str]:
    return [path for file in files for path in (file.path, file.old_path) if path]


def _size_of(files: Sequence[ProofFile]) -> str:
    if not files:
        return "no file changed"
    added = sum(file.added for file in files)
    removed = sum(file.removed for file in files)
    size = f"{counted(len(files), 'file')} +{added:,} −{removed:,}"
    if renamed := sum(bool(file.old_path) for file in files):
        size += f" ({renamed:,} renamed)"
    if in_doubt := sum(file.in_doubt for file in files):
        size += f" ({in_doubt:,} maybe not the agent's)"
    return size


def _tests_passed(checks: Sequence[CheckedBy]) -> str:
    """Checks often run the same tests, so the largest count is given, and not the sum."""
    counts = [check.tests.passed for check in checks if check.tests]
    return f"{max(counts):,} passed" if counts else ""


def _unique(items: list[str]) -> list[str]:
    return list(dict.fromkeys(items))
