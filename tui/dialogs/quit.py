"""Asks before quitting in the middle of a run, or while the session is not saved."""

from functools import partial

from pilothouse.core.protocol.connection import Event
from pilothouse.tui.dialogs.bodies import draw_text
from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog
from pilothouse.tui.panes.base import EventSubscriber
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.ui import SessionUi


class QuitDialog(QuestionDialog, EventSubscriber):
    """Offers to stop the run, to leave it running, or to stay, for as long as the run lasts."""

    def __init__(self, ui: SessionUi) -> None:
        choices = [
            Choice("s", "Stop the run and quit", lambda _: ui.stop_run_and_exit()),
            Choice("k", "Keep it running", lambda _: ui.exit(), "pilothouse attach comes back"),
            Choice("n", "Stay", lambda dialog: dialog.dismiss()),
        ]
        body = partial(draw_text, "The run is not finished.")
        super().__init__(ui, Form("Quit?", body, lambda: choices, is_opened_by_person=True))
        self._session = ui

    def handle_event(self, event: Event, view: SessionView) -> None:
        if event.type == "result" and not view.follow_ups:
            self.dismiss()
            quit_or_ask(self._session)


class UnsavedDialog(QuestionDialog):
    """Warns that the end of the session is only in memory."""

    def __init__(self, ui: SessionUi, problem: str) -> None:
        loss = "If you quit now, the latest part of this session is lost."
        body = partial(draw_text, f"{loss} {problem}")
        choices = [
            Choice(
                "n", "Stay", lambda dialog: dialog.dismiss(), "it is saved as soon as it can be"
            ),
            Choice("q", "Quit anyway", lambda _: ui.stop_run_and_exit()),
        ]
        form = Form("The session is not saved", body, lambda: choices, is_opened_by_person=True)
        super().__init__(ui, form)


def quit_or_ask(ui: SessionUi) -> None:
    """Quits, unless a run would go on or work be lost. Quitting again in the dialog insists."""
    view = ui.view
    dialog: QuestionDialog
    if isinstance(ui.top_dialog, QuitDialog | UnsavedDialog):
        ui.stop_run_and_exit()
        return
    if view and view.ready and view.ready.unsaved:
        dialog = UnsavedDialog(ui, view.ready.unsaved)
    elif view and view.working and ui.outlives_us:
        dialog = QuitDialog(ui)
    else:
        ui.exit()
        return
    ui.set_question_aside()
    ui.show_dialog(dialog, on_close=lambda _: ui.bring_question_back())
