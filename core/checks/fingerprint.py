"""A hash that changes whenever a file that is known to matter to the checks does."""

import asyncio
import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.proof.judges import named_paths
from pilothouse.core.session.state import State
from pilothouse.core.workspace.workspace import Workspace

_LARGEST_HASHED_FILE: Final = 1 << 20
"""A larger file enters the fingerprint by its size and its time of change."""
_FINGERPRINT_BYTES: Final = 12


async def take_fingerprint(workspace: Workspace, state: State) -> str:
    tree = await workspace.checkpoints.take() or ""
    return await asyncio.to_thread(_hash_files, tree, _paths_beyond_checkpoint(workspace, state))


def _paths_beyond_checkpoint(workspace: Workspace, state: State) -> set[Path]:
    """Returns the files that matter though a checkpoint may leave them out.

    They are the very large ones, those that a plan's check names, and those that were edited.
    """
    files = workspace.files
    paths = {files.root / path for path in workspace.checkpoints.too_large}
    for command in {progress.check.run for progress in state.plan_state.checks.values()}:
        if command:
            paths.update(files.root / path for path in named_paths(command, workspace.folder))
    paths.update(files.resolve(path) for path in state.changed_files)
    return paths


def _hash_files(tree: str, paths: Iterable[Path]) -> str:
    """Hashes a checkpoint's id with these files. One that cannot be read counts as absent."""
    digest = hashlib.blake2b(tree.encode(), digest_size=_FINGERPRINT_BYTES)
    for path in sorted(paths):
        with suppress(OSError, ValueError):
            if path.is_file() and ".." not in path.parts:
                digest.update(os.fsencode(path) + _contents_or_stamp(path))
    return digest.hexdigest()


def _contents_or_stamp(path: Path) -> bytes:
    status = path.stat()
    if status.st_size > _LARGEST_HASHED_FILE:
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    return path.read_bytes()
