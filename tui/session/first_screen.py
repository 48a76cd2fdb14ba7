"""Fills the screen of a session that has had no message yet.

The engine is asked only once the session is ready, so neither start-up nor a key waits for this.
"""

from functools import partial

from pilothouse.core.protocol.project import ProjectShown, ShowProject
from pilothouse.tui.render.first_screen import first_screen_blocks
from pilothouse.tui.ui import SessionUi


def offer_first_screen(ui: SessionUi) -> None:
    ui.request(ShowProject(), partial(_show, ui))


def _show(ui: SessionUi, project: ProjectShown) -> None:
    view = ui.view
    if view is None or view.has_history:
        return
    key = ui.keymap.label
    keys = f"{key('next_pane')}, {key('up')}{key('down')} and {key('open')} resume one"

    def resume(session_id: str) -> None:
        ui.run_command(f"resume {session_id}")

    ui.transcript.show_first_screen(first_screen_blocks(project, view, keys, resume))
