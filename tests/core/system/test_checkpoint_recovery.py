"""Checkpoints come back by themselves after a failure."""

import os
import shutil
import time
from types import SimpleNamespace

import pytest

from support.checkpointing import watching
from support.script import bash, calls, says

MODULE = "pilothouse.core.system.checkpoints"


def overwrite(files, data):
    files = list(files)
    assert files
    for file in files:
        file.unlink()
        file.write_bytes(data)


DAMAGE = {
    "no store": shutil.rmtree,
    "no objects": lambda store: shutil.rmtree(store / "objects"),
    "no info": lambda store: shutil.rmtree(store / "info"),
    "no index": lambda store: [index.unlink() for index in store.glob("index*")],
    "empty index": lambda store: overwrite(store.glob("index*"), b""),
    "bad index": lambda store: overwrite(store.glob("index*"), b"nonsense" * 20),
    "bad config": lambda store: overwrite([store / "config"], b"[\0"),
    "bad head": lambda store: overwrite([store / "HEAD"], b""),
    "bad latest": lambda store: overwrite(store.glob("latest*"), b"\xff\0"),
    "empty objects": lambda store: overwrite(store.glob("objects/??/*"), b""),
    "git's locks": lambda store: [(store / f"index{s}.lock").touch() for s in ("", "-ignored")],
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_store_is_mended_at_the_next_checkpoint(bench, damage):
    bench.put(".gitignore", ".env\n")
    bench.put("src/a", "code")
    bench.put(".env", "secret")
    async with watching(bench) as watcher:
        trees = await watcher.take()
        DAMAGE[damage](watcher.store.folder)
        assert await watcher.take() == trees
        (bench.root / "src/a").unlink()
        (bench.root / ".env").unlink()
        assert await watcher.changes() == {"src/a": ("code", None), ".env": ("secret", None)}
        assert not watcher.said


@pytest.mark.parametrize("is_packed", [False, True])
async def test_damage_that_only_a_comparison_meets_is_mended_too(bench, monkeypatch, is_packed):
    if is_packed:
        monkeypatch.setattr("pilothouse.core.system.checkpoint_index._PACK_THRESHOLD", 1)
    bench.put("a", "first")
    bench.put("b", "second")
    async with watching(bench) as watcher:
        first, _ = await watcher.take()
        objects = watcher.store.objects
        blobs = [file for file in objects.glob("??/*") if not first.endswith(file.name)]
        (bench.root / "a").unlink()
        second, _ = await watcher.take()
        overwrite(objects.glob("pack/*.pack") if is_packed else blobs, b"nonsense" * 9)
        assert await watcher.checkpoints.changes(first, second) == []
        await watcher.take()
        (bench.root / "b").unlink()
        assert await watcher.changes() == {"b": ("second", None)}


async def test_a_tree_that_shrinks_gives_one_warning_and_one_notice(bench, monkeypatch):
    monkeypatch.setattr(f"{MODULE}.MAX_FILES", 2)
    for name in "abc":
        bench.put(name)
    async with watching(bench) as watcher:
        assert [await watcher.take(), await watcher.take()] == [(None, None)] * 2
        assert "over 2 files" in watcher.checkpoints.off_reason
        (bench.root / "c").unlink()
        assert await watcher.names() == ({"a", "b"}, set())
        await watcher.take()
        assert not watcher.checkpoints.off_reason
    warning, notice = watcher.said
    assert warning.startswith("Checkpoints are off: the folder has over 2 files")
    assert notice.startswith("Checkpoints are back on")


async def test_only_a_slow_failure_is_followed_by_a_pause(bench, monkeypatch):
    monkeypatch.setattr(f"{MODULE}.MAX_FILES", 0)
    monkeypatch.setattr(f"{MODULE}._SLOW_ATTEMPT_SECONDS", 0)
    monkeypatch.setattr(f"{MODULE}._PAUSE_PER_SECOND_LOST", 1e9)
    file = bench.put("a")
    async with watching(bench) as watcher:
        await watcher.take()
        file.unlink()
        assert await watcher.checkpoints.take() is None

        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600, time=time.time)
        monkeypatch.setattr(f"{MODULE}.time", later)
        assert await watcher.checkpoints.take()


async def test_a_full_disk_loses_no_earlier_checkpoint(bench, tmp_path):
    """Git's writes fail as on a full disk, while a mark exists."""
    full = tmp_path / "full"
    git = bench.put(
        tmp_path / "bin/git",
        f'#!/bin/sh\nif [ -e {full} ] && [ "$1" = update-index ]; then\n'
        "echo 'fatal: unable to write loose object file: No space left on device' >&2; exit 128\n"
        f'fi\nexec {shutil.which("git")} "$@"\n',
    )
    git.chmod(0o755)
    bench.environ["PATH"] = f"{git.parent}{os.pathsep}{bench.environ['PATH']}"
    bench.put(".gitignore", ".env\n")
    bench.put(".env", "old")
    async with watching(bench) as watcher:
        before = await watcher.take()
        full.touch()
        bench.put(".env", "new")
        assert await watcher.take() == (before[0], None)
        assert "is full" in watcher.checkpoints.problem
        assert await watcher.not_covered(".") == {".env"}
        full.unlink()
        watcher.trees = before
        assert await watcher.changes() == {".env": ("old", "new")}
        assert not watcher.checkpoints.problem
        assert len(watcher.said) == 2


async def test_checkpoints_that_are_switched_off_stay_off_in_silence(bench):
    async with watching(bench) as watcher:
        watcher.checkpoints.switch_off("there is no session")
        assert await watcher.take() == (None, None)
        assert not watcher.said
        assert not watcher.store.folder.exists()


async def test_a_client_that_attaches_later_is_told_that_checkpoints_are_off(bench):
    bench.put(bench.home / "checkpoints")
    async with bench.open(calls(bash("touch a")), says("Done."), approval="auto") as session:
        await session.turn()
        ready, *_ = session.engine.present()
    assert "Not a directory" in ready.checkpoint_problem
    assert session.notices.count("Checkpoints are off") == 1
