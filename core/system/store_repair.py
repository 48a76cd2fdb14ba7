"""Clears damage out of a checkpoint store, so that new checkpoints are sound again.

The store is written without `fsync`, so a power cut can leave objects empty. Git never rewrites an
object whose file exists, so such a file would spoil every later checkpoint of the same contents.
Sound objects are left alone, and with them all the earlier checkpoints that they make up.
"""

import asyncio
import zlib
from contextlib import suppress
from pathlib import Path

from pilothouse.core.system.checkpoint_store import CheckpointStore, is_damage
from pilothouse.core.system.git import GitError


async def remove_damaged_objects(store: CheckpointStore) -> None:
    """Reads every object, so it is slow in a large store."""
    await asyncio.to_thread(_remove_damaged_loose_objects, store.objects)
    for pack_index in list(store.objects.glob("pack/pack-*.idx")):
        try:
            await store.git("verify-pack", str(pack_index))
        except GitError as error:
            if is_damage(error):
                pack_index.unlink(missing_ok=True)
                pack_index.with_suffix(".pack").unlink(missing_ok=True)


def _remove_damaged_loose_objects(objects: Path) -> None:
    # Git's temporary files start with `tmp_`, and ours with a dot.
    for file in objects.glob("[0-9a-f][0-9a-f]/[0-9a-f]*"):
        with suppress(OSError):
            try:
                zlib.decompress(file.read_bytes())
            except zlib.error:
                file.unlink()
