"""What is kept of each landing so that it can be undone: `landings/ID.json`, beside the log.

A file here counts only while the worktree's record lists its id.
"""

from contextlib import suppress
from pathlib import Path
from typing import Final

from pydantic import ValidationError

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.protocol.safety import FileStep
from pilothouse.core.session.worktree_record import WorktreeRecord

VERSION: Final = 1
_FOLDER_NAME: Final = "landings"


class StoredLanding(Frozen):
    """One landing that was applied."""

    version: int = VERSION
    id: str
    at: float
    steps: tuple[FileStep, ...]
    """Their states are in the origin's store of checkpoints."""
    base_before: str
    base_after: str
    head_before: str
    """The record's `landed_head` before it."""


def save_landing(session_folder: Path, landing: StoredLanding) -> None:
    """Raises `OSError`."""
    folder = session_folder / _FOLDER_NAME
    make_private(folder)
    replace_file(folder / f"{landing.id}.json", landing.model_dump_json().encode(), new_mode=0o600)


def last_landing(session_folder: Path, record: WorktreeRecord) -> StoredLanding | None:
    """Returns None if there is none, or if it is damaged or of a later version."""
    if not record.landings:
        return None
    # A fork that shares the worktree may have made it.
    for session in (session_folder.name, *record.sessions):
        file = session_folder.parent / session / _FOLDER_NAME / f"{record.landings[-1]}.json"
        with suppress(OSError, ValidationError):
            landing = StoredLanding.model_validate_json(file.read_bytes())
            return landing if landing.version == VERSION else None
    return None
