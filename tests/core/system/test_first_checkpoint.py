"""A large first checkpoint is taken in parts, needs nothing of the user's git, and is explained."""

import asyncio
import os
import shutil

import pytest

from pilothouse.core.system import checkpoint_index, checkpoints
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.git import GitError
from support.bench import eventually
from support.checkpointing import watching


@pytest.fixture
def added(monkeypatch):
    """Makes a few files count as many. It gets the paths of each call that adds some."""
    monkeypatch.setattr(checkpoint_index, "_PACK_THRESHOLD", 2)
    monkeypatch.setattr(checkpoint_index, "_MOST_FILES_IN_A_PACK", 2)
    seen = []
    run = CheckpointStore.git

    async def git(store, *arguments, **options):
        if "--add" in arguments:
            seen.append(options["stdin"].decode().split("\0")[:-1])
        return await run(store, *arguments, **options)

    monkeypatch.setattr(CheckpointStore, "git", git)
    return seen


def files_below(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


async def test_it_holds_the_bytes_on_disk_whatever_the_index_says_and_outlives_gc(bench, added):
    texts = {name: f"{name} one\n" for name in ("plain", "racy", "assumed", "skipped", "filtered")}
    texts["empty"] = ""  # Git keeps it out of a pack.
    texts["crlf"] = "a\r\nb\r\n"
    texts[".gitattributes"] = "crlf text\nfiltered filter=upper\n"
    for name, text in texts.items():
        bench.put(name, text)
    bench.git("init")
    bench.git("config", "filter.upper.clean", "tr a-z A-Z")
    bench.commit_all()
    bench.git("update-index", "--assume-unchanged", "assumed")
    bench.git("update-index", "--skip-worktree", "skipped")
    for name in ("racy", "assumed", "skipped"):
        before = (bench.root / name).stat()
        texts[name] = f"{name} two\n"
        os.utime(bench.put(name, texts[name]), ns=(before.st_atime_ns, before.st_mtime_ns))
    git_data = files_below(bench.root / ".git")

    async with watching(bench) as watcher:
        await watcher.take()
        assert files_below(bench.root / ".git") == git_data
        shutil.rmtree(bench.root / ".git")  # More than any amend and `git gc` could drop.
        for name in texts:
            (bench.root / name).unlink()
        assert await watcher.changes() == {name: (text, None) for name, text in texts.items()}


async def test_many_files_are_packed_a_few_at_a_time(bench, added):
    for name in "abcde":
        bench.put(name, name * 9)
    async with watching(bench) as watcher:
        assert await watcher.names() == (set("abcde"), set())
    assert added == [["a", "b"], ["c", "d"], ["e"]]


async def test_a_folder_is_resolved_once_for_all_its_files(bench, monkeypatch):
    for name in "abc":
        bench.put(f"src/{name}")
    resolved = []
    realpath = os.path.realpath

    def record(path, **options):
        resolved.append(str(path))
        return realpath(path, **options)

    monkeypatch.setattr(os.path, "realpath", record)
    async with watching(bench) as watcher:
        await watcher.take()
    assert resolved.count(f"{bench.root}/src") == 1


async def test_a_failure_between_two_packs_leaves_the_store_as_it_was(bench, added, monkeypatch):
    run = CheckpointStore.git

    async def fail_on_the_last(store, *arguments, **options):
        if options.get("stdin") == b"d\0":
            raise GitError("No space left on device")
        return await run(store, *arguments, **options)

    bench.put("a")
    async with watching(bench) as watcher:
        await watcher.take()
        for name in "bcd":
            bench.put(name, name * 9)
        monkeypatch.setattr(CheckpointStore, "git", fail_on_the_last)
        assert await watcher.checkpoints.take() is None
        assert await watcher.store.git("ls-files") == b"a\n"
        assert not list(watcher.store.folder.rglob("*.pack"))


async def test_what_the_store_has_is_not_packed_again(bench, added):
    bench.home = bench.home / 'a:"b\\'
    bench.put("a", "the same")
    async with watching(bench) as watcher:
        await watcher.take()
        bench.put("b", "the same")
        bench.put("c", "the same")
        assert await watcher.changes() == dict.fromkeys("bc", (None, "the same"))
        assert not list(watcher.store.folder.rglob("*.pack"))


async def test_a_wait_is_explained_once(bench, monkeypatch):
    monkeypatch.setattr(checkpoints, "SILENT_SECONDS", 0)
    async with watching(bench) as watcher:
        async with watcher.store.lock():
            taking = asyncio.gather(watcher.checkpoints.take(), watcher.checkpoints.take())
            await eventually(lambda: watcher.said)
        assert all(await taking)
    (notice,) = watcher.said
    assert "first checkpoint" in notice
