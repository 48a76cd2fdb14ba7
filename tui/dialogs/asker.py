"""Keeps a dialog on screen for exactly as long as the engine's question is open."""

import time
from typing import TYPE_CHECKING, Final

from pilothouse.core.protocol.questions import Answer, PlanQuestion, QuestionAsked
from pilothouse.tui.dialogs.forms import form_for
from pilothouse.tui.dialogs.plan_review import Desk, PlanReview
from pilothouse.tui.dialogs.question import Form, QuestionDialog

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

TYPING_PAUSE: Final = 1.0


class Asker:
    def __init__(self, app: "Workbench") -> None:
        self._app = app
        self._shown: tuple[QuestionAsked, QuestionDialog] | None = None
        self._waiting = False
        self.desk = Desk()

    def _try_again(self) -> None:
        self._waiting = False
        self.update()

    def update(self) -> None:
        app = self._app
        asked = app.view.question if app.view else None
        if self._shown and self._shown[0] is not asked:
            if app.screen is self._shown[1]:
                app.pop_screen()
            self._shown = None
        if asked is None or self._shown:
            return
        if time.monotonic() - app.prompt.last_key < TYPING_PAUSE or len(app.screen_stack) > 1:
            if not self._waiting:
                self._waiting = True
                app.set_timer(0.1, self._try_again)
            return
        self._shown = asked, (dialog := QuestionDialog(self._form(asked), app.prompt))
        app.push_screen(dialog)

    def _form(self, asked: QuestionAsked) -> Form:
        app, question = self._app, asked.question
        if isinstance(question, PlanQuestion):
            assert app.view and app.view.ready
            return PlanReview(asked.id, question, app.view.ready, self.desk, app.send).form()
        return form_for(
            question,
            lambda choice, text: app.send(Answer(question=asked.id, choice=choice, text=text)),
        )
