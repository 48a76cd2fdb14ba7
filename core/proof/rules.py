"""Judges one check by its runs. Everything here is a pure function.

A check is *failing* if one of these holds, unless the person has excused the test:

1. The runner reports a failure, whatever the exit code. Under a check whose source is in
   `FORGIVES_OLD_FAILURES`, a test that was red before and that the work did not set out to fix is
   only mentioned.
2. A test runner passed no test, or gave no results where there were some before.
3. A test that was red is now gone or skipped, or passes only in its edited form. It is *bent*.

A test that went from green to red falls under the first. Otherwise the check *proves* the change if
something in it fails without the change.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.text import clip, counted, first_few, one_line
from pilothouse.core.proof.commands import could_not_run, tests_not_found
from pilothouse.core.proof.evidence import Evidence, Run, turned_green
from pilothouse.core.proof.intent import RequestIntent, is_among
from pilothouse.core.protocol.proof import Caution, CheckSource

FORGIVES_OLD_FAILURES: Final[tuple[CheckSource, ...]] = ("project", "earlier", "session")
_MOST_NAMED: Final = 5
_LONGEST_DIFF: Final = 6000


@dataclass
class Assessment:
    """What one check says of the change."""

    red: dict[str, str] = field(default_factory=dict)
    """Rule 1. Each test, or the command if it names none, with a sentence."""
    ran_nothing: str = ""
    """Rule 2, as a sentence."""
    bent: dict[str, str] = field(default_factory=dict)
    """Rule 3."""
    old_failures: list[str] = field(default_factory=list)
    passed: bool = False
    """Something ran and passed, and nothing above holds."""
    proved_by: list[str] = field(default_factory=list)
    weakly_proved_by: list[str] = field(default_factory=list)
    cautions: list[Caution] = field(default_factory=list)

    @property
    def is_failing(self) -> bool:
        return bool(self.red or self.ran_nothing or self.bent)


def assess(evidence: Evidence, intent: RequestIntent) -> Assessment:
    assessment = assess_final_run(evidence, intent)
    if assessment.passed:
        _compare_with_old_tests(evidence, intent, assessment)
        _recall_what_a_subagent_bent(evidence, intent, assessment)
        assessment.passed = not assessment.is_failing
    elif evidence.is_out_of_date:
        _find_tests_left_behind(evidence, intent, assessment)
    if assessment.passed:
        _find_proof(evidence, assessment)
        assessment.cautions += _cautions_on_a_pass(evidence)
    if evidence.not_compared:
        text = f"{_quoted(evidence)} was not compared with the old code: {evidence.not_compared}."
        assessment.cautions.append(Caution(kind="not_compared", text=text))
    return assessment


def assess_final_run(evidence: Evidence, intent: RequestIntent) -> Assessment:
    """Applies the rules that need only the run on the final files, and the one before the work."""
    after = evidence.after
    assessment = Assessment()
    if evidence.is_out_of_date:
        pass  # Its tests may have been scratch files that are gone, so only named failures count.
    elif after.red:
        _sort_failures(evidence, intent, assessment)
    elif after.passed_no_test:
        assessment.ran_nothing = _ran_nothing(evidence)
    elif after.has_failure:
        _judge_by_exit_code(evidence, intent, assessment)
    something_passed = after.is_green or (bool(after.red) and after.passed_count > 0)
    assessment.passed = something_passed and not assessment.is_failing
    return assessment


def failure_sentence(evidence: Evidence, test: str) -> str:
    after = evidence.after
    if test == evidence.command:
        return f"{_quoted(evidence)} {after.ending}."
    verb = "cannot be loaded" if test in after.load_errors else "fails"
    reason = after.reason_for(test)
    return f"{test} {verb}: {one_line(reason, 200)}" if reason else f"{test} {verb}."


def diff_of_tests(evidence: Evidence, tests: Sequence[str]) -> str:
    """Returns the diffs of the files that hold these tests, or else of every changed judge."""
    diffs = evidence.judge_diffs
    paths = [path for path in diffs if any(is_among(test, [path]) for test in tests)] or list(diffs)
    return clip(
        "\n".join(f"--- {path}\n+++ {path}\n{diffs[path]}" for path in paths), _LONGEST_DIFF
    )


def listed(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMED)


def _sort_failures(evidence: Evidence, intent: RequestIntent, assessment: Assessment) -> None:
    after = evidence.after
    red_before = {*evidence.before.red, *evidence.renamed_failures} if evidence.before else set()
    forgiven = red_before if evidence.source in FORGIVES_OLD_FAILURES else set()
    for test in after.red:
        if test in intent.may_fail or (test in forgiven and not intent.names(test)):
            assessment.old_failures.append(test)
        else:
            assessment.red[test] = failure_sentence(evidence, test)
    has_unnamed_failures = after.passed_count > 0 and not after.is_green_but_for(after.red)
    if has_unnamed_failures and not assessment.red:
        assessment.red[evidence.command] = failure_sentence(evidence, evidence.command)


def _judge_by_exit_code(evidence: Evidence, intent: RequestIntent, assessment: Assessment) -> None:
    command = evidence.command
    before = evidence.before
    is_old = (
        evidence.source in FORGIVES_OLD_FAILURES
        and before is not None
        and before.has_failure
        and _line_shapes(evidence.after) <= _line_shapes(before)
    )
    if command in intent.may_fail or (is_old and not intent.names(command)):
        assessment.old_failures.append(command)
    else:
        assessment.red[command] = failure_sentence(evidence, command)


def _line_shapes(run: Run) -> set[str]:
    """Returns the output's lines, without the numbers that any edit or any second run changes."""
    return set(re.sub(r"\d+", "0", run.output).splitlines())


def _ran_nothing(evidence: Evidence) -> str:
    skipped = evidence.after.skipped_count
    detail = f"{counted(skipped, 'test')} skipped" if skipped else "it found none"
    return f"{_quoted(evidence)} passed no test: {detail}."


def _compare_with_old_tests(
    evidence: Evidence, intent: RequestIntent, assessment: Assessment
) -> None:
    before = evidence.before
    original = evidence.original_tests
    if before is None or original is None:
        return
    if before.results and before.results.total and evidence.after.results is None:
        assessment.ran_nothing = f"{_quoted(evidence)} ran tests before the change, and now none."
        return

    unseen = []
    for test, sentence in _bent_tests(evidence, before, original).items():
        if _may_change(evidence, test, intent.may_change) or test in intent.may_fail:
            continue
        if _may_change(evidence, test, [*intent.may_change, *intent.may_change_unseen]):
            unseen.append(test)
        else:
            assessment.bent[test] = sentence
    changed = _changed_expectations(evidence, before, original)
    changed = [test for test in changed if not _may_change(evidence, test, intent.may_change)]
    if changed:
        text = f"Green before, but failing in the original form on the new code: {listed(changed)}."
        assessment.cautions.append(_expectation_changed(evidence, changed, text))
    if unseen:
        text = f"Red before, and changed as the plan said: {listed(unseen)}."
        assessment.cautions.append(_expectation_changed(evidence, unseen, text))
    if not assessment.bent and (skipped := _skipped_by_the_work(before, original)):
        text = f"{skipped} passed before, and in its original form is skipped on the new code."
        assessment.cautions.append(Caution(kind="expectation_changed", text=text))


def _recall_what_a_subagent_bent(
    evidence: Evidence, intent: RequestIntent, assessment: Assessment
) -> None:
    """A test that was written earlier in the request is in no old tree, so no run shows this."""
    reason = evidence.bent_by_subagent
    is_excused = bool(intent.may_change)
    if not reason or not evidence.judges_changed or assessment.is_failing or is_excused:
        return
    if evidence.changed_since_subagent:
        text = f"A sub-agent changed a test to pass {_quoted(evidence)}: {reason}"
        assessment.cautions.append(_expectation_changed(evidence, [], text))
    else:
        assessment.bent[evidence.command] = reason


def _find_tests_left_behind(
    evidence: Evidence, intent: RequestIntent, assessment: Assessment
) -> None:
    """Rule 3 for a command that finds no test now. A red test may have moved, if it was fixed."""
    if evidence.before is None or evidence.original_tests is None:
        return
    allowed = [*intent.may_change, *intent.may_change_unseen]
    fixed = evidence.fixed_tests
    for test in evidence.before.failures:
        if not (test in fixed or test in intent.may_fail or _may_change(evidence, test, allowed)):
            assessment.bent[test] = f"{test} failed before, and is now gone or skipped."


def _may_change(evidence: Evidence, test: str, patterns: Collection[str]) -> bool:
    """If the test's id names no changed file, the patterns must give every judge that changed."""
    if is_among(test, patterns):
        return True
    paths = list(evidence.judge_diffs)
    if not paths or any(is_among(test, [path]) for path in paths):
        return False
    return all(is_among(path, patterns) for path in paths)


def _bent_tests(evidence: Evidence, before: Run, original: Run) -> dict[str, str]:
    after = evidence.after
    fixed = set(evidence.fixed_tests)
    still_red = {*after.red, *evidence.renamed_failures.values()}
    bent = {}
    for test in before.failures:
        if test not in still_red and (how := _how_bent(evidence, original, test, test in fixed)):
            bent[test] = f"{test} failed before, and {how}."
    # Tests that were yet to be written could not be loaded either, but nobody bent those.
    none_was_there = could_not_run(before.exit_code, before.output)
    missing = before.load_errors if none_was_there else tests_not_found(before.output)
    for name in before.load_errors:
        if name in original.red and name not in after.red and name not in missing:
            bent[name] = (
                f"{name} could not be loaded before, and in its original form still cannot."
            )
        elif _is_skipped_whole(after, name):
            bent[name] = f"{name} could not be loaded before, and is now skipped."
    for test in _red_behind_load_errors(before, original):
        if test not in after.red:
            bent[test] = f"{test} could not be loaded before, and fails in its original form."
    if not before.red and not original.red and _only_new_judges_pass(before, original, after):
        sentence = "failed before, and passes only with the edited tests or scripts"
        bent[evidence.command] = f"{_quoted(evidence)} {sentence}."
    return bent


def _is_skipped_whole(run: Run, module: str) -> bool:
    if run.results is None or not run.results.names_every_pass:
        return False
    outcomes = run.results.outcomes
    return {outcomes[test] for test in outcomes if is_among(test, [module])} == {"skipped"}


def _skipped_by_the_work(before: Run, original: Run) -> str:
    """Names the green tests that the new code makes skip themselves, if there are any."""
    if before.results is None or original.skipped_count <= before.skipped_count:
        return ""
    if before.results.names_every_pass and original.results and original.results.names_every_test:
        passed = [test for test in before.results.outcomes if before.outcome_of(test) == "passed"]
        return listed([test for test in passed if original.outcome_of(test) == "skipped"])
    ran_before = before.test_count - before.skipped_count
    return "A test" if original.test_count - original.skipped_count < ran_before else ""


def _red_behind_load_errors(before: Run, original: Run) -> list[str]:
    """Returns the tests that fail in their original form, now that they can be loaded."""
    if not before.load_errors:
        return []
    new_failures = [test for test in original.failures if test not in before.failures]
    if before.passed_count == 0:
        return new_failures
    return [test for test in new_failures if is_among(test, before.load_errors)]


def _how_bent(evidence: Evidence, original: Run, test: str, is_fixed: bool) -> str:
    """Returns nothing if the test was fairly made to pass."""
    results = evidence.after.results
    outcome = evidence.after.outcome_of(test)
    if outcome == "skipped":
        return "is now skipped"
    if is_fixed:
        # With as many passes as in the original form, an id that vanished was only renamed.
        is_there = outcome == "passed" or evidence.after.passed_count >= original.passed_count
        return "" if is_there else "is now gone"
    if outcome == "passed":
        return "passes only in its edited form"
    if results and not results.names_every_test:
        return "is now gone or skipped, or passes only in its edited form"
    return "is now gone"


def _only_new_judges_pass(before: Run, original: Run, after: Run) -> bool:
    """Rule 3 by exit codes. A check that did not exist yet had no red test to bend."""
    if before.passed_no_test or could_not_run(before.exit_code, before.output):
        return False
    return before.has_failure and original.has_failure and not after.has_failure


def _changed_expectations(evidence: Evidence, before: Run, original: Run) -> list[str]:
    if original.red:
        known = {*before.red, *evidence.after.red, *_red_behind_load_errors(before, original)}
        return [test for test in original.red if test not in known]
    if original.has_failure and not before.has_failure:
        return [evidence.command]
    return []


def _expectation_changed(evidence: Evidence, tests: Sequence[str], text: str) -> Caution:
    return Caution(kind="expectation_changed", text=text, diff=diff_of_tests(evidence, tests))


def _find_proof(evidence: Evidence, assessment: Assessment) -> None:
    if not evidence.work_changed:
        return
    after = evidence.after
    without = evidence.without_change
    assessment.proved_by = evidence.fixed_tests
    if assessment.proved_by or without is None:
        return
    assessment.proved_by = turned_green(without, after)
    if assessment.proved_by:
        return
    assessment.weakly_proved_by = [name for name in without.load_errors if name not in after.red]
    if without.red or without.is_green or not after.is_green:
        return
    if without.passed_no_test or could_not_run(without.exit_code, without.output):
        assessment.weakly_proved_by = [evidence.command]
    else:
        assessment.proved_by = [evidence.command]


def _cautions_on_a_pass(evidence: Evidence) -> list[Caution]:
    cautions = []
    command = _quoted(evidence)
    if evidence.was_flaky and evidence.after.is_green:
        text = f"{command} failed, and then passed on the same files."
        cautions.append(Caution(kind="flaky", text=text))
    bare = evidence.side_runs.get("without_ignored")
    if bare and not bare.is_green and not bare.agrees_with(evidence.after):
        text = f"{command} fails without {listed(evidence.ignored_files)}, which git ignores."
        cautions.append(Caution(kind="needs_ignored_file", text=text))
    without = evidence.without_change
    passes_on_old_code = without is not None and without.agrees_with(evidence.after)
    if evidence.work_changed and evidence.may_see_real_tree and passes_on_old_code:
        text = f"{command} passes in a copy with the old code, but may have loaded the new there."
        cautions.append(Caution(kind="not_compared", text=text))
    return cautions


def _quoted(evidence: Evidence) -> str:
    return f"`{one_line(evidence.command, 80)}`"
