"""Finds what is old in the data folder, and is no session's own: indexes, drafts and the like."""

import fcntl
import json
import os
import re
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.housekeeping.offers import Kind, Offer
from pilothouse.core.settings.home import Home
from pilothouse.core.system import disk
from pilothouse.core.system.pasted_images import IMAGE_MARKER

_DRAFT_FILE: Final = "typed.json"
_DRAFT_VERSION: Final = 1
"""The latest that `tui/prompt/draft_folder.py` writes. A later one is left alone."""


def find_leftovers(
    home: Home, cutoff: float, sessions: Set[str], projects: Set[str]
) -> list[Offer]:
    """Offers what was last changed before `cutoff`.

    `sessions` are the ids of those that stay, and `projects` the hashes of their folders.
    """
    drafts = disk.entries_in(home.drafts)
    old_drafts = [
        folder
        for folder in drafts
        if _is_unused("drafts", folder, cutoff) and not _draft_is_needed(folder, sessions)
    ]
    texts = [folder / _DRAFT_FILE for folder in drafts if folder not in old_drafts]
    texts += disk.entries_in(home.schedules)
    images = tuple(name for file in texts for name in _images_named(file))
    indexes = disk.entries_in(home.graphs)
    pasted = disk.entries_in(home.pasted_images)
    candidates: dict[Kind, list[Path]] = {
        "indexes": [file for file in indexes if file.name.partition("-")[0] not in projects],
        "drafts": old_drafts,
        "images": [file for file in pasted if not file.name.startswith(images)],
        "messages": disk.entries_in(home.messages),
        "views": [folder for folder in disk.entries_in(home.views) if folder.match("tmp-*")],
    }
    return [
        Offer(kind, path.name, disk.size_of(path), partial(_remove, kind, path, cutoff))
        for kind, paths in candidates.items()
        for path in paths
        if _is_unused(kind, path, cutoff)
    ]


def _is_unused(kind: Kind, path: Path, cutoff: float) -> bool:
    with _holding(_lock_of(kind, path)) as is_free:
        return is_free and disk.last_change(path) < cutoff


def _lock_of(kind: Kind, path: Path) -> Path | None:
    """Returns what a running Pilothouse keeps locked while it uses `path`."""
    return {"drafts": path / "lock", "views": path}.get(kind)


def _draft_is_needed(folder: Path, sessions: Set[str]) -> bool:
    with suppress(OSError, ValueError, TypeError, KeyError):
        typed = json.loads((folder / _DRAFT_FILE).read_bytes())
        return bool(typed["version"] > _DRAFT_VERSION or typed["session"] in sessions)
    return False


def _images_named(file: Path) -> list[str]:
    try:
        return re.findall(IMAGE_MARKER, file.read_text("utf-8", "replace"))
    except OSError:
        return []


def _remove(kind: Kind, path: Path, cutoff: float) -> None:
    with _holding(_lock_of(kind, path)) as is_free:
        if not is_free or disk.last_change(path) >= cutoff:
            raise UserError(f"{path} is in use again.")
        disk.remove(path)


@contextmanager
def _holding(lock: Path | None) -> Iterator[bool]:
    """Says whether no running Pilothouse has the lock, and keeps it so."""
    if lock is None or not lock.exists():
        yield True
        return
    descriptor = None
    is_free = False
    with suppress(OSError):
        descriptor = os.open(lock, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        is_free = True
    try:
        yield is_free
    finally:
        if descriptor is not None:
            os.close(descriptor)
