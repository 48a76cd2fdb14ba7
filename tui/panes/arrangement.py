"""Which panes show, and where."""

from dataclasses import dataclass, field
from typing import Final

from textual.geometry import Region

NARROW: Final = 100
"""Below this many columns the panes become tabs."""
_WIDEST_SIDE: Final = 72


@dataclass
class Arrangement:
    hidden: set[str] = field(default_factory=set)
    alone: str | None = None
    """The pane that fills the screen: a tab, or one that is zoomed."""
    lower: str = "output"
    """The pane under the plan."""
    side: float | None = None
    upper: float | None = None
    """The side's share of the width, and the plan's of the height. None until they are resized."""

    def places(self, width: int, height: int, plan_rows: int) -> dict[str, Region]:
        """The first and the last row are rules."""
        inside = max(0, height - 2)
        shown = [name for name in ("plan", self.lower) if name not in self.hidden]
        if self.alone or width < NARROW or not shown:
            return {self.alone or "transcript": Region(0, 1, width, inside)}
        wanted = min(_WIDEST_SIDE, width * 0.38) if self.side is None else width * self.side
        side = min(width - 30, max(20, round(wanted)))
        places = {"transcript": Region(0, 1, width - side - 1, inside)}
        if len(shown) == 1 or inside < 7:
            return places | {shown[-1]: Region(width - side, 1, side, inside)}
        wanted = min(plan_rows, inside * 0.55) if self.upper is None else inside * self.upper
        upper = min(inside - 4, max(2, round(wanted)))
        places["plan"] = Region(width - side, 1, side, upper)
        return places | {self.lower: Region(width - side, upper + 2, side, inside - upper - 1)}
