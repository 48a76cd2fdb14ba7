"""The live plan in words, for the model."""

from collections.abc import Iterable
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.plans.order import workers_have_the_tree
from pilothouse.core.plans.progress import DONE_STATES, CheckStatus
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.plans import (
    Check,
    Decided,
    Finding,
    Plan,
    PlanDrafted,
    PlanImported,
    Task,
)

_LONGEST_QUESTION: Final = 2000
_LONGEST_ANSWER: Final = 4000


def outline(plan_state: PlanState) -> str:
    """Describes the approved plan, any draft, and what the next version must take in.

    Items come before prose, which is what a shortage of room should cut.
    """
    revisions = plan_state.revisions
    sections = []
    if source := revisions.source:
        sections.append(_source_section(plan_state, source))
    if plan_state.active and plan_state.plan:
        sections.append(_approved_section(plan_state, plan_state.plan))

    draft = plan_state.draft
    if draft is None and not plan_state.active:
        draft = revisions.latest  # It was sent back, and is what the model must revise.
    if draft:
        sections.append(_draft_section(draft))

    if revisions.decisions:
        sections.append(f"Decisions:\n{decision_lines(revisions.decisions)}")
    if revisions.findings:
        sections.append(f"Findings to answer in plan_write:\n{finding_lines(revisions.findings)}")
    return "\n\n".join(sections)


def next_move(plan_state: PlanState) -> str:
    """Returns a sentence that tells the model what to work on."""
    if workers_have_the_tree(plan_state):
        return "Workers take the tasks that are ready."
    if current := plan_state.current:
        return f"{current.task.id} is in progress: {current.task.title}"
    if open_tasks := plan_state.open_tasks:
        # The workers' tasks wait for one that has come back to the model.
        its_own = [task for task in open_tasks if plan_state.by_workers and task.has_ended_before]
        task = (its_own or open_tasks)[0].task
        return f"Next, set {task.id} to in_progress with task_update: {task.title}"
    return "No task is open. Tell the person what was done."


def task_with_checks(plan_state: PlanState, task_id: str) -> str:
    task = plan_state.tasks[task_id].task
    lines = [f"{task.id}: {task.title}", *_detail_lines(task)]
    for progress in plan_state.checks.values():
        if task_id in progress.check.covers:
            lines.append(_check_line(progress.check, progress.status))
    return "\n".join(lines)


def detail_at_start(plan_state: PlanState) -> str:
    """Returns the current task in full if the plan was imported, since its outline omits that."""
    current = plan_state.current
    if not (current and current.task.detail and plan_state.revisions.source):
        return ""
    return f"\n{task_with_checks(plan_state, current.task.id)}"


def decision_lines(decisions: Iterable[Decided]) -> str:
    lines = []
    for decision in decisions:
        question = one_line(decision.question, _LONGEST_QUESTION)
        answer = one_line(decision.answer, _LONGEST_ANSWER)
        line = f"- {question} → {answer}"
        if decision.by == "recommendation":
            line += " (the recommendation was taken)"
        lines.append(line)
    return "\n".join(lines)


def finding_lines(findings: Iterable[Finding]) -> str:
    lines = []
    for finding in findings:
        line = f"- {finding.id} [{finding.severity}] {finding.evidence}"
        if finding.fix:
            line += f" Fix: {finding.fix}"
        lines.append(line)
    return "\n".join(lines)


def _source_section(plan_state: PlanState, source: PlanImported) -> str:
    """An imported plan's details may fill the window, so only the current task's is given."""
    lines = [f"The plan is from the person's file {source.name}, which is to stay as it is."]
    if source.saved_as:
        lines.append(f"The whole text is in {source.saved_as}.")
    if plan_state.undrafted:
        from pilothouse.core.plans.foreign.briefing import job_of  # Late, for a quick start.

        lines.append(f"Make a draft of it with plan_write. {job_of(source)}")
        lines += [f"- {task.id} {task.title}" for task in source.tasks_to_do]
    elif plan_state.active and not plan_state.by_workers:
        lines.append("Setting a task to in_progress gives its detail, as often as you do so.")
        if current := plan_state.current:
            lines.append(task_with_checks(plan_state, current.task.id))
    return "\n".join(lines)


def _approved_section(plan_state: PlanState, plan: Plan) -> str:
    lines = [f"Approved plan v{plan_state.version}: {plan.title}"]
    for id, task_progress in plan_state.tasks.items():
        lines.append(f"- {id} [{task_progress.state}] {task_progress.task.title}")
        if task_progress.state not in DONE_STATES and not plan_state.revisions.source:
            lines += _detail_lines(task_progress.task)
    for check_progress in plan_state.checks.values():
        lines.append(_check_line(check_progress.check, check_progress.status))
    return "\n".join([*lines, *_prose_blocks(plan)])


def _draft_section(draft: PlanDrafted) -> str:
    lines = [f"Draft v{draft.version}, not approved: {draft.plan.title}"]
    for task in draft.plan.tasks:
        lines += [f"- {task.id} {task.title}", *_detail_lines(task)]
    lines += [_check_line(check, "open") for check in draft.plan.checks]
    return "\n".join([*lines, *_prose_blocks(draft.plan)])


def _detail_lines(task: Task) -> list[str]:
    return [f"  {line}" for line in task.detail.splitlines()]


def _prose_blocks(plan: Plan) -> list[str]:
    blocks = []
    if plan.decisions:
        blocks.append(f"Decisions:\n{plan.decisions}")
    if plan.detail:
        blocks.append(plan.detail)
    return blocks


def _check_line(check: Check, status: CheckStatus) -> str:
    fields = [text for text in (check.condition, check.remarks) if text]
    if check.may_change:
        fields.append(f"may change: {', '.join(check.may_change)}")
    if check.run:
        fields.append(f"run: {check.run}")
    return f"- {check.id} [{status}] covers {', '.join(check.covers)}: {'; '.join(fields)}"
