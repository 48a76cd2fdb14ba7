"""Chooses what `pilothouse clean` offers to remove. Choosing changes nothing.

- An old session is offered, unless `keeping.py` has a reason for it to stay.
- A worktree whose work has landed is offered at any age, unless a session is using it.
- Checkpoints keep their own days. A project's whole store is offered sooner only if it is old, and
  no session that stays has worked there.
- Nothing is offered that lies behind a link.

The offers are in the order in which to remove them. Each stands alone and looks again before it
acts, so the work can be cut off between any two, or within one.
"""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.path_key import path_key
from pilothouse.core.base.text import one_line
from pilothouse.core.housekeeping.charges import spend_record_path
from pilothouse.core.housekeeping.deletion import SessionRemover
from pilothouse.core.housekeeping.keeping import (
    is_ours_to_remove,
    reason_in_use,
    reason_in_worktree,
    reason_to_keep,
)
from pilothouse.core.housekeeping.leftovers import find_leftovers
from pilothouse.core.housekeeping.offers import Offer
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.session.presence import live_sessions
from pilothouse.core.session.store import LOG_NAME, TITLE_NAME, folder_of
from pilothouse.core.session.worktree_record import WorktreeRecord, read_worktree_record
from pilothouse.core.settings.home import Home
from pilothouse.core.system import disk
from pilothouse.core.system.checkpoint_expiry import KEPT_SECONDS, StoreBusyError, StoreExpiry
from pilothouse.core.system.checkpoint_upkeep import store_folders
from pilothouse.core.system.git import GitError
from pilothouse.core.worktrees.removal import ignored_work, remove_session_worktree

_LONGEST_TITLE: Final = 44
_LONGEST_FILE_LIST: Final = 200
_LINES_BEFORE_TITLE: Final = 30


@dataclass
class Cleaning:
    """What could be removed, and what stays though it might be expected to go."""

    offers: list[Offer] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """A sentence for each, with the reason."""


def plan_cleaning(home: Home, environ: Mapping[str, str], older_than: float) -> Cleaning:
    """`older_than` is in seconds."""
    return _Planner(home, environ, older_than).plan()


def plan_deletion(home: Home, environ: Mapping[str, str], session: str) -> Cleaning:
    """Offers one session of any age. Raises `UserError` if it must stay."""
    remover = SessionRemover(home, environ)
    remover.require_deletable(session)
    folder = home.sessions / session
    name = _describe_session(folder)
    size = disk.size_of(folder, remover.files_needed(session))
    if record := remover.own_worktree(session):
        name += f", with its worktree on {record.branch}"
        size += disk.size_of(record.path.parent)

    def remove() -> None:
        SessionRemover(home, environ).delete(session)

    return Cleaning([Offer("sessions", name, size, remove)])


class _Planner:
    """Goes through the data folder once. What stays of the sessions decides the rest."""

    def __init__(self, home: Home, environ: Mapping[str, str], older_than: float) -> None:
        self._home = home
        self._environ = environ
        self._older_than = older_than
        self._cutoff = time.time() - older_than
        self._cleaning = Cleaning()
        self._folders = disk.entries_in(home.sessions.resolve())

    @cached_property
    def _remover(self) -> SessionRemover:
        """It is made at the first removal, so it knows of a fork that was made since the plan."""
        return SessionRemover(self._home, self._environ)

    def plan(self) -> Cleaning:
        going = frozenset(self._sessions_that_can_go())
        staying = [folder for folder in self._folders if folder.name not in going]
        staying_ids = {folder.name for folder in staying if (folder / LOG_NAME).exists()}
        places = self._places_of(staying)
        projects = {path_key(root) for place in places for root in (place, *place.parents)}
        # These name every tree in which an engine is up, even one that has no log yet.
        projects |= {mark.name.partition(".")[0] for mark in disk.entries_in(self._home.live)}

        offers = self._cleaning.offers
        offers += self._landed_worktrees(staying)
        offers += self._sessions(going)
        offers += self._checkpoints(staying_ids, projects)
        offers += find_leftovers(self._home, self._cutoff, staying_ids, projects)
        return self._cleaning

    def _sessions_that_can_go(self) -> Iterator[str]:
        for folder in disk.entries_in(self._home.sessions):
            if not disk.is_real_folder(folder) or not self._is_old(folder):
                continue
            if reason := reason_to_keep(self._home, folder.name, self._environ):
                self._cleaning.kept.append(f"Session {folder.name} {reason}")
            else:
                yield folder.name

    def _is_old(self, folder: Path) -> bool:
        with suppress(OSError):
            return (folder / LOG_NAME).lstat().st_mtime < self._cutoff
        was_deleted = spend_record_path(self._home, folder.name).exists()
        return was_deleted or disk.last_change(folder) < self._cutoff

    def _places_of(self, folders: list[Path]) -> set[Path]:
        places = {folder_of(folder / LOG_NAME) for folder in folders}
        for folder in folders:
            if record := read_worktree_record(folder):
                places |= {record.path, record.origin}
        return {place for place in places if place}

    def _sessions(self, going: frozenset[str]) -> Iterator[Offer]:
        measurer = SessionRemover(self._home, self._environ)
        folders = [self._home.sessions / session for session in going]
        # A fork goes before its source, which then has no files to keep for it.
        for folder in sorted(folders, key=_made_at, reverse=True):
            needed = measurer.files_needed(folder.name, going)
            size = disk.size_of(folder, needed)
            if (folder / LOG_NAME).exists():
                remove = partial(self._delete_if_still_old, folder)
                yield Offer("sessions", _describe_session(folder), size, remove)
            elif size or not needed:
                yield Offer("remains", folder.name, size, partial(self._remove_remains, folder))

    def _delete_if_still_old(self, folder: Path) -> None:
        if not self._is_old(folder):
            raise UserError(f"Session {folder.name} has just been used.")
        self._remover.delete(folder.name)

    def _remove_remains(self, folder: Path) -> None:
        if (folder / LOG_NAME).exists() or reason_to_keep(self._home, folder.name, self._environ):
            raise UserError(f"Session {folder.name} has just been used.")
        disk.remove(folder, self._remover.files_needed(folder.name))

    def _landed_worktrees(self, staying: list[Path]) -> Iterator[Offer]:
        records = {folder.name: read_worktree_record(folder) for folder in self._folders}
        # A session that was simply started in a worktree's folder could not make it again.
        visitors = self._places_of([folder for folder in staying if not records[folder.name]])
        seen = set()
        for session, record in records.items():
            if not record or record.path in seen or not is_ours_to_remove(record, self._environ):
                continue
            seen.add(record.path)
            if self._is_in_use(record, session):
                continue
            if any(place.is_relative_to(record.path) for place in visitors):
                continue
            if reason := reason_in_worktree(record, session, self._environ):
                sentence = f"Session {session} {reason}"
                if sentence not in self._cleaning.kept:
                    self._cleaning.kept.append(sentence)
                continue
            name = f"{record.branch}  {record.path}{self._ignored_files_in(record)}"
            remove = partial(self._remove_worktree, record, session)
            yield Offer("worktrees", name, disk.size_of(record.path.parent), remove)

    def _ignored_files_in(self, record: WorktreeRecord) -> str:
        """They never land, so this is the last chance to copy them."""
        names = one_line(", ".join(ignored_work(record, self._environ)), _LONGEST_FILE_LIST)
        return f", with these ignored files: {names}" if names else ""

    def _is_in_use(self, record: WorktreeRecord, session: str) -> bool:
        if any(reason_in_use(self._home, sharer) for sharer in {session, *record.sessions}):
            return True
        return bool(live_sessions(self._home, record.path))

    def _remove_worktree(self, record: WorktreeRecord, session: str) -> None:
        if self._is_in_use(record, session):
            raise UserError(f"{record.path} is in use again.")
        latest = read_worktree_record(self._home.sessions / session)
        remove_session_worktree(latest or record, self._environ)

    def _checkpoints(self, sessions: set[str], projects: set[str]) -> Iterator[Offer]:
        if self._home.checkpoints.is_symlink():
            return
        for folder in store_folders(self._home.checkpoints):
            try:
                is_needed = folder.name in projects or _serves_any(folder, sessions)
                unused_seconds = KEPT_SECONDS if is_needed else min(self._older_than, KEPT_SECONDS)
                make_expiry = partial(StoreExpiry, folder, self._environ, unused_seconds)
                expiry = make_expiry()
                is_whole = expiry.is_unused()
                size = disk.size_of(folder) if is_whole else expiry.expired_bytes()
            except (OSError, GitError) as error:
                self._cleaning.kept.append(f"The checkpoints in {folder} cannot be read: {error}")
                continue
            if size or is_whole:
                part = "all of an unused store" if is_whole else "those that have expired"
                name = f"checkpoints/{folder.name}: {part}"
                yield Offer("checkpoints", name, size, partial(_expire, expiry, folder))


def _expire(expiry: StoreExpiry, folder: Path) -> None:
    try:
        expiry.run()
    except StoreBusyError:
        raise UserError(f"The checkpoints in {folder} are busy. Try again later.") from None
    except GitError as error:
        raise UserError(f"The checkpoints in {folder} cannot be rewritten: {error}") from None


def _serves_any(store: Path, sessions: set[str]) -> bool:
    """Covers a session that was resumed away from its own folder, and a write that was cut off."""
    if disk.entries_in(store / "pending"):
        return True
    texts = (file.read_text("utf-8", "replace") for file in store.glob("activity-*.jsonl"))
    return any(sessions.intersection(re.findall(r'"session":"([^"]+)"', text)) for text in texts)


def _made_at(folder: Path) -> tuple[str, float]:
    """An id gives only the second, within which a fork's log is the later one."""
    second = folder.name.rpartition("-")[0]
    return second, disk.last_change(folder / LOG_NAME)


def _describe_session(folder: Path) -> str:
    return f"{folder.name}  {one_line(_title_of(folder), _LONGEST_TITLE)}".rstrip()


def _title_of(folder: Path) -> str:
    """Reads it directly, because a listing may write the session's card."""
    with suppress(OSError):
        return (folder / TITLE_NAME).read_text("utf-8", "replace")
    with suppress(OSError), (folder / LOG_NAME).open("rb") as log:
        for entry in map(parse_entry, islice(log, _LINES_BEFORE_TITLE)):
            if entry and entry.type == "user_message":
                return entry.text
    return str(folder_of(folder / LOG_NAME) or "")
