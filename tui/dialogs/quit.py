"""Asks before quitting in the middle of a run, or while the session is not saved."""

from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog
from pilothouse.tui.render.lines import Line, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi


class QuitDialog(QuestionDialog):
    """Offers to stop the run, to leave it running, or to stay."""

    def __init__(self, ui: SessionUi) -> None:
        choices = [
            Choice("s", "Stop the run and quit", lambda _: ui.stop_run_and_exit()),
            Choice("k", "Keep it running", lambda _: ui.exit(), "pilothouse attach comes back"),
            Choice("n", "Stay", lambda dialog: dialog.dismiss()),
        ]
        super().__init__(ui, Form("Quit?", _draw_body, lambda: choices, is_opened_by_person=True))


class UnsavedDialog(QuestionDialog):
    """Warns that the end of the session is only in memory."""

    def __init__(self, ui: SessionUi, problem: str) -> None:
        def draw_body(width: int, palette: Palette) -> list[Line]:
            loss = "If you quit now, the latest part of this session is lost."
            return wrap([span(f"{loss} {problem}", palette.text)], width)

        choices = [
            Choice(
                "n", "Stay", lambda dialog: dialog.dismiss(), "it is saved as soon as it can be"
            ),
            Choice("q", "Quit anyway", lambda _: ui.stop_run_and_exit()),
        ]
        form = Form(
            "The session is not saved", draw_body, lambda: choices, is_opened_by_person=True
        )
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


def _draw_body(width: int, palette: Palette) -> list[Line]:
    return wrap([span("The run is not finished.", palette.text)], width)
