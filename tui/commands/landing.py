"""The slash command that lands a worktree session's work, or takes a landing back."""

from dataclasses import replace
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.client.launching import next_launch
from pilothouse.core.session.store import find_log
from pilothouse.tui.commands.base import SlashCommand, log_of, require_ready, sessions_folder
from pilothouse.tui.ui import SessionUi

if TYPE_CHECKING:
    from pilothouse.core.engine.landing.outcome import LandingOutcome

_UNDO_WORDS: Final = ("undo", "--undo")


def _land(ui: SessionUi, text: str) -> None:
    from pilothouse.tui.dialogs.landing import LandingDialog  # It loads the verifier.

    ready = require_ready(ui)
    words = text.split()
    ids = [word for word in words if word not in _UNDO_WORDS]
    if len(ids) > 1:
        raise UserError("Write it like /land, /land ID or /land undo.")
    if not ids and not log_of(ui).exists():
        raise UserError("There is nothing to land yet. Send a message, or write /land ID.")
    session = find_log(sessions_folder(ui), ids[0] if ids else ready.session).parent.name
    is_ours = session == ready.session

    launch = next_launch(ui.launch, ready)
    # As an option of the landing, the session's check would replace its plan's and the project's.
    options = {name: value for name, value in launch.options.items() if name != "check"}
    launch = replace(launch, options=options)
    if not is_ours:  # What was given for this session says nothing of another.
        launch = replace(launch, options={}, trust=False)

    def note(outcome: "LandingOutcome") -> None:
        lines = [outcome.headline, *outcome.details]
        if outcome.status == "landed":
            lines.append(f"/land {'' if is_ours else f'{session} '}undo takes it back.")
        ui.transcript.add_notice("\n".join(lines), "info" if outcome.succeeded else "warning")

    tell = ui.send if is_ours else None
    undoes = len(ids) < len(words)
    ui.show_dialog(
        LandingDialog(launch, session, undoes=undoes, on_outcome=note, tell_session=tell)
    )


COMMANDS: Final = {
    "land": SlashCommand("[ID] [undo]", "Prove a worktree's work, and bring it home", _land),
}
