"""At approval the model learns why each check fails, in a bounded space."""

import pytest

from pilothouse.core.plans.progress import CheckProgress
from pilothouse.core.plans.results import describe_baseline_failures
from pilothouse.core.protocol.plans import Check, CheckFinished
from pilothouse.core.protocol.proof import TestCounts
from support.script import calls, check, insists, plan


async def briefing(bench, *commands, **settings):
    """Returns what the model is sent once a plan with these checks is approved."""
    checks = [check(f"VC-{number}", "I-001", run) for number, run in enumerate(commands, 1)]
    await bench.run(calls(plan(*checks)), insists("Later."), approve_plan=True, **settings)
    return bench.server.requests[1].text.partition("approved plan v1")[2]


def failed(number, exit_code=1, output="", **more):
    id = f"VC-{number}"
    ending = f"exited with code {exit_code}"
    result = CheckFinished(
        check=id, ok=False, exit_code=exit_code, ending=ending, output=output, seconds=0, **more
    )
    check = Check(id=id, covers=("I-001",), condition="", run=f"check {number}")
    return CheckProgress(check, baseline=result)


async def test_a_failure_comes_with_its_ending_and_the_end_of_its_output(bench):
    text = await briefing(bench, "seq 9000; exit 3", "test -d .", "seq 9000; exit 3")
    assert "VC-1, VC-3 failed: `seq 9000; exit 3` exited with code 3." in text
    assert "  8999\n  9000\n" in text
    assert "Already passing, so no proof of new work: VC-2." in text
    assert "could not run" not in text
    assert len(text) < 2500


async def test_a_missing_program_is_told_from_a_failure(bench):
    text = await briefing(bench, "test -e a", "nonesuch --all", "python3 -m nonesuch")
    assert "VC-1 failed" in text
    assert "VC-2 could not run, as what it runs is missing" in text
    assert "VC-3 could not run, as what it runs is missing" in text
    assert "revise the plan" in text


async def test_a_denied_network_is_told_from_a_failure(bench, sandbox):
    text = await briefing(
        bench, f"python3 -c 'import urllib.request as u; u.urlopen(\"{bench.server.url}\")'"
    )
    assert "VC-1 could not run, as the sandbox seems to block it" in text
    assert 'set access to "network"' in text


async def test_nothing_is_said_of_a_baseline_that_was_not_run(bench):
    text = await briefing(bench, "test -e a", baseline=False)
    assert "Next, set I-001" in text
    assert "VC-1" not in text


def test_known_tests_are_named_with_their_reasons_in_place_of_the_output():
    failures = {"a.py::test_total": "assert 9 == 10", "a.py::test_bare": ""}
    tests = TestCounts(passed=4, failed=30, skipped=0, failures=failures)
    text = describe_baseline_failures([failed(1, output="noise", tests=tests)], 6000)
    assert text.split("\n")[1:] == [
        "VC-1 failed: `check 1` exited with code 1 (30 failed, 4 passed).",
        "  a.py::test_total: assert 9 == 10",
        "  a.py::test_bare",
        "  and 28 more",
    ]


@pytest.mark.parametrize("room", [2000, 6000, 50_000])
def test_many_failures_keep_to_the_room_and_cannot_hide_one_that_could_not_run(room):
    checks = [failed(number, output=f"{'wrong ' * 90}\n" * 50) for number in range(1, 200)]
    checks.append(failed(200, 127, "sh: tsc: not found"))
    text = describe_baseline_failures(checks, room)
    assert len(text.encode()) <= min(room, 6000)
    assert "VC-200 could not run" in text
    assert "tsc: not found" in text
    assert f"{199 - text.count('failed: `check')} more checks failed" in text


@pytest.mark.parametrize(
    ("passed", "failed", "skipped", "words"),
    [
        (1200, 2, 3, "2 failed, 1,200 passed, 3 skipped"),
        (0, 1, 0, "1 failed, 0 passed"),
        (0, 0, 1, "0 passed, 1 skipped"),
        (0, 0, 0, "no test ran"),
    ],
)
def test_counts_of_tests_have_one_wording(passed, failed, skipped, words):
    assert TestCounts(passed=passed, failed=failed, skipped=skipped).in_words == words
