"""The transcript's blocks for tool calls and checks."""

from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.protocol.calls import call_subject
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.lines import BLANK, Chrome, Line, indented, shaded, span, spread, wrap
from pilothouse.tui.render.messages import more_lines
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.entries import (
        FileChange,
        ShellFinished,
        ShellStarted,
        ToolFinished,
        ToolStarted,
    )
    from pilothouse.core.protocol.plans import CheckFinished, CheckStarted

_LOOKS: Final = {
    "running": ("▶", "accent"),
    "ok": ("✓", "success"),
    "failed": ("✗", "error"),
    "refused": ("⊘", "warning"),
    "skipped": ("–", "muted"),
    "interrupted": ("■", "warning"),
}
_FOLDED_DIFF: Final = 12
_FOLDED_OUTPUT: Final = 4
_FOLDED_CHARACTERS: Final = 600


def glyph(outcome: str, palette: Palette) -> Segment:
    mark, tone = _LOOKS[outcome]
    return Segment(f"{mark} ", getattr(palette, tone))


def _timing(seconds: float, palette: Palette) -> Line:
    return [Segment(figures.duration(seconds), palette.muted)] if seconds >= 0.05 else []


def _output(text: str, width: int, palette: Palette, expanded: bool) -> list[Line]:
    """Folded, it shows the end, where errors usually are."""
    rows = [row for row in text.split("\n") if expanded or row.strip()]
    shown = rows if expanded else rows[-_FOLDED_OUTPUT:]
    body = "\n".join(shown) if expanded else "\n".join(shown)[-_FOLDED_CHARACTERS:]
    lines = [more_lines(len(rows) - len(shown), palette)] if len(shown) < len(rows) else []
    return indented(lines + wrap([span(body, palette.muted)], width - 2), 2) if rows else []


def _diff(change: "FileChange", width: int, palette: Palette, expanded: bool) -> list[Line]:
    rows = change.diff.split("\n") if change.diff else []
    shown = rows if expanded or len(rows) <= _FOLDED_DIFF + 2 else rows[:_FOLDED_DIFF]
    if not expanded:
        shown = [row[:_FOLDED_CHARACTERS] + "…" * (len(row) > _FOLDED_CHARACTERS) for row in shown]
    lines = draw_diff(shown, change.path, width - 2, palette) if rows else []
    lines += [more_lines(len(rows) - len(shown), palette)] if len(shown) < len(rows) else []
    return indented(lines, 2)


class Call(Block):
    def __init__(self, start: "ToolStarted", *, spaced: bool) -> None:
        self.start, self._spaced = start, spaced
        self.end: ToolFinished | None = None
        self.has_checks = False
        """Its checks have blocks of their own, which say all that its output would."""

    @property
    def command(self) -> str:
        arguments = self.start.arguments
        command = arguments.get("command") if isinstance(arguments, dict) else None
        return command if isinstance(command, str) else ""

    def words(self, palette: Palette) -> str:
        end, subject = self.end, self.command or call_subject(self.start.arguments)
        result = "" if end is None else end.change.diff if end.change else end.output
        return f"{self.start.name} {subject}\n{result}"

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        margin = 2 if self.start.group else 0
        width, end = width - margin, self.end
        left = [
            glyph(end.outcome if end else "running", palette),
            span(f"{self.start.name} ", palette.strong),
            span(call_subject(self.start.arguments), palette.text),
        ]
        right = _timing(end.seconds, palette) if end else []
        details: list[Line] = []
        if expanded and len(self.command) > width - 16:
            details += indented(wrap([span(self.command, palette.code)], width - 2), 2)
        if end and end.change:
            right = figures.line_counts(end.change.added, end.change.removed, palette)
            details += _diff(end.change, width, palette, expanded)
        elif end and (expanded or (not end.ok and not self.has_checks)):
            details += _output(end.output, width, palette, expanded)
        return [BLANK] * self._spaced + indented([spread(left, right, width), *details], margin)


class OwnCommand(Block):
    """What the person ran with `!`."""

    def __init__(self, start: "ShellStarted") -> None:
        self.start = start
        self.end: ShellFinished | None = None

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        end = self.end
        left = [Chrome("! ", palette.heading), span(self.start.command, palette.strong)]
        right = [glyph("running" if end is None else "ok" if end.ok else "failed", palette)]
        short = end is not None and len(end.output) < 2000 and end.output.count("\n") < 30
        output = _output(end.output, width, palette, expanded or short) if end else []
        return [BLANK, shaded(spread(left, right, width), width, palette.on_surface), *output]


class Parallel(Block):
    """The heading over calls that run together."""

    def __init__(self, size: int, began: float, *, spaced: bool) -> None:
        self._size, self._began, self._spaced = size, began, spaced
        self._ends: list[ToolFinished] = []

    def count(self, end: "ToolFinished") -> None:
        self._ends.append(end)
        self.changed()

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        outcome, right = "running", []
        if self._ends and len(self._ends) >= self._size:
            outcome = next((end.outcome for end in self._ends if not end.ok), "ok")
            right = _timing(self._ends[-1].at - self._began, palette)
        left = [glyph(outcome, palette), Segment(f"{self._size} calls in parallel", palette.muted)]
        return [BLANK] * self._spaced + [spread(left, right, width)]


class CheckRun(Block):
    def __init__(self, start: "CheckStarted") -> None:
        self.start = start
        self.end: CheckFinished | None = None

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        width, end = width - 2, self.end
        left = [
            glyph("running" if end is None else "ok" if end.ok else "failed", palette),
            span(f"{self.start.check} ", palette.strong),
            span(self.start.command, palette.muted),
        ]
        right = _timing(end.seconds, palette) if end else []
        if end and end.baseline:
            left[0] = Segment("◌ ", palette.muted)
            right = [Segment("already passes", palette.warning)] if end.ok else []
            right = right or [Segment("fails for now", palette.muted)]
        elif end and end.reused:
            right = [Segment("same run", palette.muted)]
        lines = [spread(left, right, width)]
        expected = end and end.baseline and end.exit_code not in (None, 126, 127)
        if end and (expanded or not (end.ok or expected)):
            ending = "" if end.exit_code in (0, 1) and end.output else f"\nIt {end.ending}."
            lines += _output(f"{end.output}{ending}".strip(), width, palette, expanded)
        return indented(lines, 2)
