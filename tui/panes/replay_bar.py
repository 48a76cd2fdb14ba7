"""Where a replay stands, in place of the prompt."""

from typing import TYPE_CHECKING

from rich.segment import Segment

from pilothouse.tui.panes.widgets import Bar
from pilothouse.tui.render import figures
from pilothouse.tui.render.lines import Line, fit, span, width_of

if TYPE_CHECKING:
    from pilothouse.core.session.replay import Replay


class ReplayBar(Bar):
    """The replay's speed and time, a progress bar, and its keys."""

    def __init__(self, replay: "Replay") -> None:
        super().__init__()
        self._replay = replay

    def draw(self, width: int) -> Line:
        replay = self._replay
        palette = self.palette
        times = f"{figures.minutes(replay.position)}/{figures.minutes(replay.length)}"
        left = Segment(f"{self._state_glyph()} {replay.speed:g}× {times} ", palette.heading)
        right = span(f" {self._describe_keys()}", palette.muted)
        bar_cells = max(0, width - width_of([left, right]))
        played_cells = round(bar_cells * replay.position / (replay.length or 1))
        played = Segment("━" * played_cells, palette.accent)
        remaining = Segment("─" * (bar_cells - played_cells), palette.rule)
        return fit([left, played, remaining, right], width)

    def _state_glyph(self) -> str:
        if self._replay.position == self._replay.length:
            return "■"
        return "‖" if self._replay.paused else "▶"

    def _describe_keys(self) -> str:
        key = self.keymap.label
        hints = [
            f"{key('pause')} pause",
            f"{key('seek_back')}{key('seek_on')} seek",
            f"{key('slower')}{key('faster')} speed",
            f"{key('leave')} quit",
        ]
        return " · ".join(hints)
