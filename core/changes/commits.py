"""Compares the working tree with a commit, and keeps both sides in the checkpoint store.

It runs outside the sandbox whenever a list is shown, so it runs no filter that the repository
itself configures, and fetches nothing. Without its filter, a file's old version is not what a
checkout would write, so that version counts as not kept: it is neither shown nor put back.
"""

import asyncio
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from pilothouse.core.base.atomic import make_private
from pilothouse.core.changes.versions import Difference, Differences
from pilothouse.core.checks.git_change import files_changed_since
from pilothouse.core.system.checkpoint_store import (
    EXECUTABLE_MODE,
    LINK_MODE,
    REGULAR_MODE,
    UNKEPT,
    CheckpointStore,
)
from pilothouse.core.system.git import (
    join_with_nuls,
    run_git,
    split_at_nuls,
    without_hook_variables,
)
from pilothouse.core.system.git_status import own_filter_settings
from pilothouse.core.workspace.views import Swap


def git_environment(environ: Mapping[str, str]) -> dict[str, str]:
    return without_hook_variables(environ) | {"GIT_NO_LAZY_FETCH": "1"}


async def differences_from(
    commit: str | None, store: CheckpointStore, env: Mapping[str, str], first: int | None
) -> Differences:
    """With `first`, only so many paths are compared. Raises `GitError` and `OSError`."""
    root = store.root
    make_private(store.folder)
    own_folders = (store.folder.parent.resolve(), store.folder.parent.parent.resolve() / "sessions")

    def is_our_own(path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in own_folders)

    scratch = tempfile.TemporaryDirectory(prefix="compared-", dir=store.folder)
    try:
        files, unknown, pending, _ = await files_changed_since(
            commit, root, env, Path(scratch.name), is_our_own, runs_own_filters=False, first=first
        )
    finally:
        await asyncio.to_thread(scratch.cleanup)
    unfiltered = await _with_own_filter([file.path for file in files if file.old], root, env)

    def stored(file: Swap | None) -> str:
        if file is None:
            return ""
        if first:  # Writing it would take much of the time of a first look.
            return store.hold_copy(_mode_of(file), file.data)
        return store.store_copy(_mode_of(file), file.data)

    def keep() -> list[Difference]:
        store.store_held()
        return [
            Difference(
                file.path,
                UNKEPT if file.path in unfiltered else stored(file.old),
                stored(file.new),
            )
            for file in files
        ]

    store.used_stamp.touch()
    return Differences(await asyncio.to_thread(keep), pending, unknown)


async def _with_own_filter(paths: Collection[str], root: Path, env: Mapping[str, str]) -> set[str]:
    settings = await own_filter_settings(root, env) if paths else []
    names = {key.removeprefix("filter.").rpartition(".")[0] for key in settings}
    if not names:
        return set()
    query = ("-c", "core.fsmonitor=false", "check-attr", "-z", "--stdin", "filter")
    fields = split_at_nuls(await run_git(*query, cwd=root, env=env, stdin=join_with_nuls(paths)))
    return {path for path, name in zip(fields[::3], fields[2::3], strict=True) if name in names}


def _mode_of(file: Swap) -> str:
    if file.is_link:
        return LINK_MODE
    return EXECUTABLE_MODE if file.executable else REGULAR_MODE
