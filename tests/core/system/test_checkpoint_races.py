"""A file that is saved while a checkpoint is being taken is right in the next one."""

import os
import time

import pytest

from pilothouse.core.system.checkpoint_store import CheckpointStore
from support.checkpointing import watching


@pytest.mark.parametrize(
    ("name", "step"), [("app.py", "--add"), ("app.py", "status"), (".env", "--add")]
)
async def test_a_save_of_the_same_size_just_after_git_read_the_file_is_seen(
    bench, monkeypatch, name, step
):
    """The times are set by hand: both saves fall in one second, and git ends in the next."""
    second = int(time.time()) + 3600
    next_saves = []
    run = CheckpointStore.git

    def save(text):
        os.utime(bench.put(name, text), (second, second))

    async def git(store, *arguments, **options):
        # A test cannot set a ctime, so git is told to pass over it.
        output = await run(store, "-c", "core.trustctime=false", *arguments, **options)
        if step in arguments and next_saves:
            save(next_saves.pop())
        if {"status", "update-index", "write-tree"}.intersection(arguments):
            index = options.get("index") or store.folder / "index"
            if index.exists():
                os.utime(index, (second + 1, second + 1))
        return output

    bench.put(".gitignore", ".env\n")
    bench.put(name, "one")
    async with watching(bench) as watcher:
        await watcher.take()
        save("other")
        if step == "status":  # Git then reads it only to see if it is as the index says.
            await watcher.take()
        monkeypatch.setattr(CheckpointStore, "git", git)
        next_saves.append("three")
        await watcher.take()
    async with watching(bench) as next_session:
        next_session.trees = watcher.trees
        assert await next_session.changes() == {name: ("other", "three")}
