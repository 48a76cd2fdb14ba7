"""Changes files in one tree and moves the session's base, both or neither.

The order of things:
1. The new base is committed in the origin's repository. It descends from the old one, so the one
   ref keeps them all. Nothing measures from it yet.
2. The sessions in the tree are told of the writes, so that none takes them for its own.
3. The files are written in a transaction.
4. The worktree's record is replaced, with the new base and the transaction's id. From this one
   rename on, the change counts. After a kill before it, `undo/standby.py` takes the files back at
   once. After a power cut, the next session or landing does.
"""

import asyncio
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.text import clean
from pilothouse.core.engine.landing.merge import Conflict
from pilothouse.core.engine.landing.site import Site
from pilothouse.core.session.store import LOG_NAME, note_activity
from pilothouse.core.session.worktree_record import (
    WorktreeRecord,
    read_worktree_record,
    save_worktree_record,
)
from pilothouse.core.system.checkpoint_store import (
    EXECUTABLE_MODE,
    LINK_MODE,
    REGULAR_MODE,
    CheckpointStore,
)
from pilothouse.core.system.git import join_with_nuls, run_git
from pilothouse.core.undo.activity import Activity
from pilothouse.core.undo.file_states import make_step
from pilothouse.core.undo.standby import standing_by
from pilothouse.core.undo.transaction import Intent, Transaction
from pilothouse.core.workspace.swaps import Swap, Swaps, ViewDifferences, write_differences
from pilothouse.core.worktrees.git import OUR_IDENTITY

_GIT_SETTINGS: Final = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.fileMode=true",
    "core.safecrlf=false",
    "commit.gpgSign=false",
)

Revise = Callable[[WorktreeRecord, Intent], WorktreeRecord]
"""Returns the record as it is to be once the files are written. It may raise `OSError`."""


async def commit_base(site: Site, files: Swaps, like: str | None = None) -> str:
    """Returns a new base: the commit `like`, or the present base, with `files` in it."""
    folder = Path(tempfile.mkdtemp(dir=site.scratch))
    tree = folder / "tree"
    env = {**site.env, **OUR_IDENTITY, "GIT_INDEX_FILE": str(folder / "index")}
    settings = [word for setting in _GIT_SETTINGS for word in ("-c", setting)]

    async def git(*arguments: str, stdin: bytes = b"") -> str:
        output = await run_git(*settings, *arguments, cwd=site.record.origin, env=env, stdin=stdin)
        return output.decode().strip()

    written = {PurePosixPath(path): file for path, file in files.items() if file}
    folders = frozenset({PurePosixPath(), *(up for path in written for up in path.parents)})
    await asyncio.to_thread(write_differences, ViewDifferences(written, frozenset(), folders), tree)
    await git("read-tree", like or site.record.base)
    removed = join_with_nuls(path for path, file in files.items() if not file)
    await git("update-index", "--force-remove", "-z", "--stdin", stdin=removed)
    # From a working tree, so that git converts line endings as it would in a commit.
    add = ("update-index", "--add", "--replace", "-z", "--stdin")
    await git(f"--work-tree={tree}", *add, stdin=join_with_nuls(map(str, written)))
    message = f"The base of session {site.session}"
    commit = await git(
        "commit-tree", await git("write-tree"), "-p", site.record.base, "-m", message
    )
    await git("update-ref", site.record.base_ref, commit)
    return commit


def obstacles(root: Path, changes: Swaps) -> list[Conflict]:
    """Returns the changes that something outside the merge, such as an ignored folder, blocks."""
    deleted = {path for path, file in changes.items() if file is None}
    conflicts = []
    for path in sorted(changes.keys() - deleted):
        for folder in Path(path).parents[:-1]:
            place = root / folder
            is_no_folder = place.is_symlink() or (place.exists() and not place.is_dir())
            if is_no_folder and str(folder) not in deleted:
                reason = f"{clean(str(folder))} is in the way in {root}, and is no folder"
                conflicts.append(Conflict(path=clean(path), reason=reason))
        if not (root / path).is_symlink() and not _empties(root, path, deleted):
            reason = f"a folder is in the way in {root}"
            conflicts.append(Conflict(path=clean(path), reason=reason))
    return conflicts


async def apply(site: Site, root: Path, before: Swaps, changes: Swaps, revise: Revise) -> None:
    """Raises `TransactionFailed`, also if a file is no longer as it is in `before`.

    It is too late to cancel it, and the caller must go on to say what was done.
    """
    writing = asyncio.ensure_future(asyncio.to_thread(_apply, site, root, before, changes, revise))
    with suppress(asyncio.CancelledError):
        await uncancellable(writing)
    writing.result()


def _apply(site: Site, root: Path, before: Swaps, changes: Swaps, revise: Revise) -> None:
    store = site.store_of(root)
    steps = []
    contents = {}
    for path, file in sorted(changes.items()):
        step = make_step(path, _store(store, before.get(path)), _store(store, file))
        steps.append(step)
        contents[step.after] = file.data if file else b""
    private = [clean(path) for path in changes if _is_private(site.record, path)]

    Activity(store.folder, site.session).tell_of_writes(steps)
    transaction = Transaction.of(store, site.session, "landing", steps)
    with standing_by(store, site.folder.parent, transaction.intent.id, site.lock):
        transaction.apply(contents, private)
        _save_record(site, transaction, revise)
        transaction.close()
    note_activity(site.folder / LOG_NAME)  # So that a board looks again.


def _save_record(site: Site, transaction: Transaction, revise: Revise) -> None:
    id = transaction.intent.id
    try:
        record = revise(read_worktree_record(site.folder) or site.record, transaction.intent)
        save_worktree_record(site.folder, replace(record, transactions=(*record.transactions, id)))
    except OSError as error:
        # If only a fork's copy of the record failed, the change counts.
        saved = read_worktree_record(site.folder)
        if saved is None or id not in saved.transactions:
            raise transaction.failure(f"Cannot write in {site.folder}", error) from None


def _store(store: CheckpointStore, file: Swap | None) -> str:
    if file is None:
        return ""
    if file.is_link:
        return store.store_bytes(LINK_MODE, file.data)
    return store.store_bytes(EXECUTABLE_MODE if file.executable else REGULAR_MODE, file.data)


def _empties(root: Path, path: str, deleted: set[str]) -> bool:
    """Whether there is no folder at `path`, or one that goes with the files that are deleted."""
    place = root / path
    if place.is_symlink() or not place.is_dir():
        return True
    children = [f"{path}/{child.name}" for child in place.iterdir()]
    return bool(children) and all(
        child in deleted or ((root / child).is_dir() and _empties(root, child, deleted))
        for child in children
    )


def _is_private(record: WorktreeRecord, path: str) -> bool:
    """A file that only its owner may read stays so in the other tree."""
    for root in (record.path, record.origin):
        if (root / path).is_file():
            return not (root / path).stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
    return False
