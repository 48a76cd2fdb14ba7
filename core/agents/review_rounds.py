"""Rounds of review on a finished plan: a fresh reviewer reads, the agent fixes, the checks run."""

from typing import Final

from pilothouse.core.agents.reviewers import review
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.plans.outline import finding_lines
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.plans import PlanReopened

MOST_ROUNDS: Final = 5


async def review_rounds(runtime: Runtime, rounds: str) -> None:
    """`rounds` is a number, or `until` no finding is of high severity."""
    journal, plan_state = runtime.journal, runtime.state.plan_state
    for _ in range(MOST_ROUNDS if rounds == "until" else int(rounds)):
        if not (findings := await review(runtime)):
            break
        if not plan_state.active:
            journal.record(PlanReopened())
        journal.record(Note(text=note("review_findings", findings=finding_lines(findings))))
        await run_turn(runtime)
        serious = any(finding.severity in ("high", "unrated") for finding in findings)
        if plan_state.active or (rounds == "until" and not serious):
            break
    else:
        if rounds == "until":
            journal.notify(
                f"Stopped at {MOST_ROUNDS} rounds. The last still had a high-severity finding.",
                "warning",
            )
    if runtime.state.queued:
        await run_turn(runtime)
