"""Draws a plan in full, for a person to decide on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.durations import format_duration
from pilothouse.tui.render.lines import BLANK, Line, shaded, span, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.plans import Check, Plan
    from pilothouse.core.protocol.questions import PlanQuestion

_SHORT_PROSE: Final = 8
"""Longer prose goes last, so that it cannot push the commands out of sight."""


def draw_review(
    question: "PlanQuestion", comments: Mapping[str, str], width: int, palette: Palette
) -> list[Line]:
    lines = wrap([span(question.problem, palette.error)], width) if question.problem else []
    lines += wrap([span(question.plan.title, palette.heading)], width)
    lines += wrap([span(question.path, palette.muted)], width) if question.path else []
    for warning in question.warnings:
        lines += wrap([span(warning, palette.warning)], width, [Segment("! ", palette.warning)])
    if question.since is not None:
        heading = f"{'Changed' if question.changes else 'No change'} since v{question.since}"
        lines += [BLANK, [Segment(heading, palette.strong)]]
        for row in question.changes:
            added = row.startswith("+")
            sign = Segment(f"{row[0]} ", palette.success if added else palette.error)
            shade = palette.on_added if added else palette.on_removed
            pieces = wrap([span(row[1:], palette.text)], width, [sign])
            lines += [shaded(piece, width, shade) for piece in pieces]
    return lines + _draw_plan(question.plan, comments, width, palette)


def _draw_plan(
    plan: "Plan", comments: Mapping[str, str], width: int, palette: Palette
) -> list[Line]:
    from pilothouse.tui.render.markdown import draw_markdown

    prose = [BLANK, *draw_markdown(plan.detail, width, palette)] if plan.detail.strip() else []
    lines = [BLANK, [Segment("Tasks", palette.strong)]]
    for task in plan.tasks:
        label = span(f"{task.id}  ", palette.muted)
        lines += wrap([span(task.title, palette.text)], width, [label])
        if comment := comments.get(task.id):
            mark = Segment(f"{' ' * label.cell_length}› ", palette.accent)
            lines += wrap([span(comment, palette.accent)], width, [mark])
    if plan.checks:
        title = [Segment("Checks", palette.strong)]
        if any(check.run for check in plan.checks):
            title.append(Segment("  Approving lets Pilothouse run these commands.", palette.muted))
        lines += [BLANK, *wrap(title, width)]
    for check in plan.checks:
        lines += _draw_check(check, width, palette)
    lines = prose + lines if len(prose) <= _SHORT_PROSE else lines + prose
    for heading, text in (("Decisions", plan.decisions), ("Critique", plan.critique)):
        if text:
            lines += [
                BLANK,
                [Segment(heading, palette.strong)],
                *draw_markdown(text, width, palette),
            ]
    return lines


def _draw_check(check: "Check", width: int, palette: Palette) -> list[Line]:
    facts = [f"covers {', '.join(check.covers)}", check.remarks]
    facts += [f"timeout {format_duration(check.timeout)}"] if check.timeout else []
    label = span(f"{check.id}  ", palette.muted)
    aside = span(f"  {'; '.join(filter(None, facts))}", palette.muted)
    lines = wrap([span(check.condition, palette.text), aside], width, [label])
    margin = " " * label.cell_length
    if not check.run:
        return [*lines, [Segment(f"{margin}no command: it can only be claimed", palette.aside)]]
    lines += wrap([span(check.run, palette.code)], width, [Segment(f"{margin}$ ", palette.muted)])
    if check.access:
        lines.append([Segment(f"{margin}! with {check.access} access", palette.warning)])
    return lines
