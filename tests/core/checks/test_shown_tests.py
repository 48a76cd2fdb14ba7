"""The counts of tests that a command of the model's printed."""

import pytest

from pilothouse.core.checks import shown_tests
from pilothouse.core.session.proof_words import command_outcome, describe_test_run

FAILED = "FAILED t.py::test_a - assert 0\n1 failed, 2 passed in 0.03s\n"
UNLOADED = "ERROR t.py\n!!! Interrupted: 1 error during collection !!!\n1 error in 0.05s\n"
UNITTEST = "Ran 3 tests in 0.001s\n\nFAILED (failures=1)\n"


@pytest.mark.parametrize(
    ("command", "output", "outcome", "words"),
    [
        ("pytest -q | tail -2", FAILED, "failed", "1 failed, 2 passed"),
        ("pytest -q | tail -1", "1 failed in 0.03s", "failed", "1 failed, 0 passed"),
        ("./scripts/ci; echo done", FAILED, "failed", "1 failed, 2 passed"),
        ("python -m unittest 2>&1 | tail -3", UNITTEST, "failed", "1 failed, 2 passed"),
        ("pytest -q | tail -3", UNLOADED, "failed", "1 failed to load"),
        ("pytest -q | tail -1", "1 error in 0.05s\n", "failed", None),
        ("pytest -q | tail -1", "3 passed in 0.03s\n", "ok", "3 passed"),
        ("pytest | wc -l", "31\n", "unclear", "no test results"),
        ("pytest > log || true", "", "unclear", "no test results"),
        ("pytest --bad 2>&1 | tail", "ERROR: usage: pytest", "unclear", "no test results"),
    ],
)
def test_an_exit_code_of_0_does_not_make_tests_pass(command, output, outcome, words):
    tests = shown_tests.tests_shown(command, output)
    assert command_outcome(ok=True, tests=tests) == outcome
    assert words is None or describe_test_run(tests) == words


@pytest.mark.parametrize(
    ("command", "output"),
    [("tail ci.log", FAILED), ("make | tail", "no errors"), ("pytest --version", "pytest 8.3")],
)
def test_a_command_that_ran_no_tests_has_no_counts(command, output):
    assert shown_tests.tests_shown(command, output) is None
