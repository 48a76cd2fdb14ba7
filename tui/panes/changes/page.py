"""Puts the pane's parts on the screen, and says which of them the mouse is on.

On a wide screen the files are beside the diff. On a narrow one a few of them are above it, so that
code keeps the whole width. A text box opens under the cursor, and a menu or a message at the foot.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import Final

from rich.segment import Segment
from textual.geometry import Region

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.session import review_words
from pilothouse.tui.panes.base import Requester, ThemeAndKeys
from pilothouse.tui.panes.changes import hints
from pilothouse.tui.panes.changes.browser import Browser
from pilothouse.tui.panes.changes.file_list import FileList
from pilothouse.tui.panes.changes.headings import draw_file_heading, draw_totals
from pilothouse.tui.panes.changes.inline_input import InlineInput
from pilothouse.tui.panes.changes.menu import Menu
from pilothouse.tui.panes.changes.outline import TOP, GapRow, Spot
from pilothouse.tui.panes.changes.painter import with_lit_numbers
from pilothouse.tui.panes.changes.reader import Look, Reader
from pilothouse.tui.render.lines import BLANK, Line, indented, span, wrap
from pilothouse.tui.state.view import SessionView

_LIST_BESIDE_FROM: Final = 110
_SIDE_BY_SIDE_FROM: Final = 150
"""In columns for the diff. The person's own choice holds at any width."""
_LIST_WIDTHS: Final = range(28, 49)
_LIST_ROWS_ABOVE: Final = 3
_LONGEST_REPLY: Final = 140
_LEAST_HEIGHT_FOR_LIST_ABOVE: Final = 12


class ChangesPage:
    """All that the pane shows."""

    def __init__(
        self, theme: ThemeAndKeys, view: SessionView, request: Requester, redraw: Callable[[], None]
    ) -> None:
        look = Look(80, 24, theme.palette, is_side_by_side=False)
        self.browser = Browser(view, request, look, self._note_change)
        self.asking: InlineInput | Menu | None = None
        """What has the keys, if the diff does not."""
        self.shows_keys = False
        self.shows_list = True
        self.wants_side_by_side: bool | None = None
        self.on_loaded: Callable[[], None] = lambda: None
        """Called after each change that leaves nothing to wait for."""
        self.redraw = redraw
        self._theme = theme
        self._request = request
        self._awaited: tuple[str, Callable[[], object]] | None = None
        self._message: tuple[str, str] | None = None
        self._list = FileList()
        self._list_area = Region()
        self._diff_area = Region()
        self._is_dragging = False
        self._totals: tuple[object, Line] = (None, BLANK)

    def say(self, text: str, tone: str = "accent") -> None:
        """Shows a message at the foot, until the next key. An empty one clears it."""
        self._message = (text, tone) if text else None
        self.redraw()

    @property
    def is_waiting(self) -> bool:
        """Whether what is on the screen is about to change, so that a key should wait."""
        return not self.can_scroll or self.browser.is_partial

    @property
    def can_scroll(self) -> bool:
        """Whether there are lines to read, though more may be on their way."""
        return self._awaited is None and not self.browser.is_loading

    @property
    def has_whole_file(self) -> bool:
        """Whether all of the chosen file is here, though more of the list may be on its way."""
        reader = self.browser.reader
        return self.can_scroll and reader is not None and not reader.versions.is_partial

    def perform(
        self,
        command: Command,
        entry_type: str,
        *,
        on_done: Callable[[], object] = lambda: None,
        on_refused: Callable[[], object] = lambda: None,
    ) -> None:
        """Sends a command, and waits for the entry that it leads to. A refusal is shown."""

        def refused(problem: str) -> None:
            self._awaited = None
            on_refused()
            self.say(problem, "error")
            self._note_change()

        self._awaited = entry_type, on_done
        self._request(command, None, refused)

    def stop_waiting(self) -> None:
        self._awaited = None

    def handle_event(self, event: Event, view: SessionView) -> None:
        """The transcript is out of view, so what matters of it is said here too."""
        self.browser.handle_event(event, view)
        if not view.ready:
            self._awaited = None
            return
        if self._awaited and event.type == self._awaited[0]:
            _, on_done = self._awaited
            self._awaited = None
            on_done()
            self._note_change()
        if event.type == "result" and event.text and view.steps:
            self.say(f"The agent: {one_line(event.text, _LONGEST_REPLY)}", "text")
        elif event.type == "committed":
            self.say(f"Committed {event.commit[:7]}: {event.subject}", "success")
        elif event.type == "notice" and event.level != "info":
            self.say(event.text, event.level)
        elif event.type == "review_started":
            self.say(review_words.describe_start(event))
        elif event.type == "review_finished":
            key = self._theme.keymap.label("next_comment")
            advice = f" The key {key} goes to each finding." if event.findings else ""
            self.say(review_words.describe_ending(event) + advice)

    # Drawing.

    def heading(self, width: int) -> Line:
        browser = self.browser
        palette = self._theme.palette
        if browser.listing is None:
            return [Segment("Changes", palette.heading)]
        wanted = browser.listing, browser.annotations.revision, width, palette
        if self._totals[0] != wanted:
            self._totals = wanted, draw_totals(browser.listing, browser.annotations, width, palette)
        return self._totals[1]

    def hint(self, width: int, *, has_keys: bool) -> Line:
        shown: list[hints.Hint]
        last = ("escape", "goes back")
        if not has_keys:
            shown = [("next_pane", "goes to the changes")]
        elif isinstance(self.asking, InlineInput):
            shown = [("send", self.asking.verb), ("new_line", "adds a line"), ("editor", "editor")]
        elif self.asking:
            shown = [("line_up line_down", "or a letter"), ("expand", "chooses")]
        elif self.shows_keys:
            shown = []
        else:
            shown = hints.hints_for(self.browser)
            last = ("changes_help", "keys")
        return hints.draw_hints(shown, last, self._theme.keymap, width, self._theme.palette)

    def draw(self, width: int, height: int, *, has_keys: bool) -> list[Line]:
        """Returns exactly `height` lines."""
        palette = self._theme.palette
        browser = self.browser
        browser.catch_up(height)
        if self.shows_keys:
            return _padded(hints.draw_key_table(self._theme.keymap, width, height, palette), height)
        foot = self._draw_foot(width, height)[: max(0, height - 1)]
        self._divide(width, height)
        height -= len(foot)
        if not browser.files:
            return _padded(self._draw_nothing(width), height) + foot

        size = self._list_area.width, min(self._list_area.height, height)
        files = self._list.draw(browser.files, browser.index, browser.annotations, size, palette)
        diff = self._draw_diff(height - self._diff_area.y, has_keys=has_keys)
        if not self._diff_area.x:
            return _padded(files + diff, height) + foot
        divider = Segment(" │", palette.rule)
        return [
            [*Segment.adjust_line_length(left, self._list_area.width), divider, *right]
            for left, right in zip_longest(files, _padded(diff, height), fillvalue=BLANK)
        ] + foot

    def _divide(self, width: int, height: int) -> None:
        list_area = Region()
        diff_area = Region(0, 0, width, height)
        file_count = len(self.browser.files)
        if self.shows_list and width >= _LIST_BESIDE_FROM:
            list_width = min(max(width // 5, _LIST_WIDTHS[0]), _LIST_WIDTHS[-1])
            list_area = Region(0, 0, list_width, height)
            diff_area = Region(list_width + 2, 0, width - list_width - 2, height)
        elif self.shows_list and height >= _LEAST_HEIGHT_FOR_LIST_ABOVE:
            rows = min(file_count, max(_LIST_ROWS_ABOVE, height // 5))
            list_area = Region(0, 0, width, rows)
            diff_area = Region(0, rows, width, height - rows)
        self._list_area = list_area
        self._diff_area = diff_area
        is_side_by_side = self.wants_side_by_side
        if is_side_by_side is None:
            is_side_by_side = diff_area.width >= _SIDE_BY_SIDE_FROM
        # The cursor takes a column, and the file's heading a row.
        self.browser.look = Look(
            diff_area.width - 1, diff_area.height - 1, self._theme.palette, is_side_by_side
        )

    def _draw_diff(self, height: int, *, has_keys: bool) -> list[Line]:
        browser = self.browser
        palette = self._theme.palette
        file = browser.file
        assert file is not None
        reader = browser.reader
        width = browser.look.width
        box = []
        if isinstance(self.asking, InlineInput):
            indent = reader.indent_at_cursor if reader else 0
            box = indented(self.asking.draw(width - indent, height // 2, palette), indent)

        rows: list[tuple[Spot, Line]] = []
        if reader:
            reader.set_look(browser.look._replace(height=height - 1 - len(box)))
            rows = [(spot, reader.lines_of(spot)[line]) for spot, line in reader.viewport.window()]
        is_viewed = browser.annotations.is_viewed(file)
        heading = draw_file_heading(file, self._position(), width, palette, is_viewed=is_viewed)
        rows.insert(0, (TOP, heading))

        first, last = reader.selection if reader else (TOP, TOP)
        is_selected = [first <= spot <= last for spot, _ in rows]
        bar = Segment("▌", palette.accent if has_keys else palette.rule)
        lines = [
            [bar, *with_lit_numbers(line, palette)] if selected else [Segment(" "), *line]
            for (_, line), selected in zip(rows, is_selected, strict=True)
        ]
        below = max((y + 1 for y, selected in enumerate(is_selected) if selected), default=1)
        lines[below:below] = [[Segment(" "), *line] for line in box]
        return lines

    def _position(self) -> str:
        browser = self.browser
        reader = browser.reader
        pending = browser.listing.pending if browser.listing else 0
        count = len(browser.files) + pending
        if not browser.files[-1].path:  # "Other comments" is listed last, and is no file.
            count -= 1
        if browser.file and not browser.file.path:
            return ""
        position = f"file {browser.index + 1:,}/{count:,}"
        if reader and (hunks := reader.versions.hunks):
            hunk = max(1, (reader.cursor.section + 1) // 2)
            total = "…" if reader.versions.is_partial else f"{len(hunks):,}"
            return f"hunk {hunk:,}/{total} · {position}"
        return position

    def _draw_foot(self, width: int, height: int) -> list[Line]:
        palette = self._theme.palette
        listing = self.browser.listing
        if isinstance(self.asking, Menu):
            return self.asking.draw(width, palette)
        if self.asking and not self.browser.files:
            return self.asking.draw(width, height // 2, palette)
        if self._message:
            text, tone = self._message
            return wrap([span(text, palette.named(tone))], width)
        caveats = [listing.caveat] if listing and listing.caveat else []
        if listing and listing.left_out:
            caveats.append(f"Only the first {len(listing.files):,} files are listed.")
        return wrap([span(" ".join(caveats), palette.warning)], width) if caveats else []

    def _draw_nothing(self, width: int) -> list[Line]:
        browser = self.browser
        palette = self._theme.palette
        if browser.problem:
            return [BLANK, *wrap([span(browser.problem, palette.error)], width)]
        text = "Comparing…"
        if browser.listing:
            key = self._theme.keymap.label("scope")
            text = f"No file has changed. New changes show as they come, and {key} chooses others."
        return [BLANK, *wrap([span(text, palette.muted)], width)]

    def _note_change(self) -> None:
        self.redraw()
        if not self.is_waiting:
            self.on_loaded()

    # The mouse.

    def press_mouse(self, x: int, y: int) -> None:
        self._is_dragging = False
        reader = self.browser.reader
        if self.asking or self.shows_keys:
            return
        if self._list_area.contains(x, y):
            if self._list.top + y < len(self.browser.files):
                self.browser.choose(self._list.top + y)
        elif reader and (spot := self._spot_at(reader, y)):
            reader.range_start = None
            reader.viewport.cursor = spot
            if isinstance(reader.item_at(spot), GapRow):
                reader.unfold()
            elif self.browser.is_folded:
                self.browser.unfold_file()
            else:
                self._is_dragging = True
        self.redraw()

    def drag_mouse(self, y: int) -> None:
        reader = self.browser.reader
        if reader is None or not self._is_dragging:
            return
        start = reader.range_start or reader.cursor
        if y <= self._diff_area.y:
            reader.viewport.step(-1)
        elif spot := self._spot_at(reader, y):
            reader.viewport.cursor = spot
        else:
            reader.viewport.step(1)
        reader.range_start = None if reader.cursor == start else start
        self.redraw()

    def turn_wheel(self, x: int, y: int, lines: int) -> None:
        if self._list_area.contains(x, y):
            self._list.top += lines
        elif reader := self.browser.reader:
            reader.viewport.scroll(lines)
        self.redraw()

    def _spot_at(self, reader: Reader, y: int) -> Spot | None:
        spots = [TOP, *(spot for spot, _ in reader.viewport.window())]
        row = y - self._diff_area.y
        return spots[row] if 0 <= row < len(spots) else None


def _padded(lines: list[Line], height: int) -> list[Line]:
    return lines[:height] + [BLANK] * (height - len(lines))
