"""The live plan in words, for the model."""

from pilothouse.core.plans.board import Board, CheckProgress
from pilothouse.core.protocol.plans import Check, Plan


def outline(board: Board) -> str:
    sections = []
    if board.active and board.plan:
        lines = _heading(f"Approved plan v{board.version}", board.plan)
        lines += [f"- {id} [{t.state}] {t.task.title}" for id, t in board.tasks.items()]
        lines += [_check_line(c.check, _standing(c)) for c in board.checks.values()]
        sections.append("\n".join(lines))
    if draft := board.draft:
        lines = _heading(f"Draft v{draft.version}, not approved yet", draft.plan)
        lines += [f"- {task.id} {task.title}" for task in draft.plan.tasks]
        lines += [_check_line(check, "not run") for check in draft.plan.checks]
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def next_move(board: Board) -> str:
    if current := board.current:
        return f"{current.task.id} is in progress: {current.task.title}"
    if waiting := board.open_tasks:
        task = waiting[0].task
        return f"Next, set {task.id} to in_progress with task_update: {task.title}"
    return "No task is open. Tell the person what was done."


def _heading(label: str, plan: Plan) -> list[str]:
    return [f"{label}: {plan.title}", *filter(None, [plan.detail])]


def _standing(progress: CheckProgress) -> str:
    return "passed" if progress.verified else "failed" if progress.result else "not run"


def _check_line(check: Check, standing: str) -> str:
    command = f"; run: {check.run}" if check.run else ""
    return f"- {check.id} [{standing}] covers {', '.join(check.covers)}: {check.condition}{command}"
