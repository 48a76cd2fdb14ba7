"""Opens the journal of a new or a resumed session."""

from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import recover
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.engine.moving import follow_folder
from pilothouse.core.loop.ending import TurnOutcome, end_turn, withdraw_questions
from pilothouse.core.protocol.entries import MessagesReturned
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session import store
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.working_folder import WorkingFolder
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.key_store import secrets_to_redact
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.files import Files
from pilothouse.core.workspace.jobs import end_lost_jobs

CUT_OFF: Final = "Pilothouse ended in the middle of this turn."


def open_journal(launch: Launch) -> Journal:
    sessions = Home.find(launch.environ).sessions
    cwd = launch.cwd.resolve()
    redactor = Redactor(secrets_to_redact(launch.environ))
    if not launch.resumes:
        log = store.new_log_path(sessions)
        journal = Journal(log, redactor)
        journal.working_folder = WorkingFolder(cwd, log)
        journal.begin(cwd)
        return journal

    log = store.choose_log(sessions, launch.resume, cwd)
    journal = Journal(log, redactor)
    journal.resume()
    journal.working_folder = WorkingFolder(cwd, log)
    follow_folder(journal, log, launch)
    first_cwd = Path(journal.state.cwd or "/")
    files = Files(first_cwd, first_cwd, user_home(launch.environ))
    _recover_half_written_files(journal, files)
    _close_what_a_crash_left_open(journal)
    return journal


def _recover_half_written_files(journal: Journal, files: Files) -> None:
    for call in list(journal.state.history.unanswered.values()):
        if traits_of(call.name).writes_file and isinstance(call.arguments, dict):
            with suppress(OSError):
                if warning := recover(files.resolve(str(call.arguments.get("path")))):
                    journal.notify(warning, "warning")


def _close_what_a_crash_left_open(journal: Journal) -> None:
    state = journal.state
    end_lost_jobs(journal)
    if state.in_turn:
        end_turn(journal, TurnOutcome("interrupted", CUT_OFF))
    if state.follow_ups:
        journal.record(MessagesReturned(texts=tuple(state.follow_ups)))
    withdraw_questions(journal)
