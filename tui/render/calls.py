"""The transcript's blocks for tool calls, the user's shell commands and checks.

Each block is made from the entry that starts its work. The transcript sets its `end` when the entry
that finishes the work arrives, and until then it is drawn as running.
"""

from typing import TYPE_CHECKING, Final, Literal

from rich.segment import Segment

from pilothouse.core.protocol.calls import call_subject
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.lines import BLANK, Chrome, Line, indented, shaded, span, spread, wrap
from pilothouse.tui.render.messages import INDENT, more_lines
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.state.tool_display import tool_display

if TYPE_CHECKING:
    from pilothouse.core.protocol.entries import (
        CallOutcome,
        FileChange,
        ShellFinished,
        ShellStarted,
        ToolFinished,
        ToolStarted,
    )
    from pilothouse.core.protocol.plans import CheckFinished, CheckStarted
    from pilothouse.core.protocol.proof import TestCounts

    _Status = CallOutcome | Literal["running", "moved", "unclear"]

_STATUS_GLYPHS: Final["dict[_Status, tuple[str, str]]"] = {
    "running": ("▶", "accent"),
    "moved": ("→", "accent"),
    "ok": ("✓", "success"),
    "unclear": ("○", "muted"),
    "failed": ("✗", "error"),
    "refused": ("⊘", "warning"),
    "skipped": ("–", "muted"),
    "interrupted": ("■", "warning"),
}
"""The glyph for each status, and the name of its style."""

_FOLDED_DIFF_ROWS: Final = 12
_LONGEST_UNFOLDED_DIFF: Final = _FOLDED_DIFF_ROWS + 2
"""Folding takes a line of its own, so it is not worth it for a row or two."""
_FOLDED_OUTPUT_ROWS: Final = 4
_FOLDED_CHARACTERS: Final = 600
_SHORT_OUTPUT_ROWS: Final = 30
_SHORT_OUTPUT_CHARACTERS: Final = 2000
_SHORTEST_TIME_SHOWN: Final = 0.05
"""Anything less would be shown as 0.0s."""
_TITLE_OVERHEAD: Final = 16
"""About how many cells of a call's title go to its glyph, the tool's name and the time."""
_DID_NOT_RUN_CODES: Final = (None, 126, 127)
"""No exit code at all, and the shell's codes for "not executable" and "not found"."""
_ORDINARY_EXIT_CODES: Final = (0, 1)


class CallBlock(Block):
    """A tool call: a title line, and below it the diff or the output."""

    def __init__(self, start: "ToolStarted", *, spaced: bool, is_indented: bool = False) -> None:
        """With `spaced`, a blank line comes first. An indented call is under a batch's heading."""
        self.start = start
        self.end: ToolFinished | None = None
        self.has_checks = False
        """Its checks have blocks of their own, which say all that its output would."""
        self._spaced = spaced
        self._is_indented = is_indented

    @property
    def command(self) -> str:
        """The call's `command` argument, whichever tool it is for, or else an empty string."""
        arguments = self.start.arguments
        if not isinstance(arguments, dict):
            return ""
        command = arguments.get("command")
        return command if isinstance(command, str) else ""

    def plain_text(self, palette: Palette) -> str:
        subject = self.command or call_subject(self.start.arguments)
        if self.end is None:
            result = ""
        elif self.end.change:
            result = self.end.diff
        else:
            result = self.end.output
        return f"{self.start.name} {subject}\n{result}"

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        margin = INDENT if self._is_indented else 0
        title = self._draw_title(width - margin, palette)
        details = self._draw_details(width - margin, palette, expanded)
        lines = indented([title, *details], margin)
        return [BLANK, *lines] if self._spaced else lines

    def _draw_title(self, width: int, palette: Palette) -> Line:
        end = self.end
        name = tool_display(self.start.name).label or self.start.name
        left = [
            _draw_glyph(_call_status(end), palette),
            span(f"{name} ", palette.strong),
            span(call_subject(self.start.arguments), palette.text),
        ]
        if end is None:
            right = []
        elif end.job:
            right = [span(f"job {end.job}", palette.muted)]
        elif end.change:
            added = sum(change.added for change in end.changes)
            removed = sum(change.removed for change in end.changes)
            right = figures.line_counts(added, removed, palette)
        else:
            right = _draw_test_run(end.tests, _draw_time(end.seconds, palette), palette)
        return spread(left, right, width)

    def _draw_details(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        lines: list[Line] = []
        if expanded and len(self.command) > width - _TITLE_OVERHEAD:
            whole_command = wrap([span(self.command, palette.code)], width - INDENT)
            lines += indented(whole_command, INDENT)
        end = self.end
        if end is None:
            return lines
        has_gone_wrong = not end.ok or _call_status(end) in ("failed", "unclear")
        needs_explaining = has_gone_wrong and not self.has_checks
        if end.change:
            for change in end.changes:
                if end.more_changes:
                    name = wrap([span(change.path, palette.strong)], width - INDENT)
                    lines += indented(name, INDENT)
                lines += _draw_change(change, width, palette, expanded)
        elif expanded or needs_explaining:
            lines += _draw_output(end.output, width, palette, expanded)
        return lines


class UserCommandBlock(Block):
    """A shell command that the user ran with `!`. Short output is never folded."""

    def __init__(self, start: "ShellStarted") -> None:
        self.start = start
        self.end: ShellFinished | None = None

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        left = [Chrome("! ", palette.heading), span(self.start.command, palette.strong)]
        right = [_draw_glyph(_command_status(self.end), palette)]
        if self.end:
            right = _draw_test_run(self.end.tests, right, palette)
        lines = [BLANK, shaded(spread(left, right, width), width, palette.on_surface)]
        if self.end:
            output = self.end.output
            lines += _draw_output(output, width, palette, expanded or _is_short(output))
        return lines


class BatchHeading(Block):
    """The heading over a batch of calls that run in parallel."""

    def __init__(self, size: int, began: float, *, spaced: bool) -> None:
        """With `spaced`, a blank line comes first."""
        self._size = size
        self._began = began
        self._spaced = spaced
        self._finished: list[ToolFinished] = []

    def add_finished(self, end: "ToolFinished") -> None:
        """Records that one of the calls has finished."""
        self._finished.append(end)
        self.changed()

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        status: _Status = "running"
        right: Line = []
        if self._finished and len(self._finished) >= self._size:
            statuses = map(_call_status, self._finished)
            problems = [one for one in statuses if one not in ("ok", "moved")]
            status = problems[0] if problems else "ok"
            right = _draw_time(self._finished[-1].at - self._began, palette)
        label = Segment(f"{self._size} calls in parallel", palette.muted)
        heading = spread([_draw_glyph(status, palette), label], right, width)
        return [BLANK, heading] if self._spaced else [heading]


class CheckRun(Block):
    """One run of a check. Folded, it shows the output only of an unexpected failure."""

    def __init__(self, start: "CheckStarted", *, is_indented: bool = True) -> None:
        self.start = start
        self._margin = INDENT if is_indented else 0
        self.end: CheckFinished | None = None

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        inner_width = width - self._margin
        lines = [self._draw_title(inner_width, palette)]
        if self.end and (expanded or _failed_unexpectedly(self.end)):
            lines += _draw_output(_check_output(self.end), inner_width, palette, expanded)
        return indented(lines, self._margin)

    def _draw_title(self, width: int, palette: Palette) -> Line:
        end = self.end
        if end and end.baseline:
            # A run before the work is neither a success nor a failure.
            glyph = Segment("◌ ", palette.muted)
        else:
            glyph = _draw_glyph(_check_status(end), palette)
        left = [
            glyph,
            span(f"{self.start.check} ", palette.strong),
            span(self.start.command, palette.muted),
        ]
        right = _draw_check_note(end, palette) if end else []
        return spread(left, right, width)


def _draw_check_note(end: "CheckFinished", palette: Palette) -> Line:
    if end.baseline and end.ok:
        return [Segment("already passes", palette.warning)]
    if end.baseline:
        return [Segment("fails for now", palette.muted)]
    note = [Segment("same run", palette.muted)] if end.reused else _draw_time(end.seconds, palette)
    if end.tests is None:
        return note
    separator = " · " if note else ""
    return [Segment(f"{end.tests.in_words}{separator}", palette.muted), *note]


def _check_status(end: "CheckFinished | None") -> "_Status":
    if end is None:
        return "running"
    if end.interrupted:
        return "interrupted"
    # A runner can report a failure and still exit with 0.
    if end.tests and end.tests.failed:
        return "failed"
    return "ok" if end.ok else "failed"


def _failed_unexpectedly(end: "CheckFinished") -> bool:
    """Before the work a check is expected to fail, provided that its command could run at all."""
    if end.ok:
        return False
    return not end.baseline or end.exit_code in _DID_NOT_RUN_CODES


def _check_output(end: "CheckFinished") -> str:
    """Returns a check's output, and how it ended unless the output can be trusted to tell."""
    if end.output and end.exit_code in _ORDINARY_EXIT_CODES:
        return end.output.strip()
    return f"{end.output}\nIt {end.ending}.".strip()


def _call_status(end: "ToolFinished | None") -> "_Status":
    if end is None:
        return "running"
    if end.job:
        return "moved"
    return _command_status(end) if end.ok else end.outcome


def _command_status(end: "ToolFinished | ShellFinished | None") -> "_Status":
    if end is None:
        return "running"
    from pilothouse.core.session.proof_words import command_outcome  # Not for the first frame.

    return command_outcome(end.ok, end.tests)


def _draw_test_run(tests: "TestCounts | None", rest: Line, palette: Palette) -> Line:
    """Puts a command's counts of tests, if it has any, before the rest of its note."""
    if tests is None:
        return rest
    from pilothouse.core.session.proof_words import describe_test_run

    counts = Segment(
        describe_test_run(tests), palette.error if tests.has_failures else palette.muted
    )
    return [counts, Segment(" · ", palette.muted), *rest] if rest else [counts]


def _is_short(output: str) -> bool:
    return len(output) < _SHORT_OUTPUT_CHARACTERS and output.count("\n") < _SHORT_OUTPUT_ROWS


def _draw_glyph(status: "_Status", palette: Palette) -> Segment:
    glyph, style_name = _STATUS_GLYPHS[status]
    return Segment(f"{glyph} ", palette.named(style_name))


def _draw_time(seconds: float, palette: Palette) -> Line:
    if seconds < _SHORTEST_TIME_SHOWN:
        return []
    return [Segment(figures.duration(seconds), palette.muted)]


def _draw_output(output: str, width: int, palette: Palette, expanded: bool) -> list[Line]:
    """Draws output below a title. Folded, it shows the end, where errors usually are."""
    lines: list[Line] = []
    if expanded:
        visible = output
    else:
        rows = [row for row in output.split("\n") if row.strip()]
        if not rows:
            return []
        if len(rows) > _FOLDED_OUTPUT_ROWS:
            lines.append(more_lines(len(rows) - _FOLDED_OUTPUT_ROWS, palette))
        visible = "\n".join(rows[-_FOLDED_OUTPUT_ROWS:])[-_FOLDED_CHARACTERS:]
    lines += wrap([span(visible, palette.muted)], width - INDENT)
    return indented(lines, INDENT)


def _draw_change(change: "FileChange", width: int, palette: Palette, expanded: bool) -> list[Line]:
    """Draws a diff below a title. Folded, it shows the start."""
    if not change.diff:
        return []
    rows = change.diff.split("\n")
    visible = rows if expanded else _folded_diff(rows)
    lines = draw_diff(visible, change.path, width - INDENT, palette)
    if len(visible) < len(rows):
        lines.append(more_lines(len(rows) - len(visible), palette))
    return indented(lines, INDENT)


def _folded_diff(rows: list[str]) -> list[str]:
    if len(rows) > _LONGEST_UNFOLDED_DIFF:
        rows = rows[:_FOLDED_DIFF_ROWS]
    return [_shortened(row) for row in rows]


def _shortened(row: str) -> str:
    if len(row) <= _FOLDED_CHARACTERS:
        return row
    return f"{row[:_FOLDED_CHARACTERS]}…"
