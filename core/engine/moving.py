"""Resumes a session in a folder other than its own.

If its own folder has gone, or was seen to move here, the session moves with it: `--continue` finds
it here from now on, and its checkpoints come along. Otherwise it only works here for this launch.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pilothouse.core.base.atomic import make_private
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import FolderMoved
from pilothouse.core.protocol.folders import folder_fields
from pilothouse.core.session import store
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.repository import find_root


def follow_folder(journal: Journal, log: Path, launch: Launch) -> None:
    cwd = launch.cwd.resolve()
    old = Path(journal.state.cwd or cwd)
    if str(old) in (str(cwd), folder_fields(cwd)["cwd"]):
        store.note_move(log, cwd)  # Its folder may have left, and this one taken its place.
        return
    known_place = store.folder_of(log)
    if known_place and known_place != cwd and os.path.isdir(known_place):  # noqa: PTH112
        journal.notify(f"This session began in {old}, and goes on in {cwd}.", "warning")
        return

    text = f"This session's folder was {old}, and is now {cwd}."
    try:
        _bring_checkpoints(old, cwd, launch)
    except OSError as error:
        text += f" Its earlier changes cannot be undone here: {error.strerror}."
    journal.record(FolderMoved(**folder_fields(cwd)))
    store.note_move(log, cwd)
    journal.notify(text)
    journal.queue_note(note("folder_moved", old=old, new=cwd))


def _bring_checkpoints(old: Path, new: Path, launch: Launch) -> None:
    """A store is named after its root. The old one stays, for the folder's other sessions."""
    stores = Home.find(launch.environ).checkpoints
    target = CheckpointStore(find_root(new), stores, launch.environ)
    # The old root is not there to be found, but it was the old folder or one above it.
    candidates = (CheckpointStore(root, stores, launch.environ) for root in (old, *old.parents))
    source = next((store for store in candidates if store.objects.is_dir()), None)
    if source is None or source.folder == target.folder:
        return
    for file in source.objects.glob("*/*"):
        copy = target.objects / file.relative_to(source.objects)
        if file.is_file() and not copy.exists():
            make_private(copy.parent)
            with suppress(FileNotFoundError):  # Upkeep has just removed it.
                _link_or_copy(file, copy)


def _link_or_copy(file: Path, copy: Path) -> None:
    try:
        copy.hardlink_to(file)
    except OSError:
        unfinished = copy.with_name(f"tmp_{copy.name}")
        shutil.copy(file, unfinished)
        unfinished.replace(copy)
