"""Keeps a dialog on screen for exactly as long as the engine's question is open."""

import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Final

from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.questions import Answer, PlanQuestion, QuestionAsked, Start
from pilothouse.tui.render.lines import BLANK, Line, span, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench
    from pilothouse.tui.dialogs.question import Form, QuestionDialog

TYPING_PAUSE: Final = 1.0


@dataclass
class ReviewNotes:
    """What the person has noted on a draft so far. It outlasts an edit or a critique."""

    comments: dict[str, str] = field(default_factory=dict)
    start: Start = field(default_factory=Start)


class QuestionPresenter:
    def __init__(self, app: "Workbench") -> None:
        self._app, self._desk = app, ReviewNotes()
        self._shown: tuple[QuestionAsked, QuestionDialog] | None = None
        self._aside: QuestionAsked | None = None
        self._waiting = False

    def show(self, event: Event) -> None:
        if event.type == "plan_approved":
            self._desk = ReviewNotes()
        elif event.type == "draft_closed" and event.outcome != "critiqued":
            self._desk.comments.clear()
        elif event.type == "models_listed" and hasattr(self._app.screen, "show_models"):
            self._app.screen.show_models(event)
        elif event.type == "presence" and self._shown:
            self._shown[1].redraw_body()

    @property
    def is_aside(self) -> bool:
        return self._aside is not None and bool(
            self._app.view and self._app.view.question is self._aside
        )

    def set_aside(self) -> None:
        """Lets the person look at the panes before they answer."""
        if self._shown:
            self._aside = self._shown[0]
            self.withdraw()

    def bring_back(self) -> None:
        self._aside = None
        self.update()

    def withdraw(self) -> None:
        if self._shown and self._app.screen is self._shown[1]:
            self._app.pop_screen()
        self._shown = None

    def update(self) -> None:
        app = self._app
        asked = app.view.question if app.view else None
        if self._shown and self._shown[0] is not asked:
            self.withdraw()
        if asked is None or self._shown or asked is self._aside:
            return
        if time.monotonic() - app.main.last_key < TYPING_PAUSE or len(app.screen_stack) > 1:
            if not self._waiting:
                self._waiting = True
                app.set_timer(0.1, self._try_again)
            return
        from pilothouse.tui.dialogs.question import QuestionDialog

        self._shown = asked, (dialog := QuestionDialog(self._with_digest(self._form(asked)), app))
        app.push_screen(dialog)

    def _try_again(self) -> None:
        self._waiting = False
        if self._app.link and self._app.link.asker is self:
            self.update()

    def _with_digest(self, form: "Form") -> "Form":
        """The dialog covers the end of the transcript, where the digest is."""

        def body(width: int, palette: Palette) -> list[Line]:
            digest = self._app.link.attention.digest if self._app.link else ""
            lead = [*wrap([span(digest, palette.accent)], width), BLANK] if digest else []
            return lead + form.body(width, palette)

        return replace(form, body=body)

    def _form(self, asked: QuestionAsked) -> "Form":
        from pilothouse.tui.dialogs.forms import form_for
        from pilothouse.tui.dialogs.plan_review import PlanReview

        app, question = self._app, asked.question
        if isinstance(question, PlanQuestion):
            assert app.view and app.view.ready
            return PlanReview(asked.id, question, app.view.ready, self._desk, app.send).form()
        form = form_for(
            question,
            lambda choice, text: app.send(Answer(question=asked.id, choice=choice, text=text)),
        )
        return replace(form, title=f"{asked.agent}: {form.title}") if asked.agent else form
