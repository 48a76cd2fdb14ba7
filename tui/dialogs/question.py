"""The frame of every question: what is asked, the choices, and a line to type in.

A question may open while the person types, so a key must not answer it by accident:

- The dialog opens unarmed. Until it is armed, keys go on to the prompt, except Esc.
- It arms after `ARMING_SECONDS` without a key, but only if the prompt is empty.
- Tab, an arrow or a click arms it at once. So does the person's opening it themselves.
"""

from collections.abc import Callable, Sequence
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

from pilothouse.core.base.text import printable
from pilothouse.core.protocol.commands import Interrupt
from pilothouse.tui.dialogs.choice_list import ChoiceList
from pilothouse.tui.dialogs.typed_answers import TypedAnswers
from pilothouse.tui.panes.canvas import WHEEL_LINES, Canvas, Frame
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render.blocks import FunctionBlock
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import QuestionUi

ARMING_SECONDS: Final = 0.4
_ARMING_KEYS: Final = ("tab", "up", "down")
_OTHER_ROWS: Final = 9
"""Rows that are neither the body nor a choice, the prompt and the status bar among them."""
_MOST_CHOICE_ROWS: Final = 10
_FEWEST_CHOICE_ROWS: Final = 3
_TALL_SCREEN_ROWS: Final = 32
"""From this height on, the choices do not give way to the body."""

DrawBody = Callable[[int, Palette], list[Line]]
SendAnswer = Callable[[str, str], None]
"""Answers the question with one of its choices and a text."""


@dataclass(frozen=True)
class Choice:
    """One row of a question's menu."""

    key: str
    label: str
    act: Callable[["QuestionDialog"], object]
    remark: str = ""
    second_key: str = ""


@dataclass(frozen=True)
class Form:
    """What a `QuestionDialog` shows."""

    title: str
    body: DrawBody
    choices: Callable[[], Sequence[Choice]]
    """Asked again on each return from a further menu, since a label may have changed."""
    on_open: Callable[["QuestionDialog"], object] | None = None
    is_opened_by_person: bool = False
    """If so it takes keys at once, and Esc just closes it."""
    escape_closes: bool = False
    """Esc closes it and interrupts nothing, though it opens unarmed."""


class Body(Canvas):
    """What is asked. It scrolls if there is more of it than fits."""

    def __init__(self, form: Form, ui: QuestionUi) -> None:
        super().__init__()
        self.text = LineView(ui, follows=False)
        self.text.blocks.append(FunctionBlock(form.body))
        self.text.on_change = self.paint_soon
        self.choice_count = len(form.choices())

    def draw(self, width: int, height: int) -> Frame:
        return [(strip,) for strip in self.view_strips(self.text, width, height)]

    def redraw(self) -> None:
        self.text.blocks[0].changed()
        self.refresh(layout=True)
        self.paint_soon()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self.text.fit_width(width)
        room = viewport.height - _OTHER_ROWS - self.choice_rows(viewport.height)
        return max(1, min(len(self.text.lines_of(0)), room))

    def choice_rows(self, screen_height: int) -> int:
        """Returns how many choices show at once.

        Where both do not fit, what is asked matters more. Keys reach hidden choices too.
        """
        spare = screen_height - _OTHER_ROWS - len(self.text.lines_of(0))
        guaranteed = _guaranteed_choice_rows(screen_height)
        return min(self.choice_count, _MOST_CHOICE_ROWS, max(spare, guaranteed))

    def on_mouse_scroll_up(self) -> None:
        self.text.scroll_lines(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.text.scroll_lines(WHEEL_LINES)


class QuestionDialog(ModalScreen[None]):
    """Shows a `Form`. A choice can lead to a further menu, or to a line of text."""

    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "back"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, ui: QuestionUi, form: Form, answers: TypedAnswers | None = None) -> None:
        """`answers` keeps what is typed in the line of text."""
        super().__init__(classes="dialog question")
        self.is_armed = False
        self._ui = ui
        self._form = form
        self._answers = answers
        self._offered_text = ""
        """What the line of text starts with, unless the person has typed in it before."""
        self._choices = form.choices()
        self._is_in_submenu = False
        self._accept_text: Callable[[str], object] | None = None
        """Set while the line of text shows in place of the menu."""
        # Kept, not looked up: Textual mounts no children in a dialog that closes as it opens.
        self._body = Body(form, ui)
        self._menu = ChoiceList(*map(_label, self._choices), disabled=True, compact=True)
        self._line = Input(compact=True, classes="hidden")
        self._hint = Static(classes="hint")

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(self._form.title)
            yield self._body
            yield self._menu
            yield self._line
            yield self._hint

    def show_menu(self, choices: Sequence[Choice] | None = None, chosen: int = 0) -> None:
        """Shows a further menu, or with none the form's own."""
        self._choices = choices or self._form.choices()
        self._is_in_submenu = choices is not None
        self._menu.set_options(map(_label, self._choices))
        self._menu.highlighted = chosen
        self.redraw_body()
        self._switch_input(None)

    def ask_for_text(self, hint: str, accept: Callable[[str], object], text: str = "") -> None:
        line = self._line
        line.placeholder = printable(hint)
        typed = self._answers.lines.get(line.placeholder) if self._answers else None
        self._offered_text = text
        line.value = typed or text
        line.select_on_focus = not typed  # Or the next key would replace it.
        line.cursor_position = len(line.value)
        line.cursor_blink = False
        self._switch_input(accept)

    def redraw_body(self) -> None:
        if self._body.is_attached:
            self._body.redraw()

    def show_new_body(self) -> None:
        """For a body that grows, and so may come to need scrolling."""
        if self.is_mounted:
            self.redraw_body()
            self.call_after_refresh(self._update_hint)

    def on_mount(self) -> None:
        self._arming_timer = self.set_timer(ARMING_SECONDS, self._arm_unless_typing)
        self.call_after_refresh(self._update_hint)
        if self._form.is_opened_by_person:
            self._arm()
        if self._form.on_open:
            self.call_after_refresh(self._form.on_open, self)

    def on_resize(self, event: events.Resize) -> None:
        self.call_after_refresh(self._update_hint)

    def on_click(self) -> None:
        self._arm()

    async def on_key(self, event: events.Key) -> None:
        if not self.is_armed and event.key != "escape":
            event.stop()
            event.prevent_default()
            await self._press_unarmed(event)
        elif self._accept_text is None:
            for choice in self._choices:
                if event.key.lower() in (choice.key, choice.second_key):
                    event.stop()
                    choice.act(self)
                    break

    def on_paste(self, event: events.Paste) -> None:
        self._ui.prompt.paste(event.text)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choices[event.option_index].act(self)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._answers and self._accept_text:
            typed = "" if event.value == self._offered_text else event.value
            self._answers.set_line(event.input.placeholder, typed)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._accept_text is None:
            return
        hint = event.input.placeholder
        self._accept_text(event.value)
        if self._answers:
            self._answers.set_line(hint, "")

    def action_back(self) -> None:
        if self._accept_text or self._is_in_submenu:
            self.show_menu()
        elif self._form.is_opened_by_person or self._form.escape_closes:
            self.dismiss()
        else:
            self._ui.send(Interrupt())

    def action_page(self, pages: int) -> None:
        self._body.text.scroll_pages(pages)
        self._update_hint()

    async def _press_unarmed(self, event: events.Key) -> None:
        self._arming_timer.stop()
        if event.key in _ARMING_KEYS:
            self._arm()
        else:
            await self._ui.press(event)
            self._arming_timer = self.set_timer(ARMING_SECONDS, self._arm_unless_typing)

    def _arm_unless_typing(self) -> None:
        """A pause in the middle of a message is no sign that the person has seen the dialog."""
        if self._ui.prompt.text:
            self._update_hint()
        else:
            self._arm()

    def _arm(self) -> None:
        if self.is_armed:
            return
        self.is_armed = True
        self._menu.disabled = False
        self._menu.highlighted = 0
        self._switch_input(None)

    def _switch_input(self, accept_text: Callable[[str], object] | None) -> None:
        """Shows the line of text, or with None the menu."""
        self._accept_text = accept_text
        self._line.set_class(accept_text is None, "hidden")
        self._menu.set_class(accept_text is not None, "hidden")
        self.set_focus(self._line if accept_text else self._menu)
        self._update_hint()

    def _update_hint(self) -> None:
        """Also fits the menu to the screen, since the hint counts the choices that are hidden."""
        body = self._body
        body.choice_count = len(self._choices)
        rows = body.choice_rows(self.app.size.height)
        self._menu.styles.max_height = rows
        has_more = not body.text.scroller.at_end(body.size.height)
        warning = "PgDn: more to read · " if has_more else ""
        keys = self._describe_keys(hidden_choices=len(self._choices) - rows)
        self._hint.update(Content.assemble((warning, "$warning"), keys))

    def _describe_keys(self, hidden_choices: int) -> str:
        if self._accept_text:
            return "Enter sends · Esc goes back"
        if self._ui.prompt.text and not self.is_armed:
            return "Your keys still go to your message. Tab answers this."
        view = self._ui.view
        if self._is_in_submenu:
            escape = "goes back"
        elif view and view.working and not self._form.is_opened_by_person:
            escape = "interrupts"
        else:
            escape = "closes"
        more = f" ({hidden_choices} more)" if hidden_choices > 0 else ""
        return f"↑↓ Enter choose{more} · Esc {escape}"


def body_rows(screen_height: int, choice_count: int) -> int:
    """Returns the most rows that a question's body gets."""
    return screen_height - _OTHER_ROWS - min(choice_count, _guaranteed_choice_rows(screen_height))


def _guaranteed_choice_rows(screen_height: int) -> int:
    return _MOST_CHOICE_ROWS if screen_height >= _TALL_SCREEN_ROWS else _FEWEST_CHOICE_ROWS


def _label(choice: Choice) -> Content:
    remark = f"  {printable(choice.remark)}" if choice.remark else ""
    key = f"  {choice.key:1}  "
    return Content.assemble((key, "bold"), printable(choice.label), (remark, "italic"))
