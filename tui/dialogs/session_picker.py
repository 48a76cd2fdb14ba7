"""Chooses a stored session by what was said in it, and shows a preview of each.

- Logs are read in threads, so no key waits for one. Each change of the query or of the scope
  cancels the search that is under way, and starts another.
- Rows come newest first and are only appended, so a late one never moves the cursor.
- The search rests once it is a page ahead of the cursor.
- Keys may be ahead of the search: Enter then waits for the row that the cursor is on.
"""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Final

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.client.finding import Found, find_sessions
from pilothouse.core.session.search import Passage, SessionQuery, last_words
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.tui.dialogs.base import edit_query
from pilothouse.tui.dialogs.search_menu import ROWS_MOVED_BY_KEY
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.session_list import draw_preview, draw_sessions
from pilothouse.tui.ui import SessionUi

_ROWS_AHEAD: Final = 100
_MOST_LIST_ROWS: Final = 14
_MOST_PREVIEW_ROWS: Final = 10
_OTHER_ROWS: Final = 11
"""The frame and its margin, the query, the rule, the hint, and the screen's own bottom bars."""
_PREVIEW_SHARE: Final = 0.45
_LONGEST_QUERY: Final = 200
_LONGEST_TITLE: Final = 40
_DELETE_KEYS: Final = ("ctrl+d", "delete")


class SessionPicker(ModalScreen[None]):
    """The dialog of `/resume`."""

    def __init__(
        self, ui: SessionUi, folder: Path, besides: str, query: str, pick: Callable[[str], object]
    ) -> None:
        """`folder` is in the project that is listed at first. `pick` gets a session's id."""
        super().__init__(classes="dialog picker")
        self._ui = ui
        self._home = Home.find(ui.launch.environ)
        self._folder = folder
        self._besides = besides
        self._pick = pick
        self._typed = query[:_LONGEST_QUERY]
        self._shows_all = False
        self._rows: list[Found] = []
        self._chosen = 0
        self._is_complete = False
        self._picks_when_found = False
        self._cancelled = threading.Event()
        self._cursor_moved = asyncio.Event()
        self._last_words: dict[str, list[Passage]] = {}
        self._to_delete: Found | None = None
        """The session that the person is being asked about."""
        self._problem = ""
        self._lines = Lines(self._draw)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content("Resume a session")
            yield self._lines

    def on_mount(self) -> None:
        self._start_search()

    def on_unmount(self) -> None:
        self._cancelled.set()

    def paste(self, text: str) -> None:
        self._to_delete = None
        self._set_query(self._typed + " ".join(text.split()))

    def press(self, event: events.Key) -> None:
        self._problem = ""
        self._picks_when_found = False
        if found := self._to_delete:
            self._to_delete = None
            if event.key == "y":
                self.app.run_worker(self._delete(found))
        elif event.key == "escape":
            self.dismiss()
        elif event.key == "enter":
            self._pick_chosen()
        elif event.key == "tab":
            self._shows_all = not self._shows_all
            self._set_query(self._typed)
        elif event.key in _DELETE_KEYS:
            self._to_delete = self._chosen_row
        elif event.key in ROWS_MOVED_BY_KEY:
            self._move(ROWS_MOVED_BY_KEY[event.key])
        elif (query := edit_query(self._typed, event)) is not None:
            self._set_query(query)
        self._redraw()

    def on_mouse_scroll_up(self) -> None:
        self._move(-1)

    def on_mouse_scroll_down(self) -> None:
        self._move(1)

    @property
    def _chosen_row(self) -> Found | None:
        return self._rows[self._chosen] if self._chosen < len(self._rows) else None

    def _move(self, rows: int) -> None:
        self._chosen = max(0, self._chosen + rows)
        if self._rows or self._is_complete:
            self._keep_cursor_on_a_row()
        self._cursor_moved.set()
        self._load_preview()
        self._redraw()

    def _keep_cursor_on_a_row(self) -> None:
        self._chosen = max(0, min(self._chosen, len(self._rows) - 1))

    def _pick_chosen(self) -> None:
        found = self._chosen_row
        self._picks_when_found = found is None and not self._is_complete
        if found and self._ui.top_dialog is self:
            self.dismiss()
            self._pick(found.card.id)

    def _set_query(self, text: str) -> None:
        self._typed = text[:_LONGEST_QUERY]
        self._chosen = 0
        if self._lines.is_mounted:
            self._start_search()

    def _start_search(self) -> None:
        self._cancelled.set()
        self._cancelled = threading.Event()
        self._rows = []
        self._is_complete = False
        self.run_worker(self._search, group="search", exclusive=True)  # type: ignore[arg-type]
        self._redraw()

    async def _search(self) -> None:
        cancelled = self._cancelled
        folder = None if self._shows_all else self._folder
        results = find_sessions(self._home, self._typed, folder, cancelled.is_set)
        while found := await asyncio.to_thread(next, results, None):
            if cancelled.is_set():
                return
            if found.card.id != self._besides:
                self._rows.append(found)
            if len(self._rows) <= self._chosen + _MOST_LIST_ROWS:
                self._note_rows()
            while len(self._rows) >= self._chosen + _ROWS_AHEAD:
                self._redraw()
                self._cursor_moved.clear()
                await self._cursor_moved.wait()
        if not cancelled.is_set():
            self._is_complete = True
            self._keep_cursor_on_a_row()
            self._note_rows()

    def _note_rows(self) -> None:
        self._load_preview()
        self._redraw()
        if self._picks_when_found:
            self._pick_chosen()

    def _load_preview(self) -> None:
        found = self._chosen_row
        if found and not _has_own_preview(found) and found.card.id not in self._last_words:
            self._last_words[found.card.id] = []
            self.run_worker(self._read_last_words(found.card.id))

    async def _read_last_words(self, session_id: str) -> None:
        log = self._home.sessions / session_id / LOG_NAME
        self._last_words[session_id] = await asyncio.to_thread(
            last_words, log, lambda: not self.is_attached
        )
        self._redraw()

    async def _delete(self, found: Found) -> None:
        """It runs as the app's worker, so that closing the dialog does not cut it off."""
        from pilothouse.core.housekeeping.deletion import delete_session

        try:
            await self._ui.let_go_of(found.card.id)
            await delete_session(self._home, found.card.id, self._ui.launch.environ)
        except UserError as error:
            self._problem = str(error)
            if not self.is_attached:
                self._ui.transcript.add_notice(self._problem, "error")
        else:
            self._rows = [row for row in self._rows if row.card.id != found.card.id]
            self._move(0)
        self._redraw()

    def _redraw(self) -> None:
        if self._lines.is_mounted and self.is_attached:
            self._lines.update()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        room = max(2, self.app.size.height - _OTHER_ROWS)
        preview_rows = max(1, min(_MOST_PREVIEW_ROWS, int(room * _PREVIEW_SHARE)))
        list_rows = min(_MOST_LIST_ROWS, room - preview_rows)
        cards = [found.card for found in self._rows]
        if cards:
            menu = draw_sessions(
                cards, self._chosen, list_rows, width, palette, with_project=self._shows_all
            )
        else:
            menu = [fit([Segment(f"   {self._why_empty()}", palette.muted)], width)]
        return [
            self._draw_query(width, palette),
            BLANK,
            *_padded(menu, list_rows),
            [Segment("─" * width, palette.rule)],
            *_padded(self._draw_details(preview_rows, width, palette), preview_rows),
            fit([Segment(f" {self._hint()}", palette.muted)], width),
        ]

    def _draw_query(self, width: int, palette: Palette) -> Line:
        query = span(self._typed, palette.text)
        if not self._typed:
            query = span("Type to search what was said", palette.muted)
        count = counted(len(self._rows), "session")
        if not self._is_complete:
            count += " so far"
        scope = "all projects" if self._shows_all else "this project"
        status = Segment(f"{count} · {scope} ", palette.muted)
        return spread([Segment(" › ", palette.heading), query], [status], width)

    def _draw_details(self, rows: int, width: int, palette: Palette) -> list[Line]:
        margin = [Segment(" ")]
        if self._problem:
            return wrap([span(self._problem, palette.error)], width - 1, margin)
        if doomed := self._to_delete:
            title = one_line(doomed.card.title or doomed.card.id, _LONGEST_TITLE)
            question = f"Delete “{title}” for good? Your project's files are not changed."
            return wrap([span(question, palette.warning)], width - 1, margin)
        found = self._chosen_row
        if found is None:
            return []
        passages = self._last_words.get(found.card.id, [])
        if found.passage and _has_own_preview(found):
            passages = [found.passage]
        return draw_preview(passages, SessionQuery(self._typed), rows, width, palette)

    def _why_empty(self) -> str:
        if not self._is_complete:
            return "Searching…"
        finding = "No session has those words" if self._typed.strip() else "No other session yet"
        return f"{finding}." if self._shows_all else f"{finding} in this project. Tab looks in all."

    def _hint(self) -> str:
        if self._to_delete:
            return "y deletes it · any other key keeps it"
        scope = "this project" if self._shows_all else "all projects"
        return f"↑↓ Enter choose · Tab {scope} · Ctrl+D deletes · Esc closes"


def _has_own_preview(found: Found) -> bool:
    """A title is in the row already, so the preview of one that matches is the latest exchange."""
    return found.passage is not None and found.passage.speaker != "title"


def _padded(lines: list[Line], rows: int) -> list[Line]:
    return [*lines[:rows], *[BLANK] * (rows - len(lines))]
