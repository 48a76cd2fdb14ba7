"""Puts an approved draft into force. Only a person's answer, or their flag, leads here."""

from typing import Literal

from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.outline import next_move, outline
from pilothouse.core.plans.state import PlanState
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import ApprovalChanged, ModeChanged, Note
from pilothouse.core.protocol.plans import PlanApproved
from pilothouse.core.protocol.questions import Start


async def approve(runtime: Runtime, by: Literal["person", "flag"], start: Start) -> None:
    """`start` holds the person's choices of how the work is to begin."""
    journal = runtime.journal
    plan_state = runtime.state.plan_state
    draft = plan_state.draft
    assert draft is not None
    if start.model:
        runtime.shared.approvals.switch_model(start.model)
    if start.approval and start.approval != runtime.guard.level:
        journal.record(ApprovalChanged(approval=start.approval))
    tree = await runtime.workspace.checkpoints.take()
    journal.record(PlanApproved(version=draft.version, by=by, tree=tree))
    if runtime.state.mode != "agent":
        journal.record(ModeChanged(mode="agent"))
    if start.clean_context and runtime.state.history.items:
        runtime.compactor.clear()

    wants_baseline = runtime.settings.baseline if start.baseline is None else start.baseline
    try:
        if wants_baseline:
            await _run_baseline(runtime)
    finally:
        # The plan is in force even if the baseline is interrupted, so the model must be told.
        model_has_not_seen_it = draft.by == "person" or start.clean_context
        body = _briefing(plan_state, with_outline=model_has_not_seen_it)
        text = note("plan_approved", version=draft.version, body=body)
        journal.record(Note(text=text, mode="agent"))


async def _run_baseline(runtime: Runtime) -> None:
    """Runs each new check before any work, to learn which pass already."""
    checks = [
        progress.check
        for progress in runtime.state.plan_state.checks.values()
        if progress.check.run and not (progress.baseline or progress.result or progress.mark)
    ]
    await runtime.check_runner.run(checks, baseline=True)


def _briefing(plan_state: PlanState, *, with_outline: bool) -> str:
    lines = []
    if with_outline:
        lines.append(outline(plan_state))
    if passing := [id for id, check in plan_state.checks.items() if check.passed_before]:
        lines.append(f"Already passing, so no proof of new work: {', '.join(passing)}.")
    lines.append(next_move(plan_state))
    return "\n".join(filter(None, lines))
