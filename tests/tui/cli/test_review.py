"""`pilothouse review` prints a fresh reviewer's findings."""

import json

from support.script import calls, says, write

REPORT = {
    "findings": [
        {"severity": "low", "evidence": "b.py:1 A poor name."},
        {"severity": "high", "evidence": "a.py:2 Off by \x1b[31mone.", "fix": "Drop the 1."},
    ]
}


def review(bench, *argv):
    return bench.command("review", *bench.model_options, *argv)


def test_the_branch_s_findings_go_to_stdout_and_the_working_session_stays_the_latest(bench):
    bench.commit_all()
    bench.git("switch", "-c", "topic")
    bench.put("a.py", "def total(cart):\n    return sum(cart) - 1\n")
    bench.git("add", ".")
    bench.git("commit", "-m", "Add a total")
    bench.server.will(calls(write("b.py")), says("Done."), says(json.dumps(REPORT)))
    bench.headless("--approval", "auto", "go")
    reviewed = review(bench)
    assert reviewed.returncode == 0
    assert reviewed.stdout == (
        "a.py:2: high: Off by ␛[31mone.\n  Fix: Drop the 1.\nb.py:1: low: A poor name.\n"
    )

    bench.server.will(says('{"findings": []}'))
    assert review(bench, "turn").stdout == "The review found nothing to change.\n"
    assert "=== b.py" in bench.server.requests[-1].text
    assert "=== a.py" not in bench.server.requests[-1].text


def test_a_base_that_is_wrong_or_shows_no_change_asks_no_model_and_leaves_no_session(bench):
    bench.commit_all()
    for base, reason in (("nowhere", "--base"), ("main", "nothing to review")):
        refused = review(bench, "--base", base)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert reason in refused.stderr
    assert not list(bench.home.glob("sessions/*"))
