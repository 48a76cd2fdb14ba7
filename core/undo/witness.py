"""Gathers what is known of each span between two checkpoints, and has its authors decided."""

import asyncio
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import clean
from pilothouse.core.protocol.safety import Author, Authors, Checkpointed
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.git import GitError
from pilothouse.core.system.repository import common_git_folder, stash_entries
from pilothouse.core.undo.activity import Activity, Meanwhile, RunningCommand
from pilothouse.core.undo.authorship import (
    Reach,
    SeenChange,
    SeenCommand,
    Suspects,
    author_of,
    is_explained,
    summarise,
)
from pilothouse.core.undo.changes import FileEdit, edits_between

_IN_USE_SECONDS: Final = 600.0
"""For so long after someone else has changed a file, they may well save it again."""
_BY_PRODUCT_ENDINGS: Final = (".log", ".pid", ".coverage", ".tsbuildinfo", ".eslintcache")
_ANYTHING: Final = Reach(lambda _: False, "possibly")


class Witness:
    """Follows one tree for one session, from each checkpoint to the next."""

    def __init__(self, store: CheckpointStore, session: str, environ: Mapping[str, str]) -> None:
        self.activity = Activity(store.folder, session)
        self._store = store
        self._environ = environ
        self._span_began: float | None = None
        """None if the span's start was not seen, or a checkpoint has failed since."""
        self._jobs: Sequence[RunningCommand] = ()
        self._stash_at_start: set[str] = set()
        self._last_changed_by_others: dict[str, float] = {}

    def reach_of(self, command: RunningCommand) -> Reach:
        if not command.is_shell:
            return Reach(lambda path: clean(str(path)) in command.paths, "possibly")
        from pilothouse.core.safety.writes import writes_of  # Slow to load.

        home = Path(self._environ.get("HOME", "/"))
        writes = writes_of(command.text, self._store.root / command.folder, home, self._environ)
        return Reach(writes.names, writes.others)

    def begin_span(self, moment: float, jobs: Sequence[RunningCommand]) -> None:
        """`moment` is when its checkpoint began to look at the tree."""
        self._span_began = moment
        self._jobs = jobs
        self._stash_at_start = self._stash()

    def lose_track(self) -> None:
        """A checkpoint was missed, so the span may hold the work of several commands."""
        self._span_began = None

    async def end_span(
        self, start: Checkpointed, end: Checkpointed, run: SeenCommand | None
    ) -> Checkpointed:
        """Returns `end`, with who changed what since `start`. `run` is the span's command."""
        began = self._span_began or start.at
        agent_was_at_work = bool(start.command or start.jobs)
        if not agent_was_at_work and self._span_began is None:
            return end
        try:
            edits = await edits_between(self._store, start, end)
        except GitError:
            return end
        meanwhile = self.activity.since(began)
        if not agent_was_at_work:
            self._note_changes_by_others(edits, meanwhile)
            return end
        if not edits and start.tree == end.tree:
            return end

        suspects = self._suspects(start, run, meanwhile)

        def decide() -> Authors:
            authors = {clean(edit.path): self._author(edit, suspects, meanwhile) for edit in edits}
            return summarise(authors)

        authors = await asyncio.to_thread(decide)
        stash = self._stash()
        findings = {
            "authors": authors,
            "stashed": tuple(sorted(stash - self._stash_at_start)),
            "unstashed": tuple(sorted(self._stash_at_start - stash)),
        }
        return end.model_copy(update=findings)

    def _stash(self) -> set[str]:
        return set(stash_entries(common_git_folder(self._store.root)))

    def _suspects(
        self, start: Checkpointed, run: SeenCommand | None, meanwhile: Meanwhile
    ) -> Suspects:
        unwatched = [self.reach_of(job) for job in self._jobs]
        if self._span_began is None or (start.command and not run):
            unwatched.append(_ANYTHING)
            run = None
        return Suspects(run, unwatched, [self.reach_of(other) for other in meanwhile.commands])

    def _author(self, edit: FileEdit, suspects: Suspects, meanwhile: Meanwhile) -> Author:
        name = clean(edit.path)
        path = self._store.root / edit.path
        if edit.is_ignored and _is_left_alone(edit, path, suspects.run):
            return "other"
        last_changed = self._last_changed_by_others.get(name, 0)
        change = SeenChange(
            path,
            edit.before,
            edit.after,
            changed_at=_changed_at(path) if edit.after else None,
            announced=meanwhile.writes.get(name, ()),
            is_in_use=time.time() - last_changed < _IN_USE_SECONDS,
        )
        return author_of(change, suspects)

    def _note_changes_by_others(self, edits: Sequence[FileEdit], meanwhile: Meanwhile) -> None:
        now = time.time()
        for edit in edits:
            name = clean(edit.path)
            if not is_explained(edit.before, edit.after, meanwhile.writes.get(name, ())):
                self._last_changed_by_others[name] = now


def _is_left_alone(edit: FileEdit, path: Path, run: SeenCommand | None) -> bool:
    """Whether a change to an ignored file is one that nobody would want undone."""
    if not edit.before:
        return True
    is_named = run is not None and run.reach.names(path)
    return not is_named and edit.path.endswith(_BY_PRODUCT_ENDINGS)


def _changed_at(path: Path) -> float | None:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return None
