"""Puts an approved draft into force. Only a person's answer, or their flag, leads here."""

from typing import Final, Literal

from pilothouse.core.base.text import one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.outline import next_move, outline
from pilothouse.core.plans.progress import CheckProgress
from pilothouse.core.plans.results import describe_baseline_failures
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import ApprovalChanged, ModeChanged, Note
from pilothouse.core.protocol.plans import PlanApproved
from pilothouse.core.protocol.questions import Start

_LONGEST_LIST_OF_IDS: Final = 400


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
    workers = workers_by_default(runtime) if start.workers is None else start.workers
    journal.record(PlanApproved(version=draft.version, by=by, tree=tree, workers=workers))
    if runtime.state.mode != "agent":
        journal.record(ModeChanged(mode="agent"))
    if start.clean_context and runtime.state.history.items:
        runtime.compactor.clear()

    wants_baseline = runtime.settings.baseline if start.baseline is None else start.baseline
    new_checks = [progress for progress in plan_state.checks.values() if _has_never_run(progress)]
    try:
        if wants_baseline:
            checks = [progress.check for progress in new_checks]
            await runtime.check_runner.run(checks, baseline=True)
    finally:
        # The plan is in force even if the baseline is interrupted, so the model must be told.
        model_has_not_seen_it = draft.by == "person" or start.clean_context
        body = _briefing(runtime, new_checks, with_outline=model_has_not_seen_it)
        name = "plan_approved_for_workers" if workers else "plan_approved"
        text = note(name, version=draft.version, body=body)
        journal.record(Note(text=text, mode="agent"))


def workers_by_default(runtime: Runtime) -> bool:
    """A revision is carried out in the same way as the plan in force."""
    plan_state = runtime.state.plan_state
    return plan_state.by_workers if plan_state.active else runtime.settings.plan_workers


def _has_never_run(progress: CheckProgress) -> bool:
    return bool(progress.check.run) and not (progress.baseline or progress.result or progress.mark)


def _briefing(runtime: Runtime, new_checks: list[CheckProgress], *, with_outline: bool) -> str:
    plan_state = runtime.state.plan_state
    lines = []
    if with_outline:
        lines.append(outline(plan_state))
    if passing := [id for id, check in plan_state.checks.items() if check.passed_before]:
        ids = one_line(", ".join(passing), _LONGEST_LIST_OF_IDS)
        lines.append(f"Already passing, so no proof of new work: {ids}.")
    lines.append(describe_baseline_failures(new_checks, runtime.window.output_limit))
    lines.append(next_move(plan_state))
    return "\n".join(filter(None, lines))
