"""Asks, when the person quits in the middle of a run, what should become of it."""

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


def quit_or_ask(ui: SessionUi) -> None:
    """Quits, unless a run would go on. Quitting again while the dialog is open stops the run."""
    if not (ui.view and ui.view.working and ui.outlives_us):
        ui.exit()
    elif isinstance(ui.top_dialog, QuitDialog):
        ui.stop_run_and_exit()
    else:
        ui.set_question_aside()
        ui.show_dialog(QuitDialog(ui), on_close=lambda _: ui.bring_question_back())


def _draw_body(width: int, palette: Palette) -> list[Line]:
    return wrap([span("The run is not finished.", palette.text)], width)
