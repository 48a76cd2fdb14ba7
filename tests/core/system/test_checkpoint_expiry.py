"""Old checkpoints give their room back, and those in date stay whole."""

import asyncio
import json
import os
import random
import time

import pytest

from pilothouse.core.system import checkpoint_expiry
from pilothouse.core.system.checkpoint_expiry import StoreBusyError, StoreExpiry, expire_due_stores
from pilothouse.core.system.checkpoint_store import KEPT_DAYS, CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.git import GitError
from support.bench import eventually
from support.checkpointing import watching
from support.script import bash

LARGE = 200_000


@pytest.fixture(params=["packed", "loose"])
def packed_or_not(request, monkeypatch):
    if request.param == "packed":
        monkeypatch.setattr("pilothouse.core.system.checkpoint_index._PACK_THRESHOLD", 3)


def noise(seed):
    return random.Random(seed).randbytes(LARGE)


def grow_old(folder, days=KEPT_DAYS + 1):
    then = time.time() - days * 86_400
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then))


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


async def require_whole(store, tree):
    await store.git("archive", tree)  # It reads every file.


async def outgrow(bench, watcher):
    """Leaves an old checkpoint with a large file that the later ones lack, and returns it."""
    bench.put("gone", noise(1))
    bench.put("deep/stays", noise(2))
    bench.put("edited", "first")
    old, _ = await watcher.take()
    (bench.root / "gone").unlink()
    await watcher.take()
    grow_old(watcher.store.folder)
    watcher.store.used_stamp.touch()
    return old


async def test_only_the_bytes_that_no_checkpoint_in_date_needs_are_freed(bench, packed_or_not):
    async with watching(bench) as watcher:
        store = watcher.store
        old = await outgrow(bench, watcher)
        in_date, _ = await watcher.take()
        (bench.root / "deep/stays").unlink()
        bench.put("edited", "second")
        latest, _ = await watcher.take()
        for pack in store.objects.glob("pack/*"):
            pack.touch()  # As git does, when it meets one of the pack's files again.
        before = bytes_in(store.folder)
        expected = StoreExpiry(store.folder, bench.environ).expired_bytes()
        StoreExpiry(store.folder, bench.environ).run()

        assert LARGE < before - bytes_in(store.folder) == pytest.approx(expected, abs=200)
        await require_whole(store, in_date)
        await require_whole(store, latest)
        await store.git("fsck", "--full")
        with pytest.raises(GitError):
            await require_whole(store, old)


@pytest.mark.parametrize("writer", ["session", "worktree"])
async def test_an_old_file_that_comes_back_after_the_marking_is_kept(
    bench, packed_or_not, writer, tmp_path, monkeypatch
):
    async with watching(bench) as watcher:
        await outgrow(bench, watcher)
        store = watcher.store
        if writer == "worktree":
            root = tmp_path / "copy"
            root.mkdir()
            store = CheckpointStore(root, tmp_path / "own/stores", bench.environ, store.objects)
        checkpoints = Checkpoints(store, warn=pytest.fail)
        monkeypatch.setattr("pilothouse.core.system.checkpoints.start_expiry_if_due", print)
        loop = asyncio.get_running_loop()
        trees = []

        class Overtaken(StoreExpiry):
            def _paused(self):
                if not trees:
                    (store.root / "back").write_bytes(noise(1))
                    trees.append(
                        asyncio.run_coroutine_threadsafe(checkpoints.take(), loop).result()
                    )
                return super()._paused()

        await asyncio.to_thread(Overtaken(watcher.store.folder, bench.environ).run)
        await checkpoints.close()
        await require_whole(store, trees[0])


async def test_nothing_goes_while_a_checkpoint_is_being_taken(bench, monkeypatch):
    monkeypatch.setattr(checkpoint_expiry, "_PATIENCE_SECONDS", 0.02)
    async with watching(bench) as watcher:
        old = await outgrow(bench, watcher)
        async with watcher.store.lock():
            with pytest.raises(StoreBusyError):
                StoreExpiry(watcher.store.folder, bench.environ).run()
        await require_whole(watcher.store, old)


async def test_the_tree_that_a_sub_agents_worktree_began_from_outlives_its_days(bench):
    async with watching(bench) as watcher:
        old = await outgrow(bench, watcher)
        record = {"base": old, "objects": str(watcher.store.objects)}
        bench.put(bench.home / "worktrees/session/worker/facts.json", json.dumps(record))
        grow_old(watcher.store.folder)
        expire_due_stores(bench.home / "checkpoints", bench.environ)
        await require_whole(watcher.store, old)


def test_only_a_store_that_has_not_been_used_for_long_goes_whole(bench):
    stores = bench.home / "checkpoints"
    recent, old, link = (digit * 16 for digit in "123")
    for name, days in ((recent, KEPT_DAYS - 1), (old, KEPT_DAYS + 1), ("foreign", 400)):
        grow_old(bench.put(stores / name / "used").parent, days)
    grow_old(bench.put("elsewhere/used").parent)
    (stores / link).symlink_to(bench.root / "elsewhere")
    expire_due_stores(stores, bench.environ)
    assert sorted(path.name for path in stores.iterdir()) == [recent, link, "foreign"]
    assert (stores / link / "used").exists()


async def test_the_first_checkpoint_of_a_day_starts_an_expiry_that_outlives_its_engine(bench):
    async with watching(bench) as watcher:
        await outgrow(bench, watcher)
    async with watching(bench) as watcher:
        await watcher.take()
    await eventually((watcher.store.folder / "tidied").exists)
    assert bytes_in(watcher.store.folder) < 1.5 * LARGE


async def test_undoing_a_turn_whose_checkpoint_has_expired_says_so(bench):
    for name in ("a", "b", "c"):
        bench.put(name, name)
    await bench.use(bash("echo changed > a"), approval="auto")
    (store,) = (bench.home / "checkpoints").iterdir()
    grow_old(store)
    (store / "used").touch()
    expire_due_stores(store.parent, bench.environ)
    assert "That checkpoint has expired" in bench.command("undo").stderr
    assert (bench.root / "a").read_text() == "changed\n"


async def test_two_checkpoints_are_compared_only_once_until_one_expires(bench, monkeypatch):
    async with watching(bench) as watcher:
        store = watcher.store
        old = await outgrow(bench, watcher)
        latest, _ = await watcher.take()
        (change,) = await store.changes(old, latest, counts_lines=False)
        with monkeypatch.context() as without_git:
            without_git.delattr(CheckpointStore, "git")
            assert await store.changes(old, latest, counts_lines=False) == [change]
        StoreExpiry(store.folder, bench.environ).run()
        with pytest.raises(GitError):
            await store.changes(old, latest, counts_lines=False)
