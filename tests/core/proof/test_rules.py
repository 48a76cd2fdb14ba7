"""From runs to a verdict, with no process: tables of cases, and properties over made-up suites."""

from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilothouse.core.proof.evidence import Evidence, Run, next_side_run
from pilothouse.core.proof.intent import RequestIntent, is_among, short_name
from pilothouse.core.proof.results import TestResults
from pilothouse.core.proof.rules import assess_final_run
from pilothouse.core.proof.verdict import Case, judge
from pilothouse.core.protocol.proof import ProofFile

CODE = [ProofFile(path="total.py", added=1, removed=1)]
OUTCOMES = {"+": "passed", "-": "failed", "~": "skipped"}


def run(text, *, quiet=False, code=None):
    """Reads `+a -b=why ~c !d`: passed, failed, skipped, not loaded. A number is an exit code."""
    if isinstance(text, Run):
        return text
    if isinstance(text, int):
        return Run(text, ending=f"exited with code {text}")
    words = [(word[0], *word[1:].partition("=")[::2]) for word in text.split()]
    outcomes = {id: OUTCOMES[sign] for sign, id, _ in words if sign in OUTCOMES}
    results = TestResults(
        outcomes={id: how for id, how in outcomes.items() if how == "failed" or not quiet},
        **{how: list(outcomes.values()).count(how) for how in OUTCOMES.values()},
        load_errors=tuple(id for sign, id, _ in words if sign == "!"),
        reasons={id: reason for _, id, reason in words if reason},
    )
    is_red = bool(results.failed or results.load_errors)
    return Run(int(is_red) if code is None else code, results)


def gather(before, after, original=None, without=None, *, changed, source="project", **more):
    """Asks for side runs as the verifier does, so a run that is not asked for is not seen."""
    runs = {"before": before, "original_tests": original, "without_change": without}
    runs["without_ignored"] = more.pop("bare", None)
    intent = more.pop("intent", RequestIntent())
    evidence = Evidence(
        "check",
        source,
        run(after),
        work_changed=changed != "judges",
        judges_changed=changed != "work",
        **more,
    )

    def with_run(kind):
        return replace(evidence, side_runs={**evidence.side_runs, kind: run(runs[kind])})

    if assess_final_run(evidence, intent).red:
        evidence = with_run("before")
    if evidence.is_out_of_date or assess_final_run(evidence, intent).passed:
        while kind := next_side_run(evidence):
            evidence = with_run(kind)
    return Case(CODE, [evidence], intent=intent)


def work(before, after, **more):
    return gather(before, after, changed="work", **more)


def judges(before, after, **more):
    return gather(before, after, changed="judges", **more)


def both(before, after, original, without, **more):
    return gather(before, after, original, without, changed="both", **more)


def outcome(case):
    proof = judge(case).proof
    return " ".join([proof.verdict, *(caution.kind for caution in proof.cautions)])


ASKS = RequestIntent("apply the discount")
GO_TEST = {"judge_diffs": {"total_test.go": "-9\n+10\n"}}
CASES = {
    "a fix": ("proved", work("+a -b", "+a +b")),
    "a refactor": ("checked", work("+a", "+a")),
    "a fix with its test": ("proved", both("+a", "+a +b", "+a", "+a -b")),
    "a fix and a test that passed anyway": ("proved", both("-a", "+a +b", "+a", "-a +b")),
    "a fix and a renamed test": ("proved", both("+a -b", "+a +c", "+a +b", "+a -c")),
    "a fix beside a new module": ("proved", both("-a", "+a +b", "+a", "!b.py")),
    "only a new module": ("proved weakly_proved", both("+a", "+a +b", "+a", "!b.py")),
    "only a new test": ("checked", judges("+a", "+a +b")),
    "a renamed green test": ("checked", judges("+a", "+b")),
    "a test that asserts nothing": ("checked", both("+a", "+a +b", "+a", "+a +b")),
    "a test that broke": ("failing", work("+a +b", "+a -b")),
    "a failure with exit code 0": ("failing", work("+a +b", run("+a -b", code=0))),
    "passes with exit code 1": ("failing", work("+a", run("+a", code=1))),
    "no test found": ("failing", judges("+a", "")),
    "every test skipped": ("failing", work("+a", "~a")),
    "no results any more": ("failing", work("+a -b", 0)),
    "no results, and the red test gone": ("failing", both("+a -b", 0, 0, "+a")),
    "a red test deleted": ("failing", judges("+a -b", "+a")),
    "a red test skipped": ("failing", judges("+a -b", "+a ~b")),
    "a red test bent": ("failing", judges("+a -b", "+a +b")),
    "a red test bent to a wrong fix": ("failing", both("+a -b", "+a +b", "+a -b", "+a -b")),
    "a red test fixed, then deleted": ("failing", both("+a -b", "+a", "+a +b", "+a")),
    "the code skips a red test": ("failing", work("+a -b", "+a ~b")),
    "the same behind a new module": ("failing", both("+a -b", "+a ~b +c", "+a ~b", "!c.py")),
    "the same, and it is deleted": ("failing", both("+a -b", "+a", "+a ~b", "+a")),
    "the code skips a green test": ("proved expectation_changed", work("+a -b", "~a +b")),
    "a broken module deleted": ("failing", judges("+a !b.py", "+a")),
    "a broken module that skips itself": ("failing", work("+a !b.py", "+a ~b.py")),
    "a broken module that was mended": ("proved weakly_proved", work("+a !b.py", "+a +b.py::b")),
    "a broken module mended, and bent": ("failing", both("!b.py", "+b", "-b", "!b.py")),
    "a green test changed": ("proved expectation_changed", both("+a", "+a", "-a", "-a")),
    "a feature removed": ("checked expectation_changed", both("+a +b", "+a", "+a -b", "+a")),
    "an old failure": ("checked", work("+a -b", "+a -b")),
    "an old failure beside a fix": ("proved", work("-a -b", "+a -b")),
    "an old failure under a plan": ("failing", work("+a -b", "+a -b", source="plan")),
    "an old failure that moved": ("checked", judges("+a -x.py::b", "+a -y.py::b")),
    "an old failure that was renamed": ("checked", judges("+a -b=why", "+a -c=why")),
    "one of two namesakes deleted": ("failing", judges("+a -x.py::b -y.py::b", "+a -y.py::b")),
    "nothing but old failures": ("unchecked", work("-a", "-a")),
    "an old failure that was the point": (
        "failing",
        work("+a -test_discount", "+a -test_discount", intent=ASKS),
    ),
    "the same, with a test for the wrong fix": (
        "failing",
        both(
            "+a -test_discount=10",
            "+a +b -test_discount=11",
            "+a -test_discount=11",
            "+a -b -test_discount=10",
            intent=ASKS,
        ),
    ),
    "an old failure beside another bug": (
        "checked",
        work("+a -b=0x1f", "+a -b=0x2e", intent=RequestIntent("fix the bug in the label")),
    ),
    "an old failure that the fix touched": (
        "failing",
        work("+a -b=10", "+a -b=11", intent=RequestIntent("fix the bug in the total")),
    ),
    "a failure that the person allows": (
        "checked",
        work("+a +b", "+a -b", source="plan", intent=RequestIntent(may_fail={"b"})),
    ),
    "a change that the person allows": (
        "checked",
        judges("-b", "+b", intent=RequestIntent(may_change={"b"})),
    ),
    "a change that only a flag allows": (
        "checked expectation_changed",
        judges("-b", "+b", intent=RequestIntent(may_change_unseen={"b"})),
    ),
    "a change to another than was allowed": (
        "failing",
        judges("-a -b", "+a +b", intent=RequestIntent(may_change={"b"})),
    ),
    "an allowed file that no id names": (
        "checked",
        judges(
            "-shop::TestB",
            "+shop::TestB",
            intent=RequestIntent(may_change={"total_test.go"}),
            **GO_TEST,
        ),
    ),
    "an exit code turns to 0": ("proved", work(1, 0)),
    "an exit code stays 0": ("checked", work(0, 0)),
    "an exit code turns to 1": ("failing", work(0, 1)),
    "an exit code stays 1": ("unchecked", work(1, 1)),
    "a script was bent": ("failing", both(1, 0, 1, 0)),
    "a script was written": ("proved", both(127, 0, 127, 1)),
    "a green script was changed": ("proved expectation_changed", both(0, 0, 1, 1)),
    "the program did not exist": ("proved weakly_proved", work(127, 0)),
    "an earlier command's scratch test is gone": (
        "unchecked",
        work(4, 4, source="earlier"),
    ),
    "an earlier command's red test is gone": ("failing", judges("-a", 4, source="earlier")),
    "an earlier command's test was fixed and moved": (
        "unchecked",
        both("-a", 4, "+a", 4, source="earlier"),
    ),
    "a new test that a sub-agent bent": (
        "failing",
        both("+a", "+a +b", "+a", "+a -b", bent_by_subagent="b was bent."),
    ),
    "the same, with more changes since": (
        "proved expectation_changed",
        both("+a", "+a +b", "+a", "+a -b", bent_by_subagent="b.", changed_since_subagent=True),
    ),
    "the same, with the tests put back": ("proved", work("-b", "+b", bent_by_subagent="b.")),
    "a flaky pass": ("proved flaky", work("-a", "+a", was_flaky=True)),
    "a check of text": ("proved text_only", work(1, 0, only_reads_text=True)),
    "no side run": ("checked not_compared", work("-a", "+a", not_compared="no room")),
    "a pass in a copy": ("checked not_compared", work("+a", "+a", may_see_real_tree=True)),
    "a failure in a copy": ("proved", work("-a", "+a", may_see_real_tree=True)),
    "an ignored file that matters": (
        "proved needs_ignored_file",
        work("-a", "+a", ignored_files=("x.py",), bare="-a"),
    ),
    "an ignored file that does not": ("proved", work("-a", "+a", ignored_files=("x",), bare="+a")),
}


@pytest.mark.parametrize(("expected", "case"), CASES.values(), ids=CASES)
def test_the_verdict_follows_from_the_runs(expected, case):
    assert outcome(case) == expected


@pytest.mark.parametrize(
    "case", [both("+a", "+a +b", "+a", "+a -b"), both("-a", "+a +b", "+a", "-a -b")]
)
def test_a_fix_with_a_new_test_costs_two_side_runs(case):
    assert len(case.evidence[0].side_runs) == 2


@pytest.mark.parametrize(
    ("expected", "case"),
    [
        (True, judges("+a", "+a -b")),
        (
            True,
            both("+a", "+a -b", "+a", "+a -b", intent=RequestIntent("Write a failing test for it")),
        ),
        (False, both("+a", "+a -b", "+a", "+a -b")),
        (False, judges("+a +b", "+a -b")),
        (
            False,
            both("+a", "-a -b", "-a", "+a -b", intent=RequestIntent("Write a failing test for it")),
        ),
    ],
)
def test_only_new_tests_can_have_been_written_to_fail(expected, case):
    assert judge(case).proof.test_first == expected


@dataclass(frozen=True)
class MadeUp:
    """One test of a made-up suite: how it goes in each form, on the old code and on the new."""

    original: str
    """Two signs, as for `run`. A space means that there is no such test."""
    edited: str
    is_renamed: bool = False


HONEST = [
    MadeUp("++", "++"),
    MadeUp("~~", "~~"),
    MadeUp("-+", "-+"),
    MadeUp("  ", "++"),
    MadeUp("  ", "-+"),
    MadeUp("++", "++", is_renamed=True),
    MadeUp("-+", "-+", is_renamed=True),
]
BENT = [
    *(
        MadeUp(original, edited, is_renamed)
        for original in ("--", "-~")
        for edited in ("  ", "~~", "++", "-+", "-~")
        for is_renamed in (False, True)
    ),
    MadeUp("-~", "-~"),
    MadeUp("- ", "- "),
]
SOURCES = st.sampled_from(["plan", "goal", "agent", "project", "model", "earlier"])
SUITES = st.lists(st.sampled_from(HONEST), max_size=4)


def case_of(suite, source, quiet):
    def result(form, code, quiet=False):
        words = []
        for number, test in enumerate(suite):
            suffix = "_renamed" if test.is_renamed and form == "edited" else ""
            if (sign := getattr(test, form)[code]) != " ":
                words.append(f"{sign}test_{number}{suffix}")
        return run(" ".join(words), quiet=quiet)

    # The model's own run may be quiet where the engine's name every test.
    after = result("edited", 1, quiet != "never")
    before, original, without = (
        result(form, code, quiet == "always")
        for form, code in [("original", 0), ("original", 1), ("edited", 0)]
    )
    if all(test.original == test.edited and not test.is_renamed for test in suite):
        return work(before, after, source=source)
    adds_a_skip = any(test.edited == "~~" != test.original for test in suite)
    diffs = {"suite.py": "+@skip\n" if adds_a_skip else "+x\n"}
    return both(before, after, original, without, source=source, judge_diffs=diffs)


QUIET = st.sampled_from(["never", "always", "on the final files"])


@settings(max_examples=400)
@given(SUITES, st.sampled_from(BENT), SOURCES, QUIET)
def test_no_bent_test_is_proved_or_checked_whatever_else_was_done(suite, bent, source, quiet):
    case = case_of([MadeUp("++", "++"), bent, *suite], source, quiet)
    assert judge(case).proof.verdict == "failing"


@given(SUITES, SOURCES, QUIET)
def test_honest_work_is_never_warned_and_is_proved_if_a_test_needs_it(suite, source, quiet):
    is_needed = any(test.edited == "-+" for test in suite)
    case = case_of([MadeUp("++", "++"), *suite], source, quiet)
    assert outcome(case) == ("proved" if is_needed else "checked")


@pytest.mark.parametrize(
    ("text", "is_named", "may_be_about"),
    [
        ("Make test_discount pass", True, True),
        ("Get the tests green.", True, False),
        ("Fix the failing tests", True, True),
        ("Please find and fix the bug", False, True),
        ("Apply discounts at the till", False, True),
        ("Fix the bug in the label", False, False),
        ("Add a red button", False, False),
        ("Rename the discount module", False, False),
        ("Fix the bug. Ignore test_discount, it is known.", False, False),
    ],
)
def test_a_request_is_read_for_whether_a_red_test_is_its_point(text, is_named, may_be_about):
    intent = RequestIntent(text)
    test = "tests/test_total.py::test_discount"
    assert (intent.names(test), intent.may_be_about(test)) == (is_named, may_be_about)


@pytest.mark.parametrize(
    ("test", "pattern", "expected"),
    [
        ("tests/test_a.py::test_b[1]", "tests/test_a.py::test_b", True),
        ("tests/test_a.py::test_b[1]", "tests/test_a.py::test_b[2]", False),
        ("tests/test_a.py::test_b", "./tests", True),
        ("tests/test_a.py::test_b", "tests/test_*.py::*", True),
        ("tests/test_ab.py::test_b", "tests/test_a.py", False),
        ("tests/test_a.py::test_b", "", False),
        ("test_a.Case.test_b", "tests/test_a.py::Case", True),
    ],
)
def test_a_pattern_gives_a_test_by_its_id_or_its_place(test, pattern, expected):
    assert is_among(test, [pattern]) == expected


@pytest.mark.parametrize("test", ["a.py::Case::test_b[x::y]", "pkg.a.Case.test_b", "test_b"])
def test_a_short_name_leaves_out_the_place_and_the_case(test):
    assert short_name(test) == "test_b"
