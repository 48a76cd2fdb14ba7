"""Keeps a dialog on screen for exactly as long as the engine's question is open."""

import time
from typing import TYPE_CHECKING, Final

from pilothouse.core.protocol.questions import Answer, QuestionAsked
from pilothouse.tui.dialogs.forms import form_for
from pilothouse.tui.dialogs.question import QuestionDialog

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

TYPING_PAUSE: Final = 1.0


class Asker:
    def __init__(self, app: "Workbench") -> None:
        self._app = app
        self._shown: tuple[QuestionAsked, QuestionDialog] | None = None
        self._waiting = False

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
        dialog = QuestionDialog(
            form_for(asked.question),
            on_answer=lambda choice, text: app.send(
                Answer(question=asked.id, choice=choice, text=text)
            ),
            prompt=app.prompt,
        )
        self._shown = asked, dialog
        app.push_screen(dialog)
