"""Rounds of review on a finished plan: a fresh reviewer reads, the agent fixes, the checks run."""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.agents.reviewers import review
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.plans.outline import finding_lines
from pilothouse.core.plans.rules import NOTHING_CONFIRMED
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.plans import Finding, PlanReopened
from pilothouse.core.session.turn_over import TurnOver

MOST_ROUNDS: Final = 5


async def review_rounds(runtime: Runtime, rounds: str) -> None:
    """`rounds` is a number, or `until` no finding is of high severity."""
    if rounds == "until":
        await _review_until_nothing_is_serious(runtime)
    else:
        for _ in range(int(rounds)):
            if not await _review_and_fix(runtime):
                break
    if runtime.state.queued:
        await run_turn(runtime)


async def _review_until_nothing_is_serious(runtime: Runtime) -> None:
    for _ in range(MOST_ROUNDS):
        findings = await _review_and_fix(runtime)
        if not any(finding.severity in ("high", "unrated") for finding in findings):
            return
    runtime.journal.notify(
        f"Stopped at {MOST_ROUNDS} rounds. The last still had a high-severity finding.", "warning"
    )


async def _review_and_fix(runtime: Runtime) -> Sequence[Finding]:
    """Returns the findings. Raises `TurnOver` if the plan is not proved again after the fixes."""
    findings = await review(runtime)
    if findings:
        if not runtime.state.plan_state.active:
            runtime.journal.record(PlanReopened())
        runtime.journal.record(Note(text=note("review_findings", findings=finding_lines(findings))))
        await _let_the_agent_fix(runtime)
    return findings


async def _let_the_agent_fix(runtime: Runtime) -> None:
    try:
        await run_turn(runtime)
    except TurnOver as turn_over:
        # No fix can finish a plan that only the person can confirm, so the rounds go on. The turn
        # still ends as unfinished after the last one.
        if not turn_over.reason.startswith(NOTHING_CONFIRMED):
            raise
