"""The panes, side by side or as tabs, and which of them has the keys."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip

from pilothouse.tui.panes import borders
from pilothouse.tui.panes.arrangement import NARROW, Arrangement
from pilothouse.tui.panes.canvas import WHEEL_LINES, Canvas
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.panes.mouse import Pointer
from pilothouse.tui.panes.search import Search
from pilothouse.tui.render.lines import Line, span

if TYPE_CHECKING:
    from collections.abc import Callable


class PaneLayout(Canvas):
    DEFAULT_CSS = "PaneLayout { height: 1fr; }"

    def __init__(self, panes: Mapping[str, LineView], copy: "Callable[[str], None]") -> None:
        super().__init__()
        self.panes, self.arrangement = panes, Arrangement()
        self.places: dict[str, Region] = {}
        self.focused: str | None = None
        """None while the keys go to the prompt."""
        self.search: Search | None = None
        self.is_catching_up = False
        """Set while past events pour in, which are not worth painting one by one."""
        self._pointer = Pointer(self, copy)
        self._drawn: dict[str, tuple[object, list[Strip]]] = {}
        for name, pane in panes.items():
            pane.on_change = partial(self._changed, name)

    @property
    def current(self) -> LineView:
        return self.panes[self.focused or self.arrangement.alone or "transcript"]

    @property
    def tabs(self) -> dict[str, str]:
        """Empty while the panes are side by side."""
        arrangement = self.arrangement
        if self.size.width >= NARROW and not arrangement.alone:
            return {}
        extra = [arrangement.alone] if arrangement.alone else []
        return {
            name: self.panes[name].tab for name in ("transcript", "plan", arrangement.lower, *extra)
        }

    def toggle(self, name: str) -> None:
        arrangement = self.arrangement
        if name in ("output", "agents") and arrangement.lower != name:
            arrangement.lower = name
            self.bring_up(name)
        elif self.tabs or name not in ("plan", "output", "agents"):
            arrangement.alone = None if arrangement.alone == name else name
        else:
            arrangement.hidden ^= {name}
        self.focus_pane(None)

    def bring_up(self, name: str) -> None:
        arrangement = self.arrangement
        if name == "detail":
            arrangement.lower = name
        arrangement.hidden.discard(name)
        if self.tabs:
            arrangement.alone = None if name == "transcript" and self.size.width < NARROW else name
        if self.focused and self.tabs:
            self.focus_pane(name)
        self.paint_soon()

    def focus_pane(self, name: str | None) -> None:
        self.focused = name
        for other, pane in self.panes.items():
            if other != name and pane.cursor is not None:
                pane.cursor = None
                pane.redraw()
        if name and self.panes[name].cursor is None:
            self.panes[name].move(0)
        self.paint_soon()

    def focus_next(self) -> None:
        names = list(self.tabs or self.places)
        if self.focused not in names:
            self.focus_pane(self.arrangement.alone or "transcript")
        elif following := names[names.index(self.focused) + 1 :]:
            self.bring_up(following[0])
            self.focus_pane(following[0])
        else:
            self.arrangement.alone = None
            self.focus_pane(None)

    def zoom(self) -> None:
        arrangement = self.arrangement
        wanted = "detail" if arrangement.lower == "detail" else self.focused or "transcript"
        arrangement.alone = None if arrangement.alone else wanted
        self.focus_pane(self.focused and (arrangement.alone or self.focused))

    def unzoom(self) -> None:
        if self.arrangement.alone != "transcript":
            self.arrangement.alone = None
            self.focus_pane(None)

    def grow(self, steps: int) -> None:
        """Gives the pane that has the keys more room, or less."""
        places, arrangement, (width, height) = self.places, self.arrangement, self.size
        if len(places) == 3 and self.focused not in (None, "transcript"):
            rows = steps * (2 if self.focused == "plan" else -2)
            arrangement.upper = (places["plan"].height + rows) / (height - 2)
        elif len(places) > 1:
            columns = steps * (-4 if self.focused in (None, "transcript") else 4)
            arrangement.side = (width - places["transcript"].width - 1 + columns) / width
        self.paint_soon()

    def begin_search(self, query: str = "") -> None:
        self.end_search()
        self.search = Search(self.current)
        self.search.seek(query)

    def end_search(self) -> None:
        if self.search:
            self.search.close()
        self.search = None

    def back(self) -> bool:
        """Closes the innermost thing that is open. False if there is none."""
        arrangement = self.arrangement
        if self.search:
            self.end_search()
        elif arrangement.lower == "detail":
            arrangement.lower = "output"
            arrangement.alone = None if arrangement.alone == "detail" else arrangement.alone
            self.focus_pane("transcript" if self.focused == "detail" else self.focused)
        elif arrangement.alone or self.focused:
            arrangement.alone = None
            self.focus_pane(None)
        else:
            return False
        self.paint_soon()
        return True

    def draw(self, width: int, height: int) -> list[tuple[Strip, ...]]:
        plan = self.panes["plan"]
        plan_rows = 2 + len(plan.scroller.window(height))
        self.places = places = self.arrangement.places(width, height, plan_rows)
        (first, left), *side = ((name, self._strips_of(name, at)) for name, at in places.items())
        palette, divider = self.palette, places[first].width
        top = borders.tabs(self.tabs, first, palette)
        edges = [
            (
                self.filtered(
                    borders.rule(width, palette, inset, (divider, joint) if side else None), width
                ),
            )
            for inset, joint in ((top, "┬"), (self._hint(), "┴"))
        ]
        if not side:
            return [edges[0], *((strip,) for strip in left), edges[1]]
        bar, fork = (self.filtered([Segment(glyph, palette.rule)], 1) for glyph in "│├")
        right = [(bar, strip) for strip in side[0][1]]
        for name, strips in side[1:]:
            across = places[name].width
            right.append((fork, self.filtered([Segment("─" * across, palette.rule)], across)))
            right += [(bar, strip) for strip in strips]
        return [edges[0], *((one, *rest) for one, rest in zip(left, right, strict=True)), edges[1]]

    def _strips_of(self, name: str, place: Region) -> list[Strip]:
        look = place.size, self.palette
        if name not in self._drawn or self._drawn[name][0] != look:
            strips = self.pane_strips(self.panes[name], place.width, place.height)
            self._drawn[name] = look, strips
        return self._drawn[name][1]

    def _hint(self) -> Line:
        palette, key, pane = self.palette, self.looks.keymap.label, self.current
        back = f"{key('escape')} goes back"
        if search := self.search:
            query = [Segment(" Search: ", palette.heading), span(f"{search.query}▏", palette.text)]
            return [*query, Segment(f" {search.status}  ↑↓ more · {back} ", palette.muted)]
        if self.focused:
            verb = (
                f"{key('up')}{key('down')} {key('open')} opens" if pane.has_cursor else "↑↓ scroll"
            )
            hint = f"{pane.tab}: {verb} · {key('next_pane')} next · {key('zoom')} zooms · {back}"
            return [span(f" {hint} ", palette.accent)]
        if self.arrangement.lower == "detail" and not self.tabs:
            return [span(f" {key('zoom')} zooms · {back} ", palette.muted)]
        if pane.scroller.follows and pane.scroller.top is not None:
            return [span(f" ↓ {key('latest')} goes to the latest ", palette.accent)]
        return []

    def _changed(self, name: str) -> None:
        self._drawn.pop(name, None)
        if not self.is_catching_up and (name in self.places or self.tabs):
            self.paint_soon()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pointer.press(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self._pointer.drag(event)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self._pointer.release()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._pointer.wheel(event, -WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._pointer.wheel(event, WHEEL_LINES)
