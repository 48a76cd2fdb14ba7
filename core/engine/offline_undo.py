"""Undoes a stored session's last turn without starting its engine, for `pilothouse undo`.

It needs no settings, model or sandbox, so it works when those are broken.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Literal

from pilothouse.core.base.redaction import known_secrets
from pilothouse.core.engine.opening import open_journal
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.safety import FilesRestored
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.repository import find_root
from pilothouse.core.system.shell import command_environment
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.undo.restoring import (
    DOUBTS_SET_ASIDE,
    Restoration,
    coverage_caveat,
    prepare_undo,
    restore,
)

UndoChoice = Literal["restore", "restore_all", "cancel"]
"""`restore` leaves the files that are in doubt as they are, and `restore_all` does not."""


class OfflineUndo:
    """An undo that has been worked out, and has changed no file yet."""

    def __init__(self, journal: Journal, checkpoints: Checkpoints, plan: Restoration) -> None:
        self._journal = journal
        self._checkpoints = checkpoints
        self._plan = plan
        self.prompt = journal.state.file_changes.prompts.get(min(plan.turns), "")
        """What the person asked for in the turn that would be undone."""
        self.files = tuple(plan.files)

    @property
    def caveat(self) -> str:
        return coverage_caveat(self._checkpoints)

    def decide(self, given: UndoChoice | None, ask: Callable[[], UndoChoice] | None) -> UndoChoice:
        """Returns what to restore, from a choice `given` in advance or by asking the person.

        With nobody to ask, a file that someone else has edited stops the whole undo.
        """
        if given:
            return given
        doubts = {file.doubt for file in self.files if file.doubt}
        if doubts and ask:
            return ask()
        return "cancel" if "edited" in doubts else "restore"

    async def restore(self, choice: Literal["restore", "restore_all"]) -> FilesRestored:
        store = self._checkpoints.store
        return await restore(self._journal, store, self._plan, DOUBTS_SET_ASIDE[choice])


@asynccontextmanager
async def open_offline_undo(
    launch: Launch, show_notice: Callable[[str], None]
) -> AsyncIterator[OfflineUndo]:
    """Holds the session that `launch` resumes. Raises `UserError` if there is nothing to undo."""

    def on_event(event: Event) -> None:
        if event.type == "notice":
            show_notice(event.text)

    async with AsyncExitStack() as clean_up:
        journal = open_journal(launch)
        clean_up.callback(journal.close)
        journal.watchers.append(on_event)
        checkpoints = Checkpoints(
            _open_store(launch), warn=partial(journal.notify, level="warning")
        )
        recorder = ChangeRecorder(journal, checkpoints)
        clean_up.push_async_callback(recorder.close)

        await recorder.flush()
        yield OfflineUndo(journal, checkpoints, await prepare_undo(journal, checkpoints.store))


def _open_store(launch: Launch) -> CheckpointStore:
    root = find_root(launch.cwd.resolve())
    # Git has no use for the user's keys.
    secrets = known_secrets(launch.environ)
    hidden = {name for name, value in launch.environ.items() if value.strip() in secrets}
    environ = command_environment(launch.environ, hidden, root)
    return CheckpointStore(root, Home.find(launch.environ).checkpoints, environ)
