"""Shows the end of a long session at once, while its past is still being read.

The rules:

- The page is a transcript of its own, made from the last entries alone. It stands in for the real
  one in the layout, and can be scrolled and searched. Nothing else knows of it, or acts on it.
- It leaves out what could only be told truly with the earlier entries, such as a plan's tally.
- At `Ready` the real transcript comes back, at the place that the person has scrolled to.
  An open search is made again, over everything.
"""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.protocol.entries import LogEntry
from pilothouse.tui.panes.agent_transcript import unfold_in_place
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.render.lines import Line, span
from pilothouse.tui.session.scroll_marks import ScrollMarks
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.ui import SessionUi

_NEED_THE_PAST: Final = ("draft_closed", "plan_closed", "review_finished")


class LatestPage(Transcript):
    """A transcript of a session's last entries."""

    def __init__(self, ui: SessionUi, entries: Sequence[LogEntry]) -> None:
        super().__init__(ui, open_call=unfold_in_place)
        self.clear()
        self.expanded = ui.transcript.expanded
        self._ui = ui
        self._scroll_marks = ScrollMarks(self)
        view = SessionView()
        for entry in entries:
            if entry.type not in _NEED_THE_PAST:
                view.apply(entry)
                self.handle_event(entry, view)
                self._scroll_marks.note_entry(entry.id)

    def hint(self, width: int) -> Line | None:
        return [span(" Loading the rest of the session… ", self.palette.muted)]

    def give_way(self, real_marks: ScrollMarks) -> None:
        """Puts the real transcript back."""
        layout = self._ui.layout
        search = layout.search if layout.current is self else None
        mark = self._scroll_marks.mark()
        layout.replace_main_pane(self._ui.transcript, is_alone=False)
        self._ui.transcript.jump(None)
        if mark:
            real_marks.go_to(mark)
        if search:
            layout.begin_search(search.query)
