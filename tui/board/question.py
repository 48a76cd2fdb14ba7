"""Puts one session's question to the person, in the dialog that the session itself would show.

The answer names the question that was shown, so it can never answer a later one. The dialog opens
unarmed, since its keys are letters too, and goes once the question has.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Final

from textual import events

from pilothouse.core.base.text import one_line, printable
from pilothouse.core.protocol.cards import PlanSurroundings, SessionCard
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.questions import Answer, QuestionAsked
from pilothouse.tui.board.board import Board
from pilothouse.tui.board.table import title_of
from pilothouse.tui.dialogs.presenter import form_of_question
from pilothouse.tui.dialogs.question import QuestionDialog
from pilothouse.tui.dialogs.typed_answers import TypedAnswers
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.panes.widgets import PaintedWidget
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.render.palette import Palette

_LONGEST_TITLE: Final = 36
_CHOICES_THAT_END_A_REVIEW: Final = ("approve", "send_back", "discard")


class BoardQuestion:
    """A question that is on the screen. It is the `QuestionUi` of its dialog."""

    view = None

    def __init__(
        self,
        board: Board,
        widget: PaintedWidget,
        prompt: PromptBox,
        card: SessionCard,
        asked: QuestionAsked,
    ) -> None:
        self.prompt = prompt
        self.card = card
        self.is_answered = False
        self._board = board
        self._widget = widget
        self._asked = asked
        self._answers = TypedAnswers(self)
        self._answers.notes = board.review_notes.setdefault(card.id, self._answers.notes)
        self._dialog: QuestionDialog | None = None

    @property
    def palette(self) -> Palette:
        return self._widget.palette

    @property
    def keymap(self) -> Keymap:
        return self._widget.keymap

    def show(self, surroundings: PlanSurroundings | None, on_close: Callable[[], None]) -> None:
        """By `on_close`, what was typed in the dialog and not sent is in the prompt."""
        app = self._widget.app
        self._answers.follow_question(self._asked.id)
        form = form_of_question(
            self._asked, surroundings, self._answers, self.prompt.keeper, lambda: app.size.height
        )
        name = printable(one_line(title_of(self.card), _LONGEST_TITLE))
        form = replace(form, title=f"{name}: {form.title}", escape_closes=True)
        self._dialog = QuestionDialog(self, form, self._answers)

        def finish(_: object) -> None:
            self._dialog = None
            self._answers.follow_question(None)
            on_close()

        app.push_screen(self._dialog, finish)

    def close_if_gone(self) -> None:
        card = self._board.rows.find(self.card.id)
        if card and card.question == self._asked.id:
            return
        # The card is written a little after the log, so it may not have come to this question yet.
        if card and card.live and card.updated < self._asked.at:
            return
        if self._close():
            self._board.say("That question has been answered elsewhere, or withdrawn.", "warning")

    def send(self, command: Command, *, typed: str = "") -> None:
        if self.is_answered:
            return
        self.is_answered = True
        if isinstance(command, Answer) and command.choice in _CHOICES_THAT_END_A_REVIEW:
            self._board.review_notes.pop(self.card.id, None)
        self._close()
        self._board.send(self.card, command, f"Answered: {title_of(self.card)}", typed=typed)

    async def press(self, event: events.Key) -> None:
        """Drops a key that came before the person could have read the dialog."""

    def _close(self) -> bool:
        if self._dialog is None or not self._dialog.is_active:
            return False
        self._dialog.dismiss()
        return True
