"""What a new session shows until its first message: the project, and the sessions before it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from rich.segment import Segment

from pilothouse.core.base.text import counted, first_few
from pilothouse.core.protocol.project import ProjectShown, RecentSession
from pilothouse.tui.render.blocks import Block, FunctionBlock, Link
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.state.view import SessionView

_MOST_NAMES: Final = 5
_LABEL_COLUMNS: Final = 14
_WIDEST_ROW: Final = 96
_UNITS: Final = (("day", 86_400), ("hour", 3600), ("minute", 60))
_STATUS_TONES: Final = {"done": "muted", "running": "accent", "failed": "error"}


def first_screen_blocks(
    project: ProjectShown, view: SessionView, keys: str, resume: Callable[[str], None]
) -> list[Block]:
    """`keys` says how to reach a session, and `resume` gets the id of the one that is chosen."""
    blocks: list[Block] = [FunctionBlock(partial(_draw_project, project, view))]
    if project.sessions:
        blocks.append(FunctionBlock(partial(_draw_sessions_heading, keys)))
    for session in project.sessions:
        draw = partial(_draw_session, session, view.now())
        blocks.append(Link(draw, follow=partial(resume, session.id)))
    return blocks


def _draw_project(
    project: ProjectShown, view: SessionView, width: int, palette: Palette
) -> list[Line]:
    checks = view.ready.checks if view.ready else ()
    facts = {
        "Instructions": _listed(project.instructions),
        "Check": _listed(checks),
        "Skills": _listed(project.skills),
        "Commands": _listed([f"/{name}" for name in project.commands]),
        "MCP servers": _listed(project.servers),
    }
    advice = {
        "Instructions": "None. An AGENTS.md would be read.",
        "Check": "No project check. /check sets one.",
    }
    lines = [BLANK, [Segment("This project", palette.strong)]]
    for name, value in facts.items():
        label = Segment(f"  {name:<{_LABEL_COLUMNS}}", palette.muted)
        if value:
            lines.append(fit([label, span(value, palette.text)], width))
        elif name in advice:
            lines.append(fit([label, Segment(advice[name], palette.aside)], width))
    return lines


def _listed(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMES)


def _draw_sessions_heading(keys: str, width: int, palette: Palette) -> list[Line]:
    hint = span(f"  {keys} · /resume lists all", palette.muted)
    return [BLANK, fit([Segment("Recent sessions", palette.strong), hint], width)]


def _draw_session(session: RecentSession, now: float, width: int, palette: Palette) -> list[Line]:
    age = Segment(f"  {_age(now - session.updated):<{_LABEL_COLUMNS}}", palette.muted)
    tone = _STATUS_TONES.get(session.status, "warning")
    status = span(session.status.replace("_", " "), palette.named(tone))
    return [spread([age, span(session.title, palette.text)], [status], min(width, _WIDEST_ROW))]


def _age(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= length:
            count = int(seconds // length)
            return f"{count} min ago" if unit == "minute" else f"{counted(count, unit)} ago"
    return "just now"
