"""Asks, when the person quits in the middle of a run, what should become of it."""

from typing import TYPE_CHECKING

from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog
from pilothouse.tui.render.lines import span, wrap

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench
    from pilothouse.tui.session.controller import SessionController


class Leaving(QuestionDialog):
    pass


def leave(app: "Workbench", link: "SessionController") -> None:
    def stop(_: object = None) -> None:
        link.interrupt()
        link.stopped = True
        app.exit()

    if not (link.view.working and link.connection.outlives_us):
        app.exit()
    elif isinstance(app.screen, Leaving):
        stop()
    else:
        link.asker.set_aside()
        choices = [
            Choice("s", "Stop the run and quit", stop),
            Choice("k", "Keep it running", lambda _: app.exit(), "pilothouse attach comes back"),
            Choice("n", "Stay", lambda dialog: dialog.dismiss()),
        ]
        form = Form(
            "Quit?",
            lambda width, palette: wrap([span("The run is not finished.", palette.text)], width),
            lambda: choices,
            own=True,
        )
        app.push_screen(Leaving(form, app), lambda _: link.asker.bring_back())
