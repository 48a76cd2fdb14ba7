"""Where a replay stands, in place of the prompt."""

from typing import TYPE_CHECKING

from rich.segment import Segment

from pilothouse.tui.panes.base import Bar
from pilothouse.tui.render import figures
from pilothouse.tui.render.lines import Line, fit, span, width_of

if TYPE_CHECKING:
    from pilothouse.core.session.replay import Replay


class ReplayBar(Bar):
    def __init__(self, replay: "Replay") -> None:
        super().__init__()
        self._replay = replay

    def draw(self, width: int) -> Line:
        replay, palette, key = self._replay, self.palette, self.looks.keymap.label
        state = "■" if replay.position == replay.length else "‖" if replay.paused else "▶"
        times = f"{figures.minutes(replay.position)}/{figures.minutes(replay.length)}"
        left = Segment(f"{state} {replay.speed:g}× {times} ", palette.heading)
        keys = f"{key('pause')} pause · {key('seek_back')}{key('seek_on')} seek"
        right = span(
            f" {keys} · {key('slower')}{key('faster')} speed · {key('leave')} quit", palette.muted
        )
        cells = max(0, width - width_of([left, right]))
        done = round(cells * replay.position / (replay.length or 1))
        bar = Segment("━" * done, palette.accent), Segment("─" * (cells - done), palette.rule)
        return fit([left, *bar, right], width)
