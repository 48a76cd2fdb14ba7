"""Draws a plan in full, for the user to decide on."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.durations import format_duration
from pilothouse.tui.render.lines import BLANK, Line, shaded, span, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.plans import Check, Plan, Task
    from pilothouse.core.protocol.questions import PlanQuestion

_SHORT_PROSE_LINES: Final = 8
"""Longer prose goes after the checks, so that it cannot push their commands out of sight."""


def draw_review(
    question: "PlanQuestion", comments: Mapping[str, str], width: int, palette: Palette
) -> list[Line]:
    """Draws a draft that awaits approval. `comments` holds the user's own, by task id."""
    lines: list[Line] = []
    if question.problem:
        lines += wrap([span(question.problem, palette.error)], width)
    lines += wrap([span(question.plan.title, palette.heading)], width)
    if question.path:
        lines += wrap([span(question.path, palette.muted)], width)
    for warning in question.warnings:
        lines += wrap([span(warning, palette.warning)], width, [Segment("! ", palette.warning)])
    lines += _draw_tests_to_change(question.plan.checks, width, palette)
    if question.since is not None:
        lines += _draw_changes(question.changes, question.since, width, palette)
    return lines + _draw_plan(question.plan, comments, width, palette)


def _draw_tests_to_change(checks: Sequence["Check"], width: int, palette: Palette) -> list[Line]:
    """These go first, because a change to one of them will not count as bending it."""
    tests = dict.fromkeys(test for check in checks for test in check.may_change)
    if not tests:
        return []
    lead = Segment("Approving lets it change these tests, even if they fail now:", palette.warning)
    lines = wrap([lead], width, [Segment("! ", palette.warning)])
    for test in tests:
        lines += wrap([span(test, palette.strong)], width, [Segment("    ")])
    return lines


def _draw_changes(rows: Sequence[str], since: int, width: int, palette: Palette) -> list[Line]:
    """Draws what differs from an earlier version. Each row starts with `+` or `-`."""
    verdict = "Changed" if rows else "No change"
    lines = _draw_heading(f"{verdict} since v{since}", palette)
    for row in rows:
        is_added = row.startswith("+")
        sign = Segment(f"{row[0]} ", palette.success if is_added else palette.error)
        background = palette.on_added if is_added else palette.on_removed
        for line in wrap([span(row[1:], palette.text)], width, [sign]):
            lines.append(shaded(line, width, background))
    return lines


def _draw_plan(
    plan: "Plan", comments: Mapping[str, str], width: int, palette: Palette
) -> list[Line]:
    # The parser is slow to load, which the first frame need not wait for.
    from pilothouse.tui.render.markdown import draw_markdown

    prose: list[Line] = []
    if plan.detail.strip():
        prose = [BLANK, *draw_markdown(plan.detail, width, palette)]
    work = _draw_tasks(plan.tasks, comments, width, palette)
    work += _draw_checks(plan.checks, width, palette)
    lines = prose + work if len(prose) <= _SHORT_PROSE_LINES else work + prose

    for heading, text in (("Decisions", plan.decisions), ("Critique", plan.critique)):
        if text:
            lines += _draw_heading(heading, palette)
            lines += draw_markdown(text, width, palette)
    return lines


def _draw_heading(text: str, palette: Palette) -> list[Line]:
    return [BLANK, [Segment(text, palette.strong)]]


def _draw_tasks(
    tasks: Sequence["Task"], comments: Mapping[str, str], width: int, palette: Palette
) -> list[Line]:
    lines = _draw_heading("Tasks", palette)
    for task in tasks:
        label = span(f"{task.id}  ", palette.muted)
        title = [span(task.title, palette.text)]
        if task.after is not None:
            order = f"after {', '.join(task.after)}" if task.after else "needs no other task"
            title.append(span(f"  {order}", palette.muted))
        lines += wrap(title, width, [label])
        margin = " " * label.cell_length
        for line in task.detail.splitlines():
            lines += wrap([span(line, palette.muted)], width, [Segment(margin)])
        if comment := comments.get(task.id):
            prefix = Segment(f"{margin}› ", palette.accent)
            lines += wrap([span(comment, palette.accent)], width, [prefix])
    return lines


def _draw_checks(checks: Sequence["Check"], width: int, palette: Palette) -> list[Line]:
    if not checks:
        return []
    heading = [Segment("Checks", palette.strong)]
    if any(check.run for check in checks):
        heading.append(Segment("  Approving lets Pilothouse run these commands.", palette.muted))
    lines = [BLANK, *wrap(heading, width)]
    for check in checks:
        lines += _draw_check(check, width, palette)
    return lines


def _draw_check(check: "Check", width: int, palette: Palette) -> list[Line]:
    facts = [f"covers {', '.join(check.covers)}"]
    if check.remarks:
        facts.append(check.remarks)
    if check.timeout:
        facts.append(f"timeout {format_duration(check.timeout)}")
    label = span(f"{check.id}  ", palette.muted)
    description = [
        span(check.condition, palette.text),
        span(f"  {'; '.join(facts)}", palette.muted),
    ]
    lines = wrap(description, width, [label])

    margin = " " * label.cell_length
    if not check.run:
        remark = "no command: it can only be claimed, or judged by a reviewer"
        lines += wrap([Segment(remark, palette.aside)], width, [Segment(margin)])
        return lines
    lines += wrap([span(check.run, palette.code)], width, [Segment(f"{margin}$ ", palette.muted)])
    if check.access:
        lines.append([Segment(f"{margin}! with {check.access} access", palette.warning)])
    return lines
