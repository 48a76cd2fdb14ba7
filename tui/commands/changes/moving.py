"""The keys that move the cursor: by lines, hunks, comments and files, and by searching."""

from collections.abc import Callable, Iterator
from functools import partial

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.comments import MarkViewed, Side
from pilothouse.tui.commands.changes.base import require_file, require_reader
from pilothouse.tui.dialogs.picker import Picker
from pilothouse.tui.dialogs.search_menu import MenuItem
from pilothouse.tui.keymap import Handlers
from pilothouse.tui.panes.changes.inline_input import InlineInput
from pilothouse.tui.panes.changes.outline import Spot
from pilothouse.tui.panes.changes.page import ChangesPage
from pilothouse.tui.panes.changes.reader import Reader
from pilothouse.tui.ui import SessionUi


class Moving:
    """Moves the cursor and marks ranges. A direction is 1 for down, and -1 for up."""

    def __init__(
        self, ui: SessionUi, page: ChangesPage, once_loaded: Callable[[Callable[[], object]], None]
    ) -> None:
        """`once_loaded` runs a function when the chosen file's lines have come."""
        self._ui = ui
        self._page = page
        self._browser = page.browser
        self._once_loaded = once_loaded
        self._query = ""
        self.handlers: Handlers = {
            "line_up": partial(self._step, -1),
            "line_down": partial(self._step, 1),
            "file_start": lambda: require_reader(page).go_to_end(-1),
            "file_end": lambda: require_reader(page).go_to_end(1),
            "next_hunk": partial(self._go_to_hunk, 1),
            "previous_hunk": partial(self._go_to_hunk, -1),
            "next_file": partial(self._go_to_file, 1),
            "previous_file": partial(self._go_to_file, -1),
            "next_comment": partial(self._go_to_comment, 1),
            "previous_comment": partial(self._go_to_comment, -1),
            "pick_file": self._pick_file,
            "find_text": self._ask_for_text,
            "viewed": self._mark_viewed,
            "mark_range": self._toggle_range,
            "range_up": partial(self._extend_range, -1),
            "range_down": partial(self._extend_range, 1),
        }

    def _step(self, direction: int) -> None:
        require_reader(self._page).viewport.step(direction)

    def _toggle_range(self) -> None:
        reader = require_file(self._page)
        reader.range_start = None if reader.range_start else reader.cursor

    def _extend_range(self, direction: int) -> None:
        reader = require_file(self._page)
        reader.range_start = reader.range_start or reader.cursor
        reader.viewport.step(direction)

    def _go_to_file(self, direction: int) -> None:
        index = self._browser.index + direction
        if not 0 <= index < len(self._browser.files):
            raise UserError(f"There is no file {'after' if direction > 0 else 'before'} this one.")
        self._browser.choose(index)

    def _go_to_hunk(self, direction: int) -> None:
        reader = require_reader(self._page)
        cursor = reader.cursor
        if direction > 0:
            hunk = (cursor.section + 1) // 2
        else:
            is_past_start = cursor.section % 2 == 1 and cursor > Spot(cursor.section, 0)
            hunk = cursor.section // 2 if is_past_start else cursor.section // 2 - 1
        if 0 <= hunk < len(reader.versions.hunks):
            reader.viewport.jump_to(Spot(2 * hunk + 1, 0))
        else:
            self._go_to_file(direction)
            self._once_loaded(partial(self._enter_at_hunk, direction))

    def _enter_at_hunk(self, direction: int) -> None:
        reader = self._browser.reader
        if reader and (hunks := reader.versions.hunks):
            hunk = 0 if direction > 0 else len(hunks) - 1
            reader.viewport.go_to(Spot(2 * hunk + 1, 0))

    def _go_to_comment(self, direction: int) -> None:
        browser = self._browser
        reader = require_reader(self._page)
        cursor = reader.cursor
        for spot in reader.comment_spots()[::direction]:
            if spot != cursor and (spot > cursor) == (direction > 0):
                reader.viewport.jump_to(spot)
                return
        for index in self._files_from_here(direction):
            file = browser.files[index]
            if browser.annotations.comment_count(file) or not file.path:
                browser.choose(index)
                self._once_loaded(partial(self._enter_at_comment, direction))
                return
        key = self._ui.keymap.label("comment")
        raise UserError(f"There are no comments on these changes. {key} makes one.")

    def _enter_at_comment(self, direction: int) -> None:
        reader = self._browser.reader
        if reader and (spots := reader.comment_spots()):
            reader.viewport.jump_to(spots[::direction][0])

    def _files_from_here(self, direction: int) -> list[int]:
        """Returns every file's index, going round from the next and ending with this one."""
        count = len(self._browser.files)
        return [(self._browser.index + step * direction) % count for step in range(1, count + 1)]

    def _mark_viewed(self) -> None:
        browser = self._browser
        file = require_file(self._page).versions.file
        was_viewed = browser.annotations.is_viewed(file)
        self._ui.send(MarkViewed(path=file.path, version=file.new_version, viewed=not was_viewed))
        if was_viewed:
            return
        for index in self._files_from_here(1)[:-1]:
            other = browser.files[index]
            if other.path and not browser.annotations.is_viewed(other):
                browser.choose(index)
                return
        self._page.say("You have viewed every file.", "success")

    def _pick_file(self) -> None:
        require_reader(self._page)
        choose = self._browser.choose_path
        items = [
            MenuItem(file.path, f"+{file.added} −{file.removed}", partial(choose, file.path))
            for file in self._browser.files
            if file.path
        ]
        self._ui.show_dialog(Picker("Changed files", items))

    def _ask_for_text(self) -> None:
        require_file(self._page)
        title = (
            f"Search this file, or again for {self._query}" if self._query else "Search this file"
        )
        self._page.asking = InlineInput(title, self._find, verb="finds")

    def _find(self, text: str) -> None:
        self._query = text or self._query
        reader = require_file(self._page)
        matches = {
            reader.outline.find(side, line): (side, line)
            for side, line in _matching_lines(reader, self._query.lower())
        }
        if not matches:
            raise UserError(f"This file does not hold {self._query!r}.")
        spots = sorted(matches)
        spot = next((spot for spot in spots if spot > reader.cursor), spots[0])
        reader.show_line(*matches[spot])
        again = " ".join(map(self._ui.keymap.label, ("find_text", "send")))
        self._page.say(
            f"Match {spots.index(spot) + 1:,} of {len(spots):,}. {again} finds the next."
        )


def _matching_lines(reader: Reader, wanted: str) -> Iterator[tuple[Side, int]]:
    sides: tuple[Side, ...] = ("old", "new")
    for side in sides:
        for index, line in enumerate(reader.versions.lines(side)):
            if wanted in line.lower():
                yield side, index
