"""The board's columns: what each says of a card, and which of them fit a width.

A column is as wide as the widest text that it has shown, so the table keeps still while it scrolls.
One that has had nothing to show takes no room.
"""

import math
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Final, NamedTuple

from rich.cells import cell_len
from rich.segment import Segment

from pilothouse.core.base.text import one_line, printable
from pilothouse.core.protocol.cards import IN_TURN_STATES, CardState, SessionCard
from pilothouse.tui.render.lines import Line, fit, shaded, width_of
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.verdict import VERDICT_TONES

Cell = tuple[tuple[str, str], ...]
"""Pieces of printable text, each with the name of its style in the palette."""
Widths = tuple[tuple[str, int], ...]
"""The columns that show, by name and from left to right."""


class Column(NamedTuple):
    """How a column shares the width with the others."""

    priority: int
    """In a narrow window, the column with the lowest is the first to go."""
    narrowest: int = 0
    """Its text is cut to this before any column goes. With 0 it is never cut."""
    is_number: bool = False


COLUMNS: Final = {
    "State": Column(10),
    "Session": Column(11, narrowest=20),
    "Tasks": Column(8, is_number=True),
    "Now": Column(4, narrowest=22),
    "Project": Column(7, narrowest=10),
    "Branch": Column(3, narrowest=18),
    "Lines": Column(6, is_number=True),
    "Verdict": Column(9),
    "Time": Column(5, is_number=True),
    "Spend": Column(5, is_number=True),
    "Ended": Column(1, is_number=True),
}
_GAP: Final = 2
_MARGINS: Final = 3
"""Two cells for the cursor, and one for the scroll bar."""
_LONGEST_TEXT: Final = 80
_MINUTE: Final = 60
_HOUR: Final = 3600
_DAY: Final = 24 * _HOUR
_STATES: Final[dict[CardState, tuple[str, str]]] = {
    "waiting": ("? Waiting", "warning"),
    "running": ("▶ Working", "accent"),
    "retrying": ("↻ Retry", "warning"),
    "idle": ("○ Ready", "muted"),
    # The model's stopping proves nothing, so only the verdict is ever green.
    "done": ("✓ Done", "muted"),
    "failed": ("✗ Failed", "error"),
    "needs_approval": ("! Unapproved", "warning"),
    "unfinished": ("! Unfinished", "warning"),
    "over_budget": ("! Over budget", "warning"),
    "interrupted": ("■ Stopped", "muted"),
}
_LANDINGS: Final = {"to_land": ("↓ To land", "accent"), "landed": ("✓ Landed", "muted")}
_QUESTIONS: Final = {
    "tool": "Asks for permission",
    "plan": "Has a plan to approve",
    "mode": "Asks to change mode",
    "budget": "Is out of budget",
    "stuck": "A check keeps failing",
    "failing": "The work does not pass",
    "blocker": "Is blocked",
    "loop": "Is going in circles",
    "stall": "Makes no progress",
    "review": "Offers a review",
}


class Table:
    """Draws rows in columns that all of them share."""

    def __init__(self) -> None:
        self._wanted: dict[str, int] = {}

    def fit_columns(self, rows: Iterable[Mapping[str, Cell]], width: int) -> Widths:
        for cells in rows:
            for name, cell in cells.items():
                cell_width = sum(cell_len(text) for text, _ in cell)
                self._wanted[name] = max(self._wanted.get(name, len(name)), cell_width)
        return share_width(self._wanted, width - _MARGINS)


def share_width(wanted: Mapping[str, int], room: int) -> Widths:
    """Drops columns until the rest fit at their narrowest, and then widens those that are cut."""
    widths = {
        name: min(wanted[name], column.narrowest or wanted[name])
        for name, column in COLUMNS.items()
        if name in wanted
    }

    def spare() -> int:
        return room - sum(widths.values()) - _GAP * (len(widths) - 1)

    while spare() < 0 and len(widths) > 2:  # The state and the title always stay.
        del widths[min(widths, key=lambda name: COLUMNS[name].priority)]
    while spare() > 0 and (cut := [name for name in widths if widths[name] < wanted[name]]):
        for name in cut[: spare()]:
            widths[name] += 1
    return tuple(widths.items())


def cells_of(card: SessionCard, now: float, *, names_project: bool) -> dict[str, Cell]:
    """Returns the cells that have something to say, by column."""
    is_in_turn = card.state in IN_TURN_STATES
    texts = {
        "State": describe_state(card, now),
        "Session": (title_of(card), "strong" if card.state == "waiting" else "text"),
        "Tasks": (f"{card.tasks_done}/{card.tasks_total}" if card.tasks_total else "", "text"),
        "Now": describe_moment(card),
        "Project": (PurePath(card.project or card.cwd).name if names_project else "", "text"),
        "Branch": (card.branch or "", "code" if card.worktree else "muted"),
        "Verdict": (card.verdict, VERDICT_TONES[card.verdict]) if card.verdict else ("", "text"),
        "Time": (rough_duration(card.seconds_worked(now)), "text" if is_in_turn else "muted"),
        "Spend": (f"${card.cost_usd:.2f}" if card.cost_usd else "", "muted"),
        "Ended": ("" if is_in_turn else f"{_rough_age(now - card.updated)} ago", "muted"),
    }
    cells: dict[str, Cell] = {
        name: ((_safe(text), tone),) for name, (text, tone) in texts.items() if text
    }
    if card.added or card.removed:
        added = f"+{_short_count(card.added or 0)}"
        removed = f" −{_short_count(card.removed or 0)}"
        cells["Lines"] = ((added, "success"), (removed, "error"))
    return cells


def title_of(card: SessionCard) -> str:
    return card.title or card.id


def describe_state(card: SessionCard, now: float) -> tuple[str, str]:
    """Returns a label and its style. Each state has a mark of its own, for want of colour."""
    if card.state == "done" and card.landing:
        return _LANDINGS[card.landing]
    label, tone = _STATES[card.state]
    if card.state == "retrying" and card.retry_at and card.retry_at > now:
        seconds = math.ceil(card.retry_at - now)
        label += f" {seconds}s" if seconds < _MINUTE else f" {rough_duration(seconds)}"
    return label, tone


def describe_moment(card: SessionCard) -> tuple[str, str]:
    """Returns what the session waits for, what went wrong, or else its task, and a style."""
    if card.state == "waiting":
        return _QUESTIONS.get(card.question_kind, "Has a question"), "warning"
    if card.reason and card.state != "running":
        return card.reason, "muted"
    return card.task, "text"


def rough_duration(seconds: float) -> str:
    """Formats a time as `<1m`, `12m` or `3h05`. Seconds would repaint every row each second."""
    hours, minutes = divmod(int(seconds) // _MINUTE, 60)
    if hours:
        return f"{hours}h{minutes:02}"
    return f"{minutes}m" if minutes else "<1m"


def draw_heading(widths: Widths, width: int, palette: Palette) -> Line:
    headings = {name: ((name, "muted"),) for name, _ in widths}
    return draw_row(headings, widths, width, palette, has_cursor=False)


def draw_row(
    cells: Mapping[str, Cell], widths: Widths, width: int, palette: Palette, *, has_cursor: bool
) -> Line:
    line = [Segment("▌ " if has_cursor else "  ", palette.accent)]
    for name, column_width in widths:
        pieces = [Segment(text, palette.named(tone)) for text, tone in cells.get(name, ())]
        fitted = fit(pieces, column_width)
        padding = Segment(" " * (column_width - width_of(fitted)))
        line += [padding, *fitted] if COLUMNS[name].is_number else [*fitted, padding]
        line.append(Segment(" " * _GAP))
    line = fit(line[:-1], width - 1)
    if not has_cursor:
        return line
    # The terminal's own colours cannot be tinted, and reversing each cell would make a patchwork.
    highlight = palette.strong if palette.selected.reverse else palette.selected
    return shaded(line, width, highlight)


def _safe(text: str) -> str:
    return printable(one_line(text, _LONGEST_TEXT))


def _rough_age(seconds: float) -> str:
    if seconds >= _DAY:
        return f"{int(seconds // _DAY)}d"
    if seconds >= _HOUR:
        return f"{int(seconds // _HOUR)}h"
    return rough_duration(max(0, seconds))


def _short_count(count: int) -> str:
    return str(count) if count < 10_000 else f"{count // 1000}k"
