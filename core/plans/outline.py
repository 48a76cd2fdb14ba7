"""The live plan in words, for the model."""

from collections.abc import Iterable

from pilothouse.core.base.text import one_line
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.plans import Check, Decided, Finding, Plan


def outline(plan_state: PlanState) -> str:
    """Items come before prose, which is what a shortage of room should cut."""
    sections, revisions = [], plan_state.revisions
    if plan_state.active and plan_state.plan:
        lines = [f"Approved plan v{plan_state.version}: {plan_state.plan.title}"]
        lines += [f"- {id} [{t.state}] {t.task.title}" for id, t in plan_state.tasks.items()]
        lines += [_check_line(c.check, c.status) for c in plan_state.checks.values()]
        sections.append("\n".join([*lines, *_prose(plan_state.plan)]))
    draft = plan_state.draft or (None if plan_state.active else revisions.latest)
    if draft:
        lines = [f"Draft v{draft.version}, not approved: {draft.plan.title}"]
        lines += [f"- {task.id} {task.title}" for task in draft.plan.tasks]
        lines += [_check_line(check, "open") for check in draft.plan.checks]
        sections.append("\n".join([*lines, *_prose(draft.plan)]))
    if revisions.decisions:
        sections.append(f"Decisions:\n{decision_lines(revisions.decisions)}")
    if revisions.findings:
        sections.append(f"Findings to answer in plan_write:\n{finding_lines(revisions.findings)}")
    return "\n\n".join(sections)


def next_move(plan_state: PlanState) -> str:
    if current := plan_state.current:
        return f"{current.task.id} is in progress: {current.task.title}"
    if waiting := plan_state.open_tasks:
        task = waiting[0].task
        return f"Next, set {task.id} to in_progress with task_update: {task.title}"
    return "No task is open. Tell the person what was done."


def decision_lines(decisions: Iterable[Decided]) -> str:
    source = {"person": "", "recommendation": " (the recommendation was taken)"}
    return "\n".join(
        f"- {one_line(d.question, 2000)} → {one_line(d.answer, 4000)}{source[d.by]}"
        for d in decisions
    )


def finding_lines(findings: Iterable[Finding]) -> str:
    return "\n".join(
        f"- {f.id} [{f.severity}] {f.evidence}" + (f" Fix: {f.fix}" if f.fix else "")
        for f in findings
    )


def _prose(plan: Plan) -> list[str]:
    return list(filter(None, [plan.decisions and f"Decisions:\n{plan.decisions}", plan.detail]))


def _check_line(check: Check, standing: str) -> str:
    fields = filter(None, [check.condition, check.remarks, check.run and f"run: {check.run}"])
    return f"- {check.id} [{standing}] covers {', '.join(check.covers)}: {'; '.join(fields)}"
