"""The panes, side by side or as tabs, and which of them has the keys.

- `Arrangement` decides where the panes go. This widget changes it as the person asks, and paints.
- At most one pane has the focus, and only that one has a cursor. With none, the prompt has the
  keys. Textual's own focus stays on the prompt all along.
- A pane is drawn again only after it has called `redraw`, or when its size or the theme changes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip

from pilothouse.tui.panes import borders
from pilothouse.tui.panes.arrangement import NARROW_COLUMNS, Arrangement, Placement
from pilothouse.tui.panes.canvas import WHEEL_LINES, Canvas, Frame
from pilothouse.tui.panes.mouse import DividerDrag, PaneDrag, TextDrag, cell_in
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.panes.search import Search
from pilothouse.tui.panes.splits import Divider
from pilothouse.tui.render.lines import Line, span
from pilothouse.tui.render.palette import Palette

_EDGE_ROWS: Final = 2
"""The rules above and below the panes."""
_LEFT_BUTTON: Final = 1


class PaneLayout(Canvas):
    """The one widget that holds all of a session's panes."""

    DEFAULT_CSS = "PaneLayout { height: 1fr; }"

    def __init__(
        self, panes: Sequence[Pane], arrangement: Arrangement, copy: Callable[[str], None]
    ) -> None:
        """`copy` gets the text that the mouse has selected."""
        super().__init__()
        self.panes = {pane.id: pane for pane in panes}
        self.pane_id_by_action = {pane.key_action: pane.id for pane in panes if pane.key_action}
        self.arrangement = arrangement
        self.focused_id: str | None = None
        self.search: Search | None = None
        self.is_catching_up = False
        """Set while past events pour in, which are not worth painting one by one."""
        self.on_placed: Callable[[], None] = lambda: None
        """Called whenever the panes may have changed their sizes."""
        self.on_focus_moved: Callable[[], None] = lambda: None
        self._copy_text = copy
        self._is_main_pane_alone = False
        self._placement = Placement()
        self._drag: DividerDrag | PaneDrag | TextDrag | None = None
        self._drawn_panes: dict[str, tuple[tuple[Size, Palette], list[Strip]]] = {}
        for pane in panes:
            pane.on_change = partial(self._note_change, pane.id)

    @property
    def current(self) -> Pane:
        """The pane that scrolling and searching apply to."""
        arrangement = self.arrangement
        return self.panes[self.focused_id or arrangement.maximized or arrangement.main_pane]

    def width_when_shown(self, pane_id: str) -> int:
        """Returns a pane's width, or the width that it would have if it were brought up."""
        width = self.size.width or self.app.size.width
        self._note_contents()
        return self.arrangement.width_when_shown(pane_id, width)

    # Showing and hiding.

    def toggle(self, pane_id: str) -> None:
        """Shows a pane, or hides it if it shows."""
        arrangement = self.arrangement
        has_slot = arrangement.has_slot(pane_id)
        if has_slot and not arrangement.is_chosen(pane_id):
            self.bring_up(pane_id)
        elif self._has_tabs or not has_slot:
            arrangement.maximized = None if arrangement.maximized == pane_id else pane_id
        elif arrangement.is_left_out(pane_id):
            arrangement.show(pane_id)
        else:
            arrangement.hide(pane_id)
        self.focus_pane(None)
        if pane_id in self._place(*self.size).regions:
            self.panes[pane_id].on_opened()
            if self.panes[pane_id].takes_keys:
                self.focus_pane(pane_id)

    def bring_up(self, pane_id: str) -> None:
        """Shows a pane in its slot, or as the tab that is open."""
        arrangement = self.arrangement
        arrangement.choose(pane_id)
        if not self._has_tabs:
            arrangement.show(pane_id)
        else:
            arrangement.hidden.discard(pane_id)
            shows_anyway = pane_id == arrangement.main_pane and self._is_narrow
            arrangement.maximized = None if shows_anyway else pane_id
            if self.focused_id:
                self.focus_pane(pane_id)
        self.paint_soon()

    def replace_main_pane(self, pane: Pane, *, is_alone: bool) -> None:
        """Puts in another pane with the same id. While it `is_alone`, the others count as empty."""
        if self.current.id == pane.id:
            self.end_search()
        self.panes[pane.id] = pane
        self._is_main_pane_alone = is_alone
        self._drawn_panes.pop(pane.id, None)
        # One that is alone shows while the others catch up, so its changes are always painted.
        pane.on_change = partial(self._repaint if is_alone else self._note_change, pane.id)
        if self.focused_id == pane.id:
            pane.move(0)
        self.paint_soon()

    def hand_over_slot(self, from_id: str, to_id: str) -> None:
        """If one pane has the slot that two share, gives it to the other, with the focus."""
        if self.arrangement.is_chosen(from_id):
            self.arrangement.choose(to_id)
            if self.focused_id in (from_id, to_id):
                self.focus_pane(to_id)
            self.paint_soon()

    def maximize(self, pane_id: str | None) -> None:
        """Fills the screen with a pane, or with None ends that. The prompt gets the keys."""
        self.arrangement.maximized = pane_id
        self.focus_pane(None)

    def zoom(self) -> None:
        """Fills the screen with the pane in use, or ends that. A focus stays among the panes."""
        arrangement = self.arrangement
        if arrangement.maximized:
            arrangement.maximized = None
        else:
            arrangement.maximized = self._temporary_pane_id() or self.current.id
        if self.focused_id:
            unzoomed = self.focused_id if arrangement.has_slot(self.focused_id) else None
            self.focus_pane(arrangement.maximized or unzoomed)
        self.paint_soon()

    def unzoom(self) -> None:
        """Brings the main pane back into view."""
        if self.arrangement.maximized != self.arrangement.main_pane:
            self.maximize(None)

    def grow(self, steps: int) -> None:
        """Gives the current pane more room, or less, by moving its nearest divider."""
        region = self._placement.regions.get(self.current.id)
        if region is None:
            return
        for divider in reversed(self._placement.dividers):
            if divider.area.contains_region(region):
                change = steps * divider.split.resize_step
                if not divider.sized_region.contains_region(region):
                    change = -change
                length = divider.split.length_of(divider.sized_region)
                self.arrangement.resize(divider, length + change)
                self.paint_soon()
                return

    def back(self) -> bool:
        """Closes the innermost thing that is open. Returns False if there is none."""
        arrangement = self.arrangement
        if self.search:
            self.end_search()
        elif temporary_id := self._temporary_pane_id():
            arrangement.vacate_slot(temporary_id)
            if arrangement.maximized == temporary_id:
                arrangement.maximized = None
            if self.focused_id == temporary_id:
                self.focus_pane(arrangement.main_pane)
        elif arrangement.maximized or self.focused_id:
            self.maximize(None)
        else:
            return False
        self.paint_soon()
        return True

    # The focus and the search.

    def focus_pane(self, pane_id: str | None) -> None:
        """Gives a pane the keys, or with None the prompt."""
        self.focused_id = pane_id
        for pane in self.panes.values():
            if pane.id != pane_id and pane.cursor is not None:
                pane.cursor = None
                pane.redraw()
        if pane_id and self.panes[pane_id].cursor is None:
            self.panes[pane_id].move(0)
        self.on_focus_moved()
        self.paint_soon()

    def focus_next(self) -> None:
        """Moves through the panes or tabs in reading order, and from the last to the prompt.

        An empty tab is passed over, as an empty pane is on a wide screen.
        """
        in_use = self.focused_id, self.arrangement.maximized
        tabs = [id for id in self._tabs() if id in in_use or not self.panes[id].is_empty]
        order = tabs or list(self._placement.regions)
        if self.focused_id not in order:
            self.focus_pane(self.arrangement.maximized or self.arrangement.main_pane)
        elif self.focused_id == order[-1]:
            self.maximize(None)
        else:
            next_id = order[order.index(self.focused_id) + 1]
            self.bring_up(next_id)
            self.focus_pane(next_id)

    def begin_search(self, query: str = "") -> None:
        self.end_search()
        self.search = Search(self.current)
        self.search.seek(query)

    def end_search(self) -> None:
        if self.search:
            self.search.close()
        self.search = None

    # The mouse.

    def on_mouse_down(self, event: events.MouseDown) -> None:
        for pane in self.panes.values():
            pane.clear_selection()
        if event.button > _LEFT_BUTTON:
            return
        if event.y == 0:
            if tab_id := borders.tab_at(self._tabs(), event.x):
                self.bring_up(tab_id)
        elif pane_id := self._placement.pane_at(event.x, event.y):
            region = self._placement.regions[pane_id]
            if self.panes[pane_id].takes_mouse:
                self.focus_pane(pane_id)
                self._drag = PaneDrag(self.panes[pane_id], region, event.offset)
            else:
                self._drag = TextDrag(self.panes[pane_id], region, event.offset, self._copy_text)
        elif divider := self._placement.divider_at(event.x, event.y):
            self._drag = DividerDrag(divider, self.arrangement)
        if self._drag:
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag:
            self._drag.move(event.offset, self._placement)
            self.paint_soon()

    def on_mouse_up(self) -> None:
        drag = self._drag
        self._drag = None
        self.release_mouse()
        if isinstance(drag, TextDrag):
            drag.release()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._scroll_under_pointer(event, -WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._scroll_under_pointer(event, WHEEL_LINES)

    def _scroll_under_pointer(self, event: events.MouseEvent, lines: int) -> None:
        event.stop()
        if pane_id := self._placement.pane_at(event.x, event.y):
            pane = self.panes[pane_id]
            x, y = cell_in(pane, self._placement.regions[pane_id], event.offset)
            pane.turn_wheel(x, y, lines)

    # Painting.

    def draw(self, width: int, height: int) -> Frame:
        placement = self._place(width, height)
        self._placement = placement
        self.on_placed()
        parts = [
            (region, self._pane_strips(id, region)) for id, region in placement.regions.items()
        ]
        parts += [(divider.line, self._divider_strips(divider)) for divider in placement.dividers]
        parts.sort(key=lambda part: part[0].x)

        rows: list[list[Strip]] = [[] for _ in range(max(height, _EDGE_ROWS))]
        for region, strips in parts:
            for y, strip in enumerate(strips, region.y):
                rows[y].append(strip)
        first_shown_id = next(iter(placement.regions))
        tabs = borders.draw_tabs(self._tabs(), first_shown_id, self.palette)
        for y, inset in ((0, tabs), (len(rows) - 1, self._draw_hint())):
            edge = borders.draw_edge(
                Region(0, y, width, 1), inset, placement.dividers, self.palette
            )
            rows[y].append(self.to_filtered_strip(edge, width))
        return [tuple(row) for row in rows]

    def _note_contents(self) -> None:
        arrangement = self.arrangement
        arrangement.empty = {pane.id for pane in self.panes.values() if pane.is_empty}
        if self._is_main_pane_alone:
            arrangement.empty = self.panes.keys() - {arrangement.main_pane}
        arrangement.tall = {pane.id for pane in self.panes.values() if pane.needs_height}

    def _place(self, width: int, height: int) -> Placement:
        self._note_contents()
        inside = Region(0, 1, width, max(0, height - _EDGE_ROWS))
        return self.arrangement.place(inside, lambda id, limit: self.panes[id].wanted_rows(limit))

    def _pane_strips(self, pane_id: str, region: Region) -> list[Strip]:
        wanted = region.size, self.palette
        drawn_for, strips = self._drawn_panes.get(pane_id, (None, []))
        if drawn_for != wanted:
            strips = self.view_strips(self.panes[pane_id], region.width, region.height)
            self._drawn_panes[pane_id] = wanted, strips
        return strips

    def _divider_strips(self, divider: Divider) -> list[Strip]:
        line = divider.line
        if divider.split.axis == "rows":
            texts = [borders.horizontal_glyphs(line, self._placement.dividers)]
        else:
            texts = borders.vertical_glyphs(line, self._placement.dividers)
        strips = {
            text: self.to_filtered_strip([Segment(text, self.palette.rule)], line.width)
            for text in set(texts)
        }
        return [strips[text] for text in texts]

    def _draw_hint(self) -> Line:
        """Returns what is set into the rule under the panes."""
        palette = self.palette
        key = self.keymap.label
        pane = self.current
        back = f"{key('escape')} goes back"
        if search := self.search:
            return [
                Segment(" Search: ", palette.heading),
                span(f"{search.query}▏", palette.text),
                Segment(f" {search.status}  ↑↓ more · {back} ", palette.muted),
            ]
        if own_hint := pane.hint(self.size.width - 2):
            return own_hint
        if self.focused_id:
            arrows = "↑↓ scroll"
            if pane.has_cursor:
                arrows = f"{key('up')}{key('down')} {key('open')} opens"
            others = f"{key('next_pane')} next · {key('zoom')} zooms · {back}"
            return [span(f" {pane.title}: {arrows} · {others} ", palette.accent)]
        if self._temporary_pane_id() and not self._has_tabs:
            return [span(f" {key('zoom')} zooms · {back} ", palette.muted)]
        if pane.scroller.follows and pane.scroller.top is not None:
            return [span(f" ↓ {key('latest')} goes to the latest ", palette.accent)]
        return []

    def _repaint(self, pane_id: str) -> None:
        self._drawn_panes.pop(pane_id, None)
        self.paint_soon()

    def _note_change(self, pane_id: str) -> None:
        self._drawn_panes.pop(pane_id, None)
        if self.is_catching_up:
            return
        # A tab's title may change even while its pane is out of view.
        may_show = pane_id in self._placement.regions or self._has_tabs
        has_filled = pane_id in self.arrangement.empty and not self.panes[pane_id].is_empty
        if may_show or has_filled:
            self.paint_soon()

    @property
    def _is_narrow(self) -> bool:
        return self.size.width < NARROW_COLUMNS

    @property
    def _has_tabs(self) -> bool:
        return self._is_narrow or self.arrangement.maximized is not None

    def _tabs(self) -> dict[str, str]:
        """Returns each tab's title by its pane's id. Panes that are side by side have none."""
        if not self._has_tabs:
            return {}
        pane_ids = self.arrangement.chosen_panes
        if self.arrangement.maximized:
            pane_ids.append(self.arrangement.maximized)
        return {pane_id: self.panes[pane_id].title for pane_id in pane_ids}

    def _temporary_pane_id(self) -> str | None:
        chosen = self.arrangement.chosen_panes
        return next((pane_id for pane_id in chosen if self.panes[pane_id].is_temporary), None)
