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
from pilothouse.core.housekeeping import disk
from pilothouse.core.housekeeping.offers import Kind, Offer
from pilothouse.core.settings.home import Home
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
    offers = []

    def offer_if_old(kind: Kind, path: Path, lock: Path | None = None) -> bool:
        with _holding(lock) as is_free:
            if not is_free or disk.last_change(path) >= cutoff:
                return False
        name = str(path.relative_to(home.data))
        offers.append(Offer(kind, name, disk.size_of(path), partial(_remove, path, cutoff, lock)))
        return True

    for file in disk.entries_in(home.graphs):
        if file.name.partition("-")[0] not in projects:
            offer_if_old("indexes", file)

    texts_that_stay = disk.entries_in(home.schedules)
    for folder in disk.entries_in(home.drafts):
        if _draft_is_needed(folder, sessions) or not offer_if_old("drafts", folder, folder / "lock"):
            texts_that_stay.append(folder / _DRAFT_FILE)

    images_named = tuple(name for file in texts_that_stay for name in _images_named(file))
    for file in disk.entries_in(home.pasted_images):
        if not file.name.startswith(images_named):
            offer_if_old("images", file)

    for folder in disk.entries_in(home.messages):
        offer_if_old("messages", folder)
    for folder in disk.entries_in(home.views):
        if folder.name.startswith("tmp-"):
            offer_if_old("views", folder, lock=folder)
    return offers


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


def _remove(path: Path, cutoff: float, lock: Path | None) -> None:
    with _holding(lock) as is_free:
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
