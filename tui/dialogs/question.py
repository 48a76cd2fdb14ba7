"""The frame of every question: what is asked, the choices, and a line for a reason."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from pilothouse.core.text import printable
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.render.blocks import Drawn
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

QUIET: Final = 0.4
"""Seconds without a key before a dialog takes an answer."""


@dataclass(frozen=True)
class Choice:
    key: str
    label: str
    value: str
    asks: str = ""
    """What to ask for before the choice is made, such as a reason."""


@dataclass(frozen=True)
class Form:
    title: str
    body: Callable[[int, Palette], list[Line]]
    choices: tuple[Choice, ...]


class Body(LineView):
    def __init__(self, draw: Callable[[int, Palette], list[Line]]) -> None:
        super().__init__(follows=False)
        self.blocks.append(Drawn(draw))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        height = len(self.blocks[0].draw(max(4, width - 1), self.palette, False))
        return max(1, min(height, viewport.height - 12))


class QuestionDialog(ModalScreen[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "back"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(
        self,
        form: Form,
        *,
        on_answer: Callable[[str, str], None],
        prompt: PromptBox,
    ) -> None:
        super().__init__(classes="dialog")
        self._form, self._on_answer, self._prompt = form, on_answer, prompt
        self._asking: Choice | None = None
        self.armed = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(self._form.title)
            yield Body(self._form.body)
            labels = (
                Content.assemble((f" {choice.key}  ", "bold"), choice.label)
                for choice in self._form.choices
            )
            yield OptionList(*labels, disabled=True, compact=True)
            yield Input(compact=True, classes="hidden")
            yield Static(self._hint(), classes="hint")

    def _hint(self) -> str:
        if self._asking:
            return "Enter sends · Esc goes back"
        if self._prompt.text and not self.armed:
            return "Your keys still go to your message. Tab answers this."
        return "↑↓ Enter choose · PgUp PgDn scroll · Esc interrupts"

    def on_mount(self) -> None:
        self._arming = self.set_timer(QUIET, self._arm_if_idle)

    def _arm_if_idle(self) -> None:
        """A pause in the middle of a message is no sign that the person has seen the dialog."""
        if self._prompt.text:
            self.query_one(".hint", Static).update(self._hint())
        else:
            self._arm()

    def _arm(self) -> None:
        if not self.armed:
            self.armed, options = True, self.query_one(OptionList)
            options.disabled, options.highlighted = False, 0
            options.focus()
            self.query_one(".hint", Static).update(self._hint())

    def on_click(self) -> None:
        self._arm()

    def on_key(self, event: events.Key) -> None:
        if not self.armed and event.key != "escape":
            event.stop()
            event.prevent_default()
            self._arming.stop()
            if event.key in ("tab", "up", "down"):
                self._arm()
            else:
                self._prompt.take_key(event)
                self._arming = self.set_timer(QUIET, self._arm_if_idle)
        elif self._asking is None:
            for choice in self._form.choices:
                if choice.key == event.key.lower():
                    event.stop()
                    self._choose(choice)

    def on_paste(self, event: events.Paste) -> None:
        self._prompt.insert(printable(event.text))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(self._form.choices[event.option_index])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._asking:
            self._on_answer(self._asking.value, event.value)

    def _choose(self, choice: Choice) -> None:
        if choice.asks:
            self._ask(choice)
        else:
            self._on_answer(choice.value, "")

    def _ask(self, choice: Choice | None) -> None:
        self._asking = choice
        line, options = self.query_one(Input), self.query_one(OptionList)
        line.placeholder, line.cursor_blink = choice.asks if choice else "", False
        line.set_class(choice is None, "hidden")
        options.set_class(choice is not None, "hidden")
        self.set_focus(line if choice else options)
        self.query_one(".hint", Static).update(self._hint())

    async def action_back(self) -> None:
        if self._asking:
            self._ask(None)
        else:
            await self.app.run_action("interrupt")

    def action_page(self, pages: int) -> None:
        self.query_one(Body).scroll_pages(pages)
