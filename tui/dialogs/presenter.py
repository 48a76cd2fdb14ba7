"""Keeps a dialog on screen for exactly as long as the engine's question is open.

`update` compares the dialog with the view's question, so it can be called at any time. A dialog
never closes itself on an answer: it goes when the engine closes the question, which another client
may have answered. It opens only in a pause of the typing, and never over another dialog, or over a
box or a menu of the Changes pane.

The dialogs are imported late, because most sessions start without a question.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Final, NamedTuple

from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.questions import Answer, PlanQuestion, QuestionAsked
from pilothouse.tui.dialogs.typed_answers import TypedAnswers
from pilothouse.tui.prompt.keeper import DraftKeeper
from pilothouse.tui.render.lines import BLANK, Line, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi

if TYPE_CHECKING:
    from pilothouse.core.protocol.cards import PlanSurroundings
    from pilothouse.tui.dialogs.question import Form, QuestionDialog

TYPING_PAUSE_SECONDS: Final = 1.0
_RETRY_SECONDS: Final = 0.1


class _ShownQuestion(NamedTuple):
    """A question with its open dialog."""

    asked: QuestionAsked
    dialog: "QuestionDialog"


class QuestionPresenter:
    """Opens and closes the dialogs for one session's questions."""

    def __init__(
        self,
        ui: SessionUi,
        set_timer: Callable[[float, Callable[[], None]], object],
        get_digest: Callable[[], str],
        is_pane_asking: Callable[[], bool],
    ) -> None:
        """`get_digest` returns what the person missed while away, if anything."""
        self._ui = ui
        self._set_timer = set_timer
        self._get_digest = get_digest
        self._is_pane_asking = is_pane_asking
        self._answers = TypedAnswers(ui)
        self._shown: _ShownQuestion | None = None
        self._aside: QuestionAsked | None = None
        self._is_retry_due = False

    @property
    def is_aside(self) -> bool:
        """Whether a question is open, and the person has put its dialog away."""
        return self._aside is not None and self._aside is self._open_question

    def set_aside(self) -> None:
        if self._shown:
            self._aside = self._shown.asked

    def bring_back(self) -> None:
        self._aside = None

    def handle_event(self, event: Event) -> None:
        view = self._ui.view
        self._answers.handle_event(event, is_live=bool(view and view.ready))
        if event.type == "presence" and self._shown:
            self._shown.dialog.redraw_body()  # There may be a digest now.

    def update(self) -> None:
        self._answers.follow_question(self._open_question.id if self._open_question else None)
        if not self._ui.is_shown:
            return
        wanted = None if self.is_aside else self._open_question
        if self._shown and self._shown.asked is not wanted:
            if self._ui.top_dialog is not self._shown.dialog:
                self._retry_soon()  # Only the dialog on top can be closed.
                return
            self._shown.dialog.dismiss()
            self._shown = None
        if wanted is None or self._shown:
            return

        is_typing = time.monotonic() - self._ui.prompt.last_typed_at < TYPING_PAUSE_SECONDS
        if is_typing or self._ui.top_dialog or self._is_pane_asking():
            self._retry_soon()
        else:
            self._open_dialog(wanted)

    @property
    def _open_question(self) -> QuestionAsked | None:
        return self._ui.view.question if self._ui.view else None

    def _retry_soon(self) -> None:
        if not self._is_retry_due:
            self._is_retry_due = True
            self._set_timer(_RETRY_SECONDS, self._retry)

    def _retry(self) -> None:
        self._is_retry_due = False
        self._ui.refresh()

    def _open_dialog(self, asked: QuestionAsked) -> None:
        from pilothouse.tui.dialogs.question import QuestionDialog

        dialog = QuestionDialog(self._ui, self._with_digest(self._form_for(asked)), self._answers)
        self._shown = _ShownQuestion(asked, dialog)
        self._ui.show_dialog(dialog)

    def _form_for(self, asked: QuestionAsked) -> "Form":
        from pilothouse.core.protocol.cards import PlanSurroundings

        ui = self._ui
        view = ui.view
        assert view and view.ready
        surroundings = None
        if isinstance(asked.question, PlanQuestion):
            surroundings = PlanSurroundings(
                approval=view.ready.approval,
                model=view.ready.model,
                reply="" if view.is_last_reply_answered else view.last_reply,
                earlier=view.plan_state.plan_of(asked.question.since),
            )
        return form_of_question(
            asked, surroundings, self._answers, ui.prompt.keeper, lambda: ui.layout.app.size.height
        )

    def _with_digest(self, form: "Form") -> "Form":
        """The dialog covers the end of the transcript, where the digest is, so it repeats it."""

        def draw_body(width: int, palette: Palette) -> list[Line]:
            lines = form.body(width, palette)
            if digest := self._get_digest():
                return [*wrap([span(digest, palette.accent)], width), BLANK, *lines]
            return lines

        return replace(form, body=draw_body)


def form_of_question(
    asked: QuestionAsked,
    surroundings: "PlanSurroundings | None",
    answers: TypedAnswers,
    keeper: DraftKeeper,
    screen_height: Callable[[], int],
) -> "Form":
    """Returns the form for any question. One about a plan needs its `surroundings`."""
    from pilothouse.tui.dialogs.forms import form_for
    from pilothouse.tui.dialogs.plan_review import PlanReview

    question = asked.question
    if isinstance(question, PlanQuestion):
        assert surroundings is not None
        review = PlanReview(asked.id, question, surroundings, answers.notes, answers.send, keeper)
        return review.form(screen_height)

    def answer(choice: str, text: str) -> None:
        answers.send(Answer(question=asked.id, choice=choice, text=text))

    form = form_for(question, answer)
    return replace(form, title=f"{asked.agent}: {form.title}") if asked.agent else form
