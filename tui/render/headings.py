"""The transcript's headings: a task's start and end, and the line for a run of reads."""

from collections import Counter
from typing import TYPE_CHECKING, Final, NamedTuple

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.core.protocol.calls import call_subject
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Fold
from pilothouse.tui.render.lines import BLANK, Chrome, Line, fit, span, spread, width_of, wrap
from pilothouse.tui.render.messages import INDENT
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.state.tool_display import tool_display

if TYPE_CHECKING:
    from pilothouse.core.plans.progress import TaskProgress
    from pilothouse.core.protocol.entries import ToolFinished, ToolStarted

FEWEST_FOLDED_READS: Final = 3
_MOST_SUBJECTS: Final = 12
_SHORTEST_RULE: Final = 3


class _Ending(NamedTuple):
    """How a way for work on a task to end is shown."""

    glyph: str
    tone: str
    word: str


_ENDINGS: Final = {
    "done": _Ending("✓", "success", "done"),
    "failed": _Ending("✗", "error", "failed"),
    "skipped": _Ending("–", "warning", "skipped"),
    "waived": _Ending("–", "muted", "waived"),
}
_PAUSED: Final = _Ending("○", "muted", "paused")


class TaskEnd(Block):
    """Says how work on a task ended, with its figures as they were then."""

    def __init__(self, progress: "TaskProgress") -> None:
        self.ending = _ENDINGS.get(progress.state, _PAUSED)
        self._id = progress.task.id
        self._note = progress.note
        self._seconds = progress.seconds
        self._files = progress.files

    def plain_text(self, palette: Palette) -> str:
        return f"{self._id} {self.ending.word}\n{self._note}".strip()

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        glyph, tone, word = self.ending
        left = [span(f"{glyph} {self._id} {word}", palette.named(tone))]
        lines = [BLANK, _ruled(left, self.draw_figures(palette), width, palette)]
        if self._note:
            lines += wrap([span(self._note, palette.aside)], width, [Chrome(" " * INDENT)])
        return lines

    def draw_figures(self, palette: Palette) -> Line:
        time = Segment(figures.minutes(self._seconds), palette.muted)
        if not self._files:
            return [time]
        files = Segment(f"{counted(len(self._files), 'file')} ", palette.muted)
        counts = figures.total_line_counts(self._files.values(), palette)
        return [files, *counts, Segment(" · ", palette.muted), time]


class TaskHeading(Fold):
    """The start of work on a task. Once the task is done, this one line stands for that work."""

    def __init__(self, progress: "TaskProgress") -> None:
        self.task = progress.task
        self._end: TaskEnd | None = None
        self._is_paused = False

    def pause(self) -> None:
        self._is_paused = True
        self.changed()

    def finish(self, end: TaskEnd) -> None:
        self._end = end
        self.changed()

    def plain_text(self, palette: Palette) -> str:
        return f"{self.task.id} {self.task.title}"

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        title = [span(f"{self.task.id} ", palette.heading), span(self.task.title, palette.strong)]
        end = self._end
        if end is None:
            mark = (
                Segment("○ ", palette.muted) if self._is_paused else Segment("▶ ", palette.accent)
            )
            return [BLANK, _ruled([mark, *title], [], width, palette)]
        glyph = Segment(f"{end.ending.glyph} ", palette.named(end.ending.tone))
        if not self.can_close:
            return [BLANK, _ruled([glyph, *title], [], width, palette)]
        right = [] if expanded else end.draw_figures(palette)
        return [
            BLANK,
            _ruled([_draw_arrow(expanded, palette), glyph, *title], right, width, palette),
        ]


class ReadsHeading(Fold):
    """Stands for a run of calls that only look. It shows nothing until the run is long enough."""

    def __init__(self, *, spaced: bool) -> None:
        """With `spaced`, a blank line comes first."""
        self.size = 0
        self._spaced = spaced
        self._paths: set[str] = set()
        self._searches = 0
        self._subjects: dict[str, None] = {}
        self._outcomes: Counter[str] = Counter()

    def add_started(self, start: "ToolStarted") -> None:
        self.size += 1
        subject = call_subject(start.arguments)
        if tool_display(start.name).looks == "file":
            self._paths.add(subject)
        else:
            self._searches += 1
        if len(self._subjects) < _MOST_SUBJECTS:
            self._subjects[subject] = None
        self.changed()

    def add_finished(self, end: "ToolFinished") -> None:
        self._outcomes[end.outcome] += 1
        self.changed()

    def plain_text(self, palette: Palette) -> str:
        # A search should find the calls themselves, and not their subjects twice.
        return self._summary() if self.can_close else ""

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        gap = [BLANK] if self._spaced else []
        if not self.can_close:
            return gap
        left = [_draw_arrow(expanded, palette), Segment(self._summary(), palette.strong)]
        if not expanded:
            left.append(span(f"  {', '.join(self._subjects)}", palette.muted))
        return [*gap, spread(left, self._draw_note(palette), width)]

    def _summary(self) -> str:
        files = counted(len(self._paths), "file")
        times = "once" if self._searches == 1 else f"{self._searches:,} times"
        if not self._paths:
            return f"Searched {times}"
        return f"Read {files}, searched {times}" if self._searches else f"Read {files}"

    def _draw_note(self, palette: Palette) -> Line:
        if self._outcomes.total() < self.size:
            return [Segment("▶", palette.accent)]
        problems = [f"{count} {name}" for name, count in self._outcomes.items() if name != "ok"]
        return [Segment(", ".join(problems), palette.error)] if problems else []


def _draw_arrow(is_open: bool, palette: Palette) -> Segment:
    return Chrome("▾ " if is_open else "▸ ", palette.muted)


def _ruled(left: Line, right: Line, width: int, palette: Palette) -> Line:
    """Returns one line, with a rule from its left part to its right if there is room for one."""
    if right:
        right = [Segment(" "), *right]
    room = width - width_of(left) - width_of(right) - 1
    if room < _SHORTEST_RULE:
        return spread(left, right, width) if right else fit(left, width)
    return [*left, Chrome(f" {'─' * room}", palette.rule), *right]
