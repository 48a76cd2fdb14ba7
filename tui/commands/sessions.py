"""The slash commands that name, copy, leave and change sessions."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.client.launching import next_launch, resuming_launch
from pilothouse.core.protocol.commands import Rename
from pilothouse.core.session.forking import fork
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import find_log
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.commands.base import (
    SlashCommand,
    launch_for_new_session,
    log_of,
    require_ready,
    require_view,
    save_new_file,
    sessions_folder,
)
from pilothouse.tui.dialogs.quit import quit_or_ask
from pilothouse.tui.ui import SessionUi

_ID_CHARACTERS: Final = frozenset("0123456789abcdef-")
_LENGTH_OF_AN_ID: Final = len("20260101-120000-abcdef")
_SHORTEST_ID_PART: Final = 4


def _new(ui: SessionUi, _: str) -> None:
    ready = require_ready(ui)
    view = require_view(ui)
    launch = launch_for_new_session(ui)
    # An idle session's engine may still be ending, and would make its tree look busy.
    offers_worktree = ui.outlives_us and (view.working or bool(ready.worktree))
    _switch(ui, replace(launch, offers_worktree=offers_worktree))


def _clear(ui: SessionUi, words: str) -> None:
    """The same as /new, but whoever types this name may not know that nothing is thrown away."""
    if words:
        raise UserError("/clear takes no words. Send it alone, and then your message.")
    ready = require_ready(ui)
    view = require_view(ui)
    notices = []
    if view.has_history:
        notices.append(f"The conversation is cleared, and kept: /resume {ready.session}")
    if "clear" in ready.commands:
        notices.append("This is Pilothouse's /clear. Yours is /my:clear.")
    launch = launch_for_new_session(ui)
    if ready.worktree:
        # With no work in it, the worktree may be cleared away first. Then a new one is made.
        launch = replace(launch, joins_worktree_of=ready.session, worktree=True)
    _switch(ui, launch, "\n".join(notices))


def _resume(ui: SessionUi, words: str) -> None:
    """Goes to the session with that id, or else lets the person search for the words."""
    ready = require_ready(ui)
    words = words.strip()
    if words and _names_a_session(ui, words):
        _go_to(ui, words)
    else:
        from pilothouse.tui.dialogs.session_picker import SessionPicker

        pick = partial(_go_to_picked, ui)
        ui.show_dialog(SessionPicker(ui, ready.folder, ready.session, words, pick))


def _names_a_session(ui: SessionUi, words: str) -> bool:
    """Whether the words are a whole id, or a part of one. Anything else is searched for."""
    is_like_an_id = set(words) <= _ID_CHARACTERS
    if is_like_an_id and len(words) >= _LENGTH_OF_AN_ID:
        return True  # If it is unknown, an error says more than an empty search.
    try:
        found = find_log(sessions_folder(ui), words)
    except UserError:
        return False
    return found.parent.name == words or (is_like_an_id and len(words) >= _SHORTEST_ID_PART)


def _go_to_picked(ui: SessionUi, session_id: str) -> None:
    try:
        _go_to(ui, session_id)
    except UserError as error:
        ui.transcript.add_notice(str(error), "error")
        ui.transcript.jump(None)


def _go_to(ui: SessionUi, session_id: str) -> None:
    ready = require_ready(ui)
    log = find_log(sessions_folder(ui), session_id)
    if log.parent.name != ready.session:
        ui.show_session(resuming_launch(ui.launch, ready, log))


def _board(ui: SessionUi, _: str) -> None:
    if ui.replay:
        raise UserError("A replay has no board. Leave it, and run: pilothouse board")
    ui.show_board(launch_for_new_session(ui))


def _fork(ui: SessionUi, _: str) -> None:
    ready = require_ready(ui)
    if require_view(ui).working:
        raise UserError("A turn is running. Wait for its end, or press Esc first.")
    fork_id = fork(_require_log(ui, "fork"))
    launch = replace(next_launch(ui.launch, ready), resume=fork_id)
    _switch(ui, launch, f"This is a fork of {ready.session}. Both work on the same files.")


def _rename(ui: SessionUi, title: str) -> None:
    ui.send(Rename(title=title))


def _export(ui: SessionUi, file_name: str) -> None:
    from pilothouse.core.session.export import as_html, as_markdown

    log = _require_log(ui, "export")
    if file_name in ("", "md", "html"):
        extension = file_name or "md"
        file_name = f"pilothouse-{log.parent.name}.{extension}"
    is_html = file_name.lower().strip("'\" ").endswith((".html", ".htm"))
    render = as_html if is_html else as_markdown
    save_new_file(ui, file_name, render(stored_entries(log)))


def _detach(ui: SessionUi, _: str) -> None:
    if not ui.outlives_us:
        raise UserError("This session cannot outlive the screen. /quit ends it.")
    ui.exit()


def _quit(ui: SessionUi, _: str) -> None:
    quit_or_ask(ui)


def _switch(ui: SessionUi, launch: Launch, notice: str = "") -> None:
    if require_view(ui).working and ui.outlives_us:
        session_id = require_ready(ui).session
        goes_on = f"Session {session_id} goes on in the background; /resume returns to it."
        notice = f"{notice}\n{goes_on}".lstrip()
    ui.switch_session(launch, notice)


def _require_log(ui: SessionUi, verb: str) -> Path:
    log = log_of(ui)
    if not log.exists():
        raise UserError(f"There is nothing to {verb} yet. Send a message first.")
    return log


COMMANDS: Final = {
    "new": SlashCommand("", "Start a new session", _new),
    "clear": SlashCommand("", "Start afresh; this session is kept", _clear),
    "resume": SlashCommand("[ID|WORDS]", "Go to another session", _resume),
    "board": SlashCommand("", "Show all the sessions on the board", _board),
    "fork": SlashCommand("", "Go on in a copy of this session", _fork),
    "rename": SlashCommand("NAME", "Name this session", _rename),
    "export": SlashCommand("[FILE|html]", "Save the transcript as Markdown or HTML", _export),
    "detach": SlashCommand("", "Leave, and let the run go on", _detach),
    "quit": SlashCommand("", "Leave; the session is kept", _quit),
    "exit": SlashCommand("", "The same as /quit", _quit),
}
