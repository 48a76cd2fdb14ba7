"""Draws a plan in full, for a person to decide on."""

from typing import TYPE_CHECKING

from rich.segment import Segment

from pilothouse.tui.render.lines import BLANK, Line, span, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.plans import Plan


def draw_plan(plan: "Plan", width: int, palette: Palette) -> list[Line]:
    from pilothouse.tui.render.markdown import draw_markdown

    lines = wrap([span(plan.title, palette.heading)], width)
    if plan.detail.strip():
        lines += [BLANK, *draw_markdown(plan.detail, width, palette)]
    lines += [BLANK, [Segment("Tasks", palette.strong)]]
    for task in plan.tasks:
        lines += wrap(
            [span(task.title, palette.text)], width, [span(f"{task.id}  ", palette.muted)]
        )
    title = [Segment("Checks", palette.strong)]
    if any(check.run for check in plan.checks):
        title.append(Segment("  Approving lets Pilothouse run these commands.", palette.muted))
    else:
        title.append(Segment("  None has a command, so nothing will be proved.", palette.warning))
    lines += [BLANK, *wrap(title, width)]
    for check in plan.checks:
        covers = span(f"  covers {', '.join(check.covers)}", palette.muted)
        label = span(f"{check.id}  ", palette.muted)
        lines += wrap([span(check.condition, palette.text), covers], width, [label])
        if check.run:
            prompt = Segment(f"{' ' * label.cell_length}$ ", palette.muted)
            lines += wrap([span(check.run, palette.code)], width, [prompt])
    return lines
