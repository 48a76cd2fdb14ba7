"""Opens the journal of a new or a resumed session."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import recover
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.engine.moving import follow_folder
from pilothouse.core.loop.ending import TurnOutcome, end_turn, withdraw_questions
from pilothouse.core.protocol.entries import MessagesReturned
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session import store
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.working_folder import WorkingFolder
from pilothouse.core.session.worktree_record import has_worktree_record
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.key_store import secrets_to_redact
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.files import Files
from pilothouse.core.workspace.jobs import end_lost_jobs

CUT_OFF: Final = "Pilothouse ended in the middle of this turn."


def settle(launch: Launch) -> Launch:
    """Returns the launch with its session chosen. That of a worktree is made in its origin."""
    sessions = Home.find(launch.environ).sessions
    if launch.resumes:
        session = store.choose_log(sessions, launch.resume, launch.cwd).parent.name
        launch = replace(launch, resume=session, latest=False)
    if owner := _worktree_owner(launch):
        from pilothouse.core.engine.own_worktree import in_origin  # Late, for a quick start.

        return in_origin(launch, owner)
    if launch.resumes and launch.worktree and not launch.revived:
        raise UserError(
            "That session has no worktree, and only a new one can get one. "
            "Leave out --worktree, or start anew."
        )
    return launch


def open_journal(launch: Launch, also_copied: Sequence[str] = ()) -> Journal:
    """`also_copied` are more paths for a new worktree to get."""
    sessions = Home.find(launch.environ).sessions
    cwd = launch.cwd.resolve()
    redactor = Redactor(secrets_to_redact(launch.environ))
    if not launch.resumes:
        log = store.new_log_path(sessions)
        journal = Journal(log, redactor)
        journal.working_folder = WorkingFolder(cwd, log)
        journal.begin(cwd)
        _enter_worktree(journal, launch, also_copied)
        return journal

    log = store.choose_log(sessions, launch.resume, cwd)
    journal = Journal(log, redactor)
    journal.resume()
    journal.working_folder = WorkingFolder(cwd, log)
    if has_worktree_record(journal.folder):
        _enter_worktree(journal, launch, also_copied)
    else:
        follow_folder(journal, log, launch)
    first_cwd = Path(journal.state.cwd or "/")
    files = Files(first_cwd, first_cwd, user_home(launch.environ))
    _recover_half_written_files(journal, files)
    _close_what_a_crash_left_open(journal)
    return journal


def _worktree_owner(launch: Launch) -> Path | None:
    """Returns the folder of the session in whose worktree a settled launch is to work."""
    session = launch.resume or launch.joins_worktree_of
    if not session:
        return None
    folder = Home.find(launch.environ).sessions / session
    return folder if has_worktree_record(folder) else None


def _enter_worktree(journal: Journal, launch: Launch, also_copied: Sequence[str]) -> None:
    owner = journal.folder if launch.resumes else _worktree_owner(launch)
    if not (owner or launch.worktree):
        return
    from pilothouse.core.engine import own_worktree  # Late, for a quick start.

    try:
        if owner:
            own_worktree.enter_worktree_of(owner, journal, launch, also_copied)
        else:
            own_worktree.enter_new_worktree(journal, launch, also_copied)
    except BaseException:
        journal.close()
        if not launch.resumes:
            own_worktree.forget_if_empty(journal.folder)
        raise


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
