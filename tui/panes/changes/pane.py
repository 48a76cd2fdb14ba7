"""The Changes pane, as the layout sees it."""

from typing import TYPE_CHECKING

from pilothouse.tui.panes.base import Requester, ThemeAndKeys
from pilothouse.tui.panes.line_view import Row
from pilothouse.tui.panes.pane import STREAM_EVENTS, Pane
from pilothouse.tui.panes.scroller import Position
from pilothouse.tui.render.lines import BLANK, Line

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.panes.changes.page import ChangesPage
    from pilothouse.tui.panes.changes.reader import Reader
    from pilothouse.tui.state.view import SessionView


class ChangesPane(Pane):
    """Hands all to a `ChangesPage`, which is made late since the first frame cannot wait."""

    id = "changes"
    title = "Changes"
    key_action = "changes"
    takes_keys = True
    takes_mouse = True

    def __init__(self, theme: ThemeAndKeys, request: Requester) -> None:
        super().__init__(theme, follows=False)
        self._request = request
        self._page: ChangesPage | None = None

    @property
    def page(self) -> "ChangesPage | None":
        """None until the engine is reached."""
        if self._page is None and self.view:
            from pilothouse.tui.panes.changes.page import ChangesPage

            self._page = ChangesPage(self._theme, self.view, self._request, self.redraw)
        return self._page

    def on_opened(self) -> None:
        """The person may have changed files meanwhile, which no event tells."""
        if self.page:
            self.page.say("")
            self.page.browser.mark_stale()

    def refresh_files(self) -> None:
        """Lists the files again when the pane is next drawn."""
        if self._page:
            self._page.browser.mark_stale()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if self._page and event.type not in STREAM_EVENTS:
            self._page.handle_event(event, view)
            self.redraw()

    def heading(self, width: int) -> Line:
        return self.page.heading(width) if self.page else BLANK

    def rows(self) -> list[Row]:
        if self.page is None:
            return [Row(BLANK)] * self.height
        lines = self.page.draw(self.width, self.height, has_keys=self.cursor is not None)
        return [Row(line) for line in lines]

    def hint(self, width: int) -> Line | None:
        return self.page.hint(width, has_keys=self.cursor is not None) if self.page else None

    def move(self, step: int) -> None:
        """The layout calls this as it gives the pane the keys, and clears `cursor` to take them."""
        self.cursor = 0
        self.redraw()

    def scroll_pages(self, pages: int) -> None:
        if reader := self._reader:
            reader.viewport.turn_page(pages)
            self.redraw()

    def jump(self, top: Position | None) -> None:
        if reader := self._reader:
            reader.go_to_end(1 if top is None else -1)
            self.redraw()

    def press_mouse(self, x: int, y: int) -> None:
        if self._page:
            self._page.press_mouse(x, y)

    def drag_mouse(self, x: int, y: int) -> None:
        if self._page:
            self._page.drag_mouse(y)

    def turn_wheel(self, x: int, y: int, lines: int) -> None:
        if self._page:
            self._page.turn_wheel(x, y, lines)

    @property
    def _reader(self) -> "Reader | None":
        return self._page.browser.reader if self._page else None
