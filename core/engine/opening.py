"""Opens the journal of a new or a resumed session."""

from contextlib import suppress
from pathlib import Path

from pilothouse.core.base.atomic import recover
from pilothouse.core.base.redaction import Redactor, known_secrets
from pilothouse.core.loop.ending import end_turn, withdraw_questions
from pilothouse.core.protocol.entries import MessagesReturned
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session import store
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.files import Files
from pilothouse.core.workspace.jobs import end_lost_jobs


def open_journal(launch: Launch) -> Journal:
    sessions, cwd = Home.find(launch.environ).sessions, launch.cwd.resolve()
    redactor = Redactor(known_secrets(launch.environ))
    if not launch.resumes:
        journal = Journal(store.new_log(sessions), redactor)
        journal.begin(cwd)
        return journal
    journal = Journal(store.chosen_log(sessions, launch.resume, cwd), redactor)
    journal.resume()
    _clear_up(journal, user_home(launch.environ))
    if journal.state.cwd not in (None, str(cwd)):
        journal.notify(
            f"This session began in {journal.state.cwd}, and goes on in {cwd}.", "warning"
        )
    return journal


def _clear_up(journal: Journal, home: Path) -> None:
    """Closes whatever a crash left open."""
    state = journal.state
    files = Files(folder := Path(state.cwd or "/"), folder, home)
    for call in list(state.history.unanswered.values()):
        if traits_of(call.name).writes_file and isinstance(call.arguments, dict):
            with suppress(OSError):
                if said := recover(files.resolve(str(call.arguments.get("path")))):
                    journal.notify(said, "warning")
    end_lost_jobs(journal)
    if state.in_turn:
        end_turn(journal, "interrupted", "Pilothouse ended in the middle of this turn.")
    if state.follow_ups:
        journal.record(MessagesReturned(texts=tuple(state.follow_ups)))
    withdraw_questions(journal)
