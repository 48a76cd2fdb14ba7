"""Puts an approved draft into force. Only a person's answer, or their flag, leads here."""

from typing import Literal

from pilothouse.core.loop.compaction import clear_context
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.outline import next_move, outline
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import ApprovalChanged, ModeChanged, Note
from pilothouse.core.protocol.plans import PlanApproved
from pilothouse.core.protocol.questions import Start


async def approve(runtime: Runtime, by: Literal["person", "flag"], start: Start) -> None:
    journal, plan_state = runtime.journal, runtime.state.plan_state
    draft = plan_state.draft
    assert draft is not None
    if start.model and runtime.use_model:
        runtime.use_model(start.model)
    if start.approval and start.approval != runtime.guard.level:
        journal.record(ApprovalChanged(approval=start.approval))
    tree = await runtime.workspace.checkpoints.take()
    journal.record(PlanApproved(version=draft.version, by=by, tree=tree))
    if runtime.state.mode != "agent":
        journal.record(ModeChanged(mode="agent"))
    if start.clean_context and runtime.state.history.items:
        clear_context(runtime)
    try:
        if runtime.settings.baseline if start.baseline is None else start.baseline:
            new = [
                c.check
                for c in plan_state.checks.values()
                if not (c.baseline or c.result or c.mark)
            ]
            await runtime.check_runner.run([check for check in new if check.run], baseline=True)
    finally:
        unseen = draft.by == "person" or start.clean_context
        lines = [
            outline(plan_state) if unseen else "",
            _baseline_words(runtime),
            next_move(plan_state),
        ]
        text = note("plan_approved", version=draft.version, body="\n".join(filter(None, lines)))
        journal.record(Note(text=text, mode="agent"))


def _baseline_words(runtime: Runtime) -> str:
    passing = [id for id, check in runtime.state.plan_state.checks.items() if check.passed_before]
    return f"Already passing, so no proof of new work: {', '.join(passing)}." if passing else ""
