"""Opens the journal of a new or a resumed session."""

import asyncio
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import recover
from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import Redactor, known_secrets
from pilothouse.core.engine.moving import follow_folder
from pilothouse.core.loop.ending import TurnOutcome, close_open_work, end_turn, withdraw_questions
from pilothouse.core.protocol.entries import EngineRestarted, MessagesReturned, TurnStarted
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session import store
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.working_folder import WorkingFolder
from pilothouse.core.session.worktree_record import has_worktree_record
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.key_store import secrets_to_redact
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.system.files import Files
from pilothouse.core.system.repository import find_root
from pilothouse.core.workspace.jobs import end_lost_jobs

CUT_OFF: Final = "Pilothouse ended in the middle of this turn."
MOST_RESTARTS: Final = 5
"""How often the engine is started again between the ends of two turns."""


def choose_session(launch: Launch) -> Launch:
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
    end_lost_jobs(journal)
    if launch.revived:
        close_open_work(journal)
    else:
        _close_what_a_crash_left_open(journal)
    return journal


async def open_journal_in_thread(launch: Launch) -> Journal:
    """For an event loop that has other work, as a worktree's packages can take long to copy."""

    def choose_and_open() -> Journal:
        chosen = choose_session(launch)
        settings = load_settings(chosen, find_root(chosen.cwd.resolve())).settings
        return open_journal(chosen, settings.worktree_links)

    opening = asyncio.ensure_future(asyncio.to_thread(choose_and_open))
    try:
        return await uncancellable(opening)
    except asyncio.CancelledError:
        if opening.exception() is None:
            await uncancellable(asyncio.to_thread(_abandon, opening.result(), launch))
        raise


def _abandon(journal: Journal, launch: Launch) -> None:
    from pilothouse.core.engine.own_worktree import leave_worktree  # Late, for a quick start.

    journal.close()
    if journal.worktree:
        leave_worktree(journal, launch.environ)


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


def record_restart(journal: Journal, home: Home) -> bool:
    """Counts a revived engine's start, and returns whether it is to take up any work."""
    state = journal.state
    has_schedule = (home.schedules / f"{journal.session}.json").exists()
    if not (state.in_turn or state.follow_ups or has_schedule):
        return False
    deaths = state.turn_progress.restarts + 1
    if deaths > MOST_RESTARTS:
        why = (
            f"The engine died {deaths} times, so Pilothouse gave up starting it again. "
            f"It was killed, as when memory runs out, unless {home.debug_log} shows a crash."
        )
        _give_up(journal, why)
        return False
    journal.record(EngineRestarted())
    journal.notify(
        f"The engine died and was started again ({deaths} of at most {MOST_RESTARTS} times). "
        "The run goes on from its log.",
        "warning",
    )
    return True


def record_failed_restart(log: Path, launch: Launch, problem: str) -> None:
    """Ends the run of a dead engine that no other can take over. Raises `UserError`."""
    with closing(Journal(log, Redactor(known_secrets(launch.environ)))) as journal:
        journal.resume()
        end_lost_jobs(journal)
        _give_up(journal, f"The engine died, and Pilothouse gave up starting it again. {problem}")


def _give_up(journal: Journal, why: str) -> None:
    if not journal.state.in_turn:  # Lists show how a session's last turn ended.
        journal.record(TurnStarted())
    reason = f"{why} Go on with: pilothouse --resume {journal.session}"
    end_turn(journal, TurnOutcome("failed", reason))


def _recover_half_written_files(journal: Journal, files: Files) -> None:
    for call in list(journal.state.history.unanswered.values()):
        if traits_of(call.name).writes_file and isinstance(call.arguments, dict):
            with suppress(OSError):
                if warning := recover(files.resolve(str(call.arguments.get("path")))):
                    journal.notify(warning, "warning")


def _close_what_a_crash_left_open(journal: Journal) -> None:
    state = journal.state
    if state.in_turn:
        end_turn(journal, TurnOutcome("interrupted", CUT_OFF))
    if state.follow_ups:
        journal.record(MessagesReturned(texts=tuple(state.follow_ups)))
    withdraw_questions(journal)
