"""What a held mouse button does among the panes: it moves a divider, or selects text."""

from collections.abc import Callable

from textual.geometry import Offset, Region

from pilothouse.tui.panes.arrangement import Arrangement, Placement
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.panes.selection import Selection
from pilothouse.tui.panes.splits import Divider


class DividerDrag:
    """The button went down on a divider, which follows the pointer."""

    def __init__(self, divider: Divider, arrangement: Arrangement) -> None:
        self._divider = divider
        self._arrangement = arrangement

    def move(self, pointer: Offset, placement: Placement) -> None:
        self._arrangement.resize(self._divider, self._divider.length_at(pointer))


class PaneDrag:
    """The button went down in a pane that gives the mouse a meaning of its own."""

    def __init__(self, pane: Pane, region: Region, pointer: Offset) -> None:
        self._pane = pane
        pane.press_mouse(*cell_in(pane, region, pointer))

    def move(self, pointer: Offset, placement: Placement) -> None:
        if region := placement.regions.get(self._pane.id):
            self._pane.drag_mouse(*cell_in(self._pane, region, pointer))


def cell_in(pane: Pane, region: Region, pointer: Offset) -> Offset:
    """Returns the pointer's place in a pane's text, which leaves out the margin and the heading."""
    return pointer - Offset(region.x + 1, region.bottom - pane.height)


class TextDrag:
    """The button went down in a pane. A drag selects and copies, and a click chooses a block."""

    def __init__(
        self, pane: Pane, region: Region, pointer: Offset, copy: Callable[[str], None]
    ) -> None:
        self._pane = pane
        self._copy = copy
        cell = cell_in(pane, region, pointer)
        self._anchor = pane.point_at(*cell)
        rows_with_text = len(pane.scroller.window(pane.height))
        self._began_on_text = 0 <= cell.y < rows_with_text

    def move(self, pointer: Offset, placement: Placement) -> None:
        pane = self._pane
        region = placement.regions.get(pane.id)
        if region is None or self._anchor is None:
            return
        cell = cell_in(pane, region, pointer)
        if cell.y < 0:
            pane.scroll_lines(-1)
        elif cell.y >= pane.height:
            pane.scroll_lines(1)
        head = pane.point_at(*cell)
        if head and (pane.selection or head != self._anchor):
            pane.selection = Selection(self._anchor, head)
            pane.redraw()

    def release(self) -> None:
        if self._pane.selection:
            self._copy(self._pane.selected_text())
        elif self._anchor and self._began_on_text:
            (block_index, _), _ = self._anchor
            self._pane.choose_at(block_index)
