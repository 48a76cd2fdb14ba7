"""The report and the exports, from logs that are made by hand."""

import pytest

from pilothouse.core.protocol.agents import (
    AgentFinished,
    AgentQueued,
    Assignment,
    Goal,
    GoalEnded,
    GoalSet,
    Outcome,
    StepsAdded,
)
from pilothouse.core.protocol.entries import TurnStarted, UserMessage
from pilothouse.core.protocol.plans import (
    Check,
    CheckMarked,
    ChecksFlagged,
    Plan,
    PlanApproved,
    PlanClosed,
    PlanDrafted,
    Task,
)
from pilothouse.core.protocol.proof import TestsExcused, Verified
from pilothouse.core.protocol.safety import FilesRestored
from pilothouse.core.session.export import as_html, as_markdown
from pilothouse.core.session.report import write_report
from support.verdicts import CAUTION, DIFF, TEST, ended, failing, proved, unchecked, written

STEP = Assignment(id="fix", agent="worker", prompt="Fix it", check="make test")
DELEGATED = (
    AgentQueued(agent="fix", task=STEP),
    AgentFinished(agent="fix", outcome=Outcome(verdict="failed", reason="Its check failed.")),
)


def planned(title, mark):
    check = Check(id="VC-1", covers=("I-1",), condition=f"{title} reads well")
    plan = Plan(title=title, tasks=(Task(id="I-1", title="Add up"),), checks=(check,))
    return (
        PlanDrafted(version=1, plan=plan),
        PlanApproved(version=1, by="person"),
        CheckMarked(check="VC-1", mark=mark),
        PlanClosed(outcome="finished"),
    )


def request(proof, *entries):
    verdict = [Verified(proof=proof)] if proof else []
    return TurnStarted(), *entries, written(), *verdict, ended(proof)


def sections(*entries):
    """Returns the report's opening, what changed, the evidence, and what is not proved."""
    numbered = [entry.model_copy(update={"id": id}) for id, entry in enumerate(entries, start=1)]
    return write_report(numbered).split("\n## ")


@pytest.mark.parametrize(
    ("entries", "why", "unproved"),
    [
        ([UserMessage(text="Fix it"), TestsExcused(tests=("t",), may="fail")], "Fix it", "`t`"),
        (planned("Totals", "judged"), "Add up", "VC-1 is judged by a reviewer"),
        ([GoalSet(goal=Goal(text="Be fast")), GoalEnded(ending="judged")], "Be fast", "judged"),
        ([UserMessage(text="Share it"), *DELEGATED], "Share it", "Its check failed."),
        ([StepsAdded(steps=(STEP,), file="w.toml"), *DELEGATED], "w.toml", "Its check failed."),
    ],
    ids=["turn", "plan", "goal", "agents", "workflow"],
)
def test_each_kind_of_run_has_the_change_then_the_evidence_then_the_gaps(entries, why, unproved):
    opening, change, evidence, gaps = sections(*request(proved(cautions=(CAUTION,)), *entries))
    assert "✓ Proved" in opening
    assert why in change and "`total.py` +7 −2" in change
    assert TEST in evidence and "214 passed" in evidence
    assert unproved in gaps and DIFF in gaps


def test_a_goal_belongs_to_the_turn_that_follows_it():
    opening, change, _, _ = sections(GoalSet(goal=Goal(text="Be fast")), *request(proved()))
    assert "✓ Proved" in opening and "Be fast" in change


def test_a_step_that_succeeds_at_its_second_attempt_is_no_gap():
    again = (
        AgentQueued(agent="fix-2", task=STEP),
        AgentFinished(agent="fix-2", outcome=Outcome(verdict="ok", verified=True)),
    )
    assert "Its check failed." not in sections(*request(proved(), *DELEGATED, *again))[3]


def test_a_later_proof_hides_no_earlier_request():
    opening, _, _, gaps = sections(
        *request(unchecked(), UserMessage(text="First")),
        *request(proved(), *planned("Second", "waived")),
        *request(proved(), *planned("Third", "claimed")),
        *request(proved(), UserMessage(text="Last")),
    )
    assert "**4 requests:** 1 not checked, 3 proved." in opening
    assert "### 1. First\n\n- No check" in gaps
    assert "waived by a person: Second" in gaps and "claimed, not verified: Third" in gaps
    assert "Last" not in gaps


def test_a_verdict_is_stale_after_an_undo_until_a_new_one_is_asked_for():
    undo = FilesRestored(action="undo", turns=(99,), steps=(written().step,))
    undone = *request(proved(), UserMessage(text="Fix it")), undo
    opening, _, _, gaps = sections(*undone)
    assert "stale" in opening and "/verify" in gaps
    opening, change, _, _ = sections(*undone, TurnStarted(), ended(failing()))
    assert "✗ Failing" in opening and "stale" not in opening and "Fix it" in change


def test_a_failure_that_was_put_right_is_evidence_and_no_gap():
    _, _, evidence, gaps = sections(*request(proved(), Verified(proof=failing())))
    assert "90 != 81" in evidence
    assert gaps.startswith("Not proved\n\nNothing.")


def test_an_earlier_releases_warning_about_changed_tests_still_shows():
    flag = ChecksFlagged(files={"VC-1": ("test_a.py (changed)",)})
    gaps = sections(*request(None, *planned("Old", "confirmed"), flag))[3]
    assert "rest on: test_a.py (changed)" in gaps


@pytest.mark.parametrize("export", [as_markdown, as_html])
def test_an_export_has_each_verdict_once(export):
    first = request(proved(cautions=(CAUTION,)), Verified(proof=failing()))
    text = "".join(export([*first, TurnStarted(), ended(unchecked(), "interrupted")]))
    for said in ("90 != 81", "proved by test_discount", "def test_label", "no test ran"):
        assert text.count(said) == 1
