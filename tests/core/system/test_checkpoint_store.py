"""The parts of the store that only a large workspace reaches."""

import os

import pytest

from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.git import GitError


def store_for(root, stores):
    root.mkdir(exist_ok=True)
    return CheckpointStore(root, stores, {"PATH": os.environ["PATH"]})


async def test_files_of_a_first_checkpoint_that_went_into_a_pack_can_be_read_back(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("pilothouse.core.system.checkpoint_index._PACK_THRESHOLD", 2)
    store = store_for(tmp_path / "shop", tmp_path / "home/checkpoints")
    originals = {"a": b"one\n", "b": b"\0two\n\n", "c": b"three, with no line end"}
    for name, data in originals.items():
        (store.root / name).write_bytes(data)
    checkpoints = Checkpoints(store, warn=pytest.fail)
    first = await checkpoints.take()
    for name in originals:
        (store.root / name).unlink()
    changes = await store.changes(first, await checkpoints.take())
    await checkpoints.close()

    assert list(store.objects.glob("pack/*.pack"))
    contents = await store.contents(change.before for change in changes)
    assert {change.path: contents[change.before] for change in changes} == originals
    with pytest.raises(GitError, match="missing"):
        await store.contents([f"100644 {'1' * 40}"])
