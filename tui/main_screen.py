"""The arrangement of the panes."""

from typing import Final

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Static

from pilothouse.tui.panes.checklist import Checklist, ChecklistTitle
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.panes.output import OutputLog, OutputTitle
from pilothouse.tui.panes.queue_bar import QueueBar
from pilothouse.tui.panes.status_bar import StatusBar
from pilothouse.tui.panes.title_bar import TitleBar
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.prompt.box import PromptBox

NARROW: Final = 100
"""Below this many columns, one pane shows at a time."""


class MainScreen(Screen[None]):
    AUTO_FOCUS = "PromptBox"

    def __init__(self, banner: str) -> None:
        super().__init__()
        self.transcript, self.prompt = Transcript(), PromptBox()
        self._sides: dict[str, LineView] = {"plan": Checklist(), "output": (output := OutputLog())}
        self._output_title, self._banner = OutputTitle(output), banner
        self._hidden: set[str] = set()
        self._alone: str | None = None

    def compose(self) -> ComposeResult:
        yield TitleBar()
        if self._banner:
            yield Static(self._banner, id="banner", markup=False)
        with Horizontal(id="panes"):
            yield self.transcript
            with Vertical(id="side"):
                yield Vertical(ChecklistTitle(), self._sides["plan"], id="plan")
                yield Vertical(self._output_title, self._sides["output"], id="output")
        yield QueueBar()
        yield Horizontal(Static("›", id="caret"), self.prompt, id="entry")
        yield StatusBar()

    @property
    def scrolled_pane(self) -> LineView:
        """The pane that the paging keys move."""
        return self.transcript if self.transcript.display else self._sides[self._alone or "plan"]

    def toggle_pane(self, name: str) -> None:
        if self.size.width < NARROW:
            self._alone = None if self._alone == name else name
        else:
            self._hidden ^= {name}
        self._arrange(self.size.width)

    def on_resize(self, event: events.Resize) -> None:
        self._arrange(event.size.width)

    def _arrange(self, width: int) -> None:
        narrow = width < NARROW
        shown = {
            name
            for name in self._sides
            if (name == self._alone if narrow else name not in self._hidden)
        }
        self.transcript.display = not (narrow and shown)
        side = self.query_one("#side")
        side.display = bool(shown)
        side.set_class(narrow, "alone")
        side.set_class(len(shown) > 1, "split")
        for name in self._sides:
            self.query_one(f"#{name}").display = name in shown
