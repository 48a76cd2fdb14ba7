"""Reads, writes and merges files by their states in the checkpoint store.

A state is `MODE BLOB`, or empty for no file, or `UNKEPT` for a path that must be left alone.
"""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import replace_file, replace_with_link
from pilothouse.core.base.quoted_paths import quote_if_unclean, unquoted_path
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.safety import FileStep
from pilothouse.core.system.checkpoint_store import (
    EXECUTABLE_MODE,
    LINK_MODE,
    UNKEPT,
    CheckpointStore,
)
from pilothouse.core.system.git import GitError
from pilothouse.core.system.letter_case import as_spelled_on_disk

_READ_BITS: Final = 0o444
_EXECUTE_BITS: Final = 0o111


def make_step(path: str, before: str, after: str) -> FileStep:
    """Returns a step that can be logged, whatever bytes its path has."""
    return FileStep(
        path=clean(path), quoted_path=quote_if_unclean(path), before=before, after=after
    )


def exact_path(step: FileStep) -> str:
    return unquoted_path(step.path, step.quoted_path)


def reversed_step(step: FileStep) -> FileStep:
    return step.model_copy(update={"before": step.after, "after": step.before})


def mode_of(state: str) -> str:
    return state.partition(" ")[0]


def same_contents(state: str, other: str) -> bool:
    return state.partition(" ")[2] == other.partition(" ")[2] and UNKEPT not in (state, other)


def current_state(store: CheckpointStore, name: str) -> str:
    """Returns the state of a file as it is now. It writes nothing, so it works on a full disk."""
    path = store.root / name
    # Through a folder that has become a link, a write would land somewhere else.
    if os.path.realpath(path.parent) != str(path.parent):
        return UNKEPT
    try:
        # On a case-insensitive disk, `button.tsx` also opens what is now `Button.tsx`.
        if as_spelled_on_disk(path) != path:
            return ""
        return store.state_of(path)
    except OSError:
        return UNKEPT


def store_current_state(store: CheckpointStore, name: str) -> str:
    """Stores a file as it is now, and returns its state. Raises `OSError` if the store is full."""
    state = current_state(store, name)
    return state if state in ("", UNKEPT) else store.store_file(store.root / name)


def write_state(
    path: Path, state: str, data: bytes, *, new_mode: int = 0o666, keep_old_as: Path | None = None
) -> None:
    """Makes `path` the file or the link that `state` and `data` describe, or deletes it.

    Where it can, it leaves the old file at `keep_old_as`, so that a rename can bring it back.
    """
    is_link = mode_of(state) == LINK_MODE
    if keep_old_as and (not state or is_link or path.is_symlink()):
        with suppress(OSError):
            os.link(path, keep_old_as, follow_symlinks=False)
    if not state:
        path.unlink(missing_ok=True)
    elif is_link:
        replace_with_link(path, os.fsdecode(data))
    else:
        if path.is_symlink():  # The write would follow it.
            path.unlink()
        replace_file(path, data, new_mode=new_mode, keep_old_as=keep_old_as)
        _set_executable(path, executable=mode_of(state) == EXECUTABLE_MODE)


def remove_empty_parents(path: Path, root: Path) -> None:
    with suppress(OSError):  # The first folder that is not empty ends it.
        for folder in path.parents:
            if folder == Path.cwd() or root not in folder.parents:
                break
            with suppress(FileNotFoundError):
                folder.rmdir()


async def merge_states(store: CheckpointStore, *, base: str, ours: str, theirs: str) -> str | None:
    """Applies the change from `base` to `theirs` to `ours`. Returns None if the two conflict.

    Raises `GitError` if a state has been cleaned away, and `OSError` if the store is full.
    """
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    sides = {"ours": ours, "base": base, "theirs": theirs}
    if any(state in ("", UNKEPT) or mode_of(state) == LINK_MODE for state in sides.values()):
        return None
    contents = await store.contents(sides.values())
    with tempfile.TemporaryDirectory(dir=store.folder) as folder:
        for name, state in sides.items():
            Path(folder, name).write_bytes(contents[state])
        paths = [str(Path(folder, name)) for name in sides]
        try:
            data = await store.git("merge-file", "-p", *paths)
        except GitError:
            return None
    we_changed_the_mode = mode_of(ours) != mode_of(base)
    return store.store_bytes(mode_of(ours if we_changed_the_mode else theirs), data)


def _set_executable(path: Path, *, executable: bool) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    is_executable = bool(mode & stat.S_IXUSR)
    if executable and not is_executable:
        # Whoever may read it may run it.
        path.chmod(mode | (mode & _READ_BITS) >> 2)
    elif is_executable and not executable:
        path.chmod(mode & ~_EXECUTE_BITS)
