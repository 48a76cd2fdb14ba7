"""The frame of every question: what is asked, the choices, and a line to type in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input, OptionList, Static

from pilothouse.core.base.text import printable
from pilothouse.tui.dialogs.choice_list import Choices
from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.canvas import WHEEL_LINES, Canvas
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render.blocks import Drawn
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

QUIET: Final = 0.4
"""Seconds without a key before a dialog takes an answer."""
_CHROME: Final = 9
"""Rows that are neither the body nor a choice, the prompt and the status bar among them."""


@dataclass(frozen=True)
class Choice:
    key: str
    label: str
    act: Callable[["QuestionDialog"], object]
    remark: str = ""
    also: str = ""
    """A second key."""


@dataclass(frozen=True)
class Form:
    title: str
    body: Callable[[int, Palette], list[Line]]
    choices: Callable[[], Sequence[Choice]]
    at_once: Callable[["QuestionDialog"], object] | None = None
    own: bool = False
    """The person opened it, so it takes keys at once, and Esc just closes it."""


class Body(Canvas):
    def __init__(self, form: Form, looks: Looks) -> None:
        super().__init__()
        self.pane = LineView(looks, follows=False)
        self.pane.blocks.append(Drawn(form.body))
        self.pane.on_change = self.paint_soon
        self.choices = len(form.choices())

    def draw(self, width: int, height: int) -> list[tuple[Strip, ...]]:
        return [(strip,) for strip in self.pane_strips(self.pane, width, height)]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self.pane.width = max(4, width - 2)
        room = viewport.height - _CHROME - self.choice_rows(viewport.height)
        return max(1, min(len(self.pane.lines_of(0)), room))

    def choice_rows(self, height: int) -> int:
        """Where both do not fit, what is asked matters more. Keys reach hidden choices too."""
        spare = height - _CHROME - len(self.pane.lines_of(0))
        return min(self.choices, 10, max(spare, 10 if height >= 32 else 3))

    def on_mouse_scroll_up(self) -> None:
        self.pane.scroll_lines(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.pane.scroll_lines(WHEEL_LINES)


class QuestionDialog(ModalScreen[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "back"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, form: Form, app: "Workbench") -> None:
        super().__init__(classes="dialog question")
        self._form, self._workbench, self._prompt = form, app, app.prompt
        self._choices, self._nested = form.choices(), False
        self._take_text: Callable[[str], object] | None = None
        self.armed = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(self._form.title)
            yield Body(self._form, self._workbench)
            yield Choices(*map(_label, self._choices), disabled=True, compact=True)
            yield Input(compact=True, classes="hidden")
            yield Static(classes="hint")

    def offer(self, choices: Sequence[Choice] | None = None, at: int = 0) -> None:
        """Shows a further menu, or with none the form's own."""
        self._choices, self._nested = choices or self._form.choices(), choices is not None
        self.query_one(OptionList).set_options(map(_label, self._choices)).highlighted = at
        self.redraw_body()
        self._take(None)

    def redraw_body(self) -> None:
        for body in self.query(Body):
            body.pane.blocks[0].changed()
            body.refresh(layout=True)
            body.paint_soon()

    def on_resize(self, event: events.Resize) -> None:
        self.call_after_refresh(self._hint)

    def ask_text(self, question: str, then: Callable[[str], object], text: str = "") -> None:
        line = self.query_one(Input)
        line.placeholder, line.value, line.cursor_blink = printable(question), text, False
        self._take(then)

    def _take(self, text: Callable[[str], object] | None) -> None:
        self._take_text = text
        line, options = self.query_one(Input), self.query_one(OptionList)
        line.set_class(text is None, "hidden")
        options.set_class(text is not None, "hidden")
        self.set_focus(line if text else options)
        self._hint()

    def _hint(self) -> None:
        body = self.query_one(Body)
        working = self._workbench.view and self._workbench.view.working and not self._form.own
        escape = "goes back" if self._nested else "interrupts" if working else "closes"
        body.choices = len(self._choices)
        self.query_one(OptionList).styles.max_height = rows = body.choice_rows(self.app.size.height)
        hidden = len(self._choices) - rows
        hint = f"↑↓ Enter choose{f' ({hidden} more)' if hidden > 0 else ''} · Esc {escape}"
        if self._take_text:
            hint = "Enter sends · Esc goes back"
        elif self._prompt.text and not self.armed:
            hint = "Your keys still go to your message. Tab answers this."
        more = "" if body.pane.scroller.at_end(body.size.height) else "PgDn: more to read · "
        self.query_one(".hint", Static).update(Content.assemble((more, "$warning"), hint))

    def on_mount(self) -> None:
        self._arming = self.set_timer(QUIET, self._arm_if_idle)
        self.call_after_refresh(self._hint)
        if self._form.own:
            self._arm()
        if at_once := self._form.at_once:
            self.call_after_refresh(at_once, self)

    def _arm_if_idle(self) -> None:
        """A pause in the middle of a message is no sign that the person has seen the dialog."""
        if self._prompt.text:
            self._hint()
        else:
            self._arm()

    def _arm(self) -> None:
        if not self.armed:
            self.armed, options = True, self.query_one(OptionList)
            options.disabled, options.highlighted = False, 0
            self._take(None)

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
                self._workbench.main.press(event)
                self._arming = self.set_timer(QUIET, self._arm_if_idle)
        elif self._take_text is None:
            for choice in self._choices:
                if event.key.lower() in (choice.key, choice.also):
                    event.stop()
                    choice.act(self)
                    break

    def on_paste(self, event: events.Paste) -> None:
        self._prompt.paste(event.text)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choices[event.option_index].act(self)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._take_text:
            self._take_text(event.value)

    def action_back(self) -> None:
        if self._take_text or self._nested:
            self.offer()
        elif self._form.own:
            self.dismiss()
        elif self._workbench.link:
            self._workbench.link.interrupt()

    def action_page(self, pages: int) -> None:
        self.query_one(Body).pane.scroll_pages(pages)
        self._hint()


def _label(choice: Choice) -> Content:
    remark = f"  {printable(choice.remark)}" if choice.remark else ""
    return Content.assemble(
        (f"  {choice.key:1}  ", "bold"), printable(choice.label), (remark, "italic")
    )
