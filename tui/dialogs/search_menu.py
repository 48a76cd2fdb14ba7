"""A list that narrows as the person types. It is the body of each dialog that picks something."""

from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from rich.segment import Segment
from textual import events

from pilothouse.core.base.fuzzy import FuzzyFinder
from pilothouse.tui.dialogs.base import edit_query
from pilothouse.tui.render.lines import BLANK, Line, span, spread
from pilothouse.tui.render.menu import LABEL_SHARE, draw_menu
from pilothouse.tui.render.palette import Palette

ROWS_MOVED_BY_KEY: Final = {
    "up": -1,
    "down": 1,
    "ctrl+p": -1,
    "ctrl+n": 1,
    "ctrl+r": 1,
    "pageup": -10,
    "pagedown": 10,
}
_LONGEST_PASTE: Final = 200


class MenuItem(NamedTuple):
    """One thing that can be picked."""

    label: str
    remark: str
    pick: Callable[[], object]
    preview: Callable[[], object] = lambda: None
    """Called when the cursor reaches the item."""


class SearchMenu:
    """A query and the items that match it. Matches of a label come before those of a remark."""

    def __init__(
        self,
        items: Sequence[MenuItem],
        *,
        chosen: int = 0,
        placeholder: str = "Type to filter",
        last_items: Callable[[str], list[MenuItem]] = lambda _: [],
        searches_remarks: bool = True,
        label_share: float = LABEL_SHARE,
    ) -> None:
        """`last_items` gives the rows that follow the matches of a query."""
        self.query = ""
        self.items = items
        self._placeholder = placeholder
        self._last_items = last_items
        self._searches_remarks = searches_remarks
        self._label_share = label_share
        self._index_items()
        self._find_matches()
        self._chosen = chosen

    @property
    def chosen(self) -> MenuItem | None:
        return self._rows[self._chosen] if self._rows else None

    def replace_items(self, items: Sequence[MenuItem]) -> None:
        """The cursor stays on its item, so that a late list cannot change what Enter picks."""
        was_on_match = self._chosen < self._match_count
        keeps_its_item = self.chosen and (was_on_match or self._chosen > 0)
        label = self.chosen.label if self.chosen and keeps_its_item else None
        self.items = items
        self._index_items()
        self._find_matches()
        labels = [item.label for item in self._rows]
        self._chosen = labels.index(label) if label in labels else 0

    def paste(self, text: str) -> None:
        self._filter(self.query + " ".join(text.split())[:_LONGEST_PASTE])

    def press(self, event: events.Key) -> None:
        if event.key in ROWS_MOVED_BY_KEY:
            self.move(ROWS_MOVED_BY_KEY[event.key])
        elif (query := edit_query(self.query, event)) is not None:
            self._filter(query)

    def move(self, rows: int) -> None:
        self._chosen = max(0, min(self._chosen + rows, len(self._rows) - 1))
        if self.chosen:
            self.chosen.preview()

    def draw(self, rows: int, width: int, palette: Palette) -> list[Line]:
        """Draws the query, a blank line, and exactly `rows` lines of the list."""
        if self.query:
            query = span(self.query, palette.text)
        else:
            query = span(self._placeholder, palette.muted)
        count = [Segment(f"{self._match_count} of {len(self.items)} ", palette.muted)]
        entries = [(item.label, item.remark) for item in self._rows]
        menu = draw_menu(entries, self._chosen, rows, width, palette, label_share=self._label_share)
        padding = [BLANK] * (rows - len(menu))
        top = spread([Segment(" › ", palette.heading), query], count if self.items else [], width)
        return [top, BLANK, *menu, *padding]

    def _index_items(self) -> None:
        self._finders = [FuzzyFinder(item.label for item in self.items)]
        if self._searches_remarks:
            self._finders.append(FuzzyFinder(item.remark for item in self.items))

    def _filter(self, query: str) -> None:
        self.query = query
        self._find_matches()
        self._chosen = 0
        self.move(0)

    def _find_matches(self) -> None:
        found = [i for finder in self._finders for i in finder.find(self.query, len(self.items))]
        matches = [self.items[index] for index in dict.fromkeys(found)]
        if typed := self.query.strip().lower():
            matches.sort(key=lambda item: not _is_named(item, typed))
        self._match_count = len(matches)
        self._rows = [*matches, *self._last_items(self.query.strip())]


def _is_named(item: MenuItem, typed: str) -> bool:
    """Whether the query is the item's whole label, or all of it after a slash."""
    return f"/{item.label.lower()}".endswith(f"/{typed}")
