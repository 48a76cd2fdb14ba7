"""Undoes a stored session's last turn without starting its engine, for `pilothouse undo`.

It needs no settings, model or sandbox, so it works when those are broken.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pilothouse.core.base.redaction import known_secrets
from pilothouse.core.engine.opening import open_journal
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.safety import FilesRestored
from pilothouse.core.safety.stand_in import moved
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.repository import find_root
from pilothouse.core.system.shell import command_environment
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.undo.restorations import Choice, Restoration, prepare_undo
from pilothouse.core.undo.restoring import coverage_caveat, paths_from_root, restore


class UndoRequest(NamedTuple):
    """What the person asked to have put back."""

    choice: Choice | None = None
    """Their answer about marked files, if they gave it in advance."""
    task: str | None = None
    paths: Sequence[Path] = ()


class OfflineUndo:
    """An undo that has been worked out, and has changed no file yet."""

    def __init__(
        self, journal: Journal, recorder: ChangeRecorder, restoration: Restoration, caveat: str
    ) -> None:
        self._journal = journal
        self._recorder = recorder
        self._restoration = restoration
        prompt = journal.state.file_changes.prompts.get(min(restoration.turns), "")
        self.subject = restoration.task or prompt
        """The task, or what the person asked for in the turn that would be undone."""
        self.files = tuple(file.preview for file in restoration.files)
        self.choices = restoration.choices
        self.caveat = caveat

    def decide(
        self, given: Choice | None, ask: Callable[[], Choice | None] | None
    ) -> Choice | None:
        """Returns what to restore, or None, from a choice `given` in advance or by asking.

        With nobody to ask, a file that has later work in it stops the whole undo.
        """
        if given:
            return given
        doubts = {file.doubt for file in self.files if file.doubt}
        if doubts and ask:
            return ask()
        return None if doubts - {"unsure"} else "restore"

    async def restore(self, choice: Choice) -> FilesRestored:
        return await restore(self._journal, self._recorder, self._restoration, choice)


@asynccontextmanager
async def open_offline_undo(
    launch: Launch, request: UndoRequest, show_notice: Callable[[str], None]
) -> AsyncIterator[OfflineUndo]:
    """Holds the session that `launch` resumes. Raises `UserError` if there is nothing to undo."""

    def on_event(event: Event) -> None:
        if event.type == "notice":
            show_notice(event.text)

    async with AsyncExitStack() as clean_up:
        journal = open_journal(launch)
        clean_up.callback(journal.close)
        journal.watchers.append(on_event)
        store = _open_store(launch, journal)
        checkpoints = Checkpoints(store, warn=partial(journal.notify, level="warning"))
        recorder = ChangeRecorder(journal, checkpoints, store.root, launch.environ)
        clean_up.push_async_callback(recorder.close)

        recorder.require_recovered()
        await recorder.flush()
        paths = list(request.paths)
        if journal.worktree:  # The person names them from the origin.
            paths = [moved(path, journal.worktree.origin, store.root) for path in paths]
        restoration = await prepare_undo(
            journal.state,
            store,
            task=request.task,
            paths=paths_from_root([*map(str, paths)], store.root, store.root),
            with_leftovers=request.choice in ("merge", "restore_all"),
        )
        caveat = coverage_caveat(checkpoints, restoration)
        yield OfflineUndo(journal, recorder, restoration, caveat)


def _open_store(launch: Launch, journal: Journal) -> CheckpointStore:
    root = journal.worktree.path if journal.worktree else find_root(launch.cwd.resolve())
    # Git has no use for the user's keys.
    secrets = known_secrets(launch.environ)
    hidden = {name for name, value in launch.environ.items() if value.strip() in secrets}
    environ = command_environment(launch.environ, hidden, root)
    return CheckpointStore(root, Home.find(launch.environ).checkpoints, environ)
