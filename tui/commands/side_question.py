"""The slash command that asks the model something on the side.

The answer shows in a dialog, where a run cannot scroll it away. Once it is whole and the dialog is
closed, in either order, it goes to this client's transcript. No log has it.
"""

from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.side_questions import AskSideQuestion, SideAnswer
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog
from pilothouse.tui.render.blocks import FunctionBlock
from pilothouse.tui.render.lines import BLANK, Chrome, Line, span, wrap
from pilothouse.tui.render.markdown import draw_markdown
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi

_TITLE: Final = "Side question, not part of the conversation"
_LONGEST_SHOWN_QUESTION: Final = 200
_BAR: Final = "┊ "


class SideQuestion:
    """One question, from when it is sent until its answer is in the transcript."""

    def __init__(self, ui: SessionUi, question: str) -> None:
        self._ui = ui
        self._question = question
        self._answer = SideAnswer(text="", is_whole=False)
        self._is_open = True
        choices = [
            Choice("", "Close", lambda dialog: dialog.dismiss(), "the answer stays on the screen"),
            Choice("c", "Copy the answer", lambda _: ui.copy(self._answer.text)),
        ]
        form = Form(_TITLE, self._draw, lambda: choices, is_opened_by_person=True)
        self._dialog = QuestionDialog(ui, form)

    def ask(self) -> None:
        self._ui.request(AskSideQuestion(text=self._question), self._take_answer, self._give_up)
        self._ui.show_dialog(self._dialog, self._on_close)

    def _take_answer(self, answer: SideAnswer) -> None:
        self._answer = answer
        if self._is_open:
            self._dialog.show_new_body()
        else:
            self._add_to_transcript()

    def _give_up(self, _problem: str) -> None:
        """The transcript says why, and the question goes back to the prompt."""
        if self._ui.top_dialog is self._dialog:
            self._dialog.dismiss()

    def _on_close(self, _result: None) -> None:
        self._is_open = False
        self._add_to_transcript()

    def _add_to_transcript(self) -> None:
        if self._answer.is_whole:
            self._ui.transcript.add(FunctionBlock(self._draw_set_apart))

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        question = span(one_line(self._question, _LONGEST_SHOWN_QUESTION), palette.strong)
        lines = [*wrap([question], width), BLANK, *draw_markdown(self._answer.text, width, palette)]
        if not self._answer.is_whole:
            lines.append([span("…" if self._answer.text else "Asking…", palette.muted)])
        return lines

    def _draw_set_apart(self, width: int, palette: Palette) -> list[Line]:
        room = max(1, width - len(_BAR))
        lines = [*wrap([span(_TITLE, palette.muted)], room), *self._draw(room, palette)]
        return [BLANK, *([Chrome(_BAR, palette.accent), *line] for line in lines)]


def _btw(ui: SessionUi, question: str) -> None:
    if not question:
        raise UserError("Give the question, as in /btw why did that test fail?")
    SideQuestion(ui, question).ask()


COMMANDS: Final = {
    "btw": SlashCommand("QUESTION", "Ask on the side, outside the conversation", _btw),
}
