"""A first checkpoint that starts from the repository's index is the one that reading would give."""

import os
import shutil
import struct
import time
from subprocess import CalledProcessError

import pytest

from pilothouse.core.system import checkpoint_seed, checkpoints
from pilothouse.core.system.checkpoint_expiry import StoreExpiry
from pilothouse.core.system.checkpoint_store import KEPT_DAYS, CheckpointStore
from pilothouse.core.system.git import GitError, GitTimeoutError
from pilothouse.core.system.git_index import read_index
from support.checkpointing import watching
from support.script import bash, calls, says

LONG_AGO = (1_000_000_000, 1_000_000_000)


@pytest.fixture(autouse=True)
def read(monkeypatch):
    """Makes a few files count as many. It gets the paths that are read from the disk."""
    monkeypatch.setattr(checkpoint_seed, "_FEWEST_ENTRIES", 1)
    paths = set()
    run = CheckpointStore.git

    async def git(store, *arguments, **options):
        if "--add" in arguments:
            paths.update(options["stdin"].decode().split("\0")[:-1])
        return await run(store, *arguments, **options)

    monkeypatch.setattr(CheckpointStore, "git", git)
    return paths


def commit_old_files(bench, texts):
    """Git trusts the index only for a file that is older than it."""
    for name, text in texts.items():
        os.utime(bench.put(name, text), LONG_AGO)
    bench.commit_all()


def stamps_below(folder):
    statuses = {path: path.lstat() for path in folder.rglob("*")}
    return {path: (status.st_mtime_ns, status.st_ctime_ns) for path, status in statuses.items()}


async def first_trees(bench, root=None):
    """Returns those of a new store, after checking that it holds all of the project's."""
    shutil.rmtree(bench.home / "checkpoints", ignore_errors=True)
    async with watching(bench, root) as watcher:
        trees = await watcher.take()
        await watcher.store.git("archive", trees[0])
        return trees


async def trees_by_reading(bench, monkeypatch, root=None):
    monkeypatch.setattr(checkpoint_seed, "_FEWEST_ENTRIES", 1_000_000)
    return await first_trees(bench, root)


async def test_only_files_that_the_index_cannot_vouch_for_are_read(bench, read, monkeypatch):
    monkeypatch.setattr(checkpoints, "MAX_FILE_BYTES", 200)
    bench.git("init")
    bench.git("config", "filter.upper.clean", "tr a-z A-Z")
    bench.git("config", "core.autocrlf", "input")
    bench.put(".git/info/attributes", "*filtered filter=upper\nwide working-tree-encoding=IBM037\n")
    sure = ["src/deep/plain", "docs/plain", "tracked.log"]
    unsure = ["src/filtered", "filtered.log.filtered", "wide", "assumed", "skipped", "dirty"]
    texts = {name: f"{name} one\n" for name in [*sure, *unsure, "deleted", ".pilothouse/own"]}
    commit_old_files(bench, texts | {"crlf": "a\r\n", "large": "x" * 201, "conflict": "one\n"})
    bench.put("nested/file")
    bench.commit_all("nested")
    bench.git("add", "nested")
    bench.git("commit", "-m", "x")
    for text in ("two\n", "three\n"):
        bench.put("conflict", text)
        bench.git("commit", "-m", "x", "conflict")
    with pytest.raises(CalledProcessError):
        bench.git("revert", "--no-commit", "HEAD~")
    assert "conflict" in bench.git("ls-files", "--unmerged")
    bench.git("update-index", "--assume-unchanged", "assumed")
    bench.git("update-index", "--skip-worktree", "skipped")
    for name in ("assumed", "skipped", "dirty", "intended", "untracked.log"):
        bench.put(name, f"{name} two\n")
    bench.git("add", "--intent-to-add", "intended")
    bench.put(".gitignore", "*.log*\n")
    (bench.root / "deleted").unlink()
    git_data = stamps_below(bench.root / ".git")

    trees = await first_trees(bench)
    assert stamps_below(bench.root / ".git") == git_data
    assert read.isdisjoint(sure)
    assert read.issuperset(unsure)
    assert trees == await trees_by_reading(bench, monkeypatch)


async def test_a_change_in_the_second_of_the_index_is_not_missed(bench):
    commit_old_files(bench, {"racy": "one", "other": "x"})
    os.utime(bench.put("racy", "two"), LONG_AGO)
    os.utime(bench.root / ".git/index", LONG_AGO)
    async with watching(bench) as watcher:
        tree, _ = await watcher.take()
        assert await watcher.store.git("cat-file", "blob", f"{tree}:racy") == b"two"


async def test_a_change_in_the_second_of_a_slow_add_is_not_missed(bench):
    """Git itself misses it, once the index is written in a later second."""
    commit_old_files(bench, {"saved twice": "one", "other": "x"})
    path = bench.root / "saved twice"
    os.utime(bench.put(path.name, "two"), LONG_AGO)
    seconds, nanoseconds = divmod(path.stat().st_ctime_ns, 10**9)
    index = bytearray((bench.root / ".git/index").read_bytes())
    entry_start = index.index(path.name.encode()) - 62
    struct.pack_into(">II", index, entry_start, seconds, nanoseconds ^ 1)
    struct.pack_into(">I", index, entry_start + 20, path.stat().st_ino % 2**32)
    (bench.root / ".git/index").write_bytes(index)
    async with watching(bench) as watcher:
        tree, _ = await watcher.take()
        assert await watcher.store.git("cat-file", "blob", f"{tree}:saved twice") == b"two"


async def test_the_trees_that_the_index_remembers_are_not_trusted(bench):
    commit_old_files(bench, {"one/a": "1", "two/b": "2"})
    one, two = map(bytes.fromhex, bench.git("rev-parse", "HEAD:one", "HEAD:two").split())
    index = bench.root / ".git/index"
    assert one in index.read_bytes()
    index.write_bytes(index.read_bytes().replace(one, two))
    async with watching(bench) as watcher:
        assert await watcher.names() == ({"one/a", "two/b"}, set())


@pytest.mark.parametrize(
    ("commands", "is_seeded"),
    [
        (["clone --shared . {other}"], True),
        (["clone --depth=1 file://{root} {other}"], True),
        (["worktree add {other}"], True),
        (["clone . {other}", "-C {other} update-index --index-version=4"], True),
        (["clone . {other}", "-C {other} switch --orphan new", "-C {other} checkout main ."], True),
        (["clone --filter=blob:none --sparse file://{root} {other}"], True),
        (["clone . {other}", "-C {other} sparse-checkout set --sparse-index src"], False),
        (["clone . {other}", "-C {other} update-index --split-index"], False),
        (["init --object-format=sha256 {other}", "-C {other} add ."], False),
    ],
)
async def test_each_kind_of_repository_gives_the_same_trees(
    bench, read, monkeypatch, tmp_path, commands, is_seeded
):
    commit_old_files(bench, {"top": "1", "src/a": "2", "docs/b": "3"})
    bench.git("config", "uploadpack.allowFilter", "true")
    other = tmp_path / "other"
    for command in commands:
        bench.git(*(word.format(root=bench.root, other=other) for word in command.split()))
        (other / "top").touch()
    bench.git("add", "top", folder=other)
    git_data = stamps_below(bench.root / ".git") | stamps_below(other / ".git")

    trees = await first_trees(bench, other)
    assert stamps_below(bench.root / ".git") | stamps_below(other / ".git") == git_data
    assert ("top" not in read) == is_seeded
    assert trees == await trees_by_reading(bench, monkeypatch, other)


@pytest.mark.parametrize("loss", ["rewritten history", "no repository"])
async def test_undo_needs_nothing_of_the_repository(bench, read, loss):
    texts = {"src/deep/a.bin": bytes(range(256)), "src/b": b"b\r\n"}
    commit_old_files(bench, texts)
    bench.git("gc")
    await bench.run(calls(bash("rm -r src")), says("Done."), approval="auto")
    assert not read
    if loss == "no repository":
        shutil.rmtree(bench.root / ".git")
    else:
        bench.git("commit", "--all", "--amend", "--allow-empty", "-m", "x")
        bench.git("reflog", "expire", "--expire=now", "--all")
        bench.git("gc", "--prune=now")
        assert "blob" not in bench.git("cat-file", "--batch-all-objects", "--batch-check")
    assert bench.command("undo").returncode == 0
    assert {name: (bench.root / name).read_bytes() for name in texts} == texts


async def test_the_store_gets_no_history(bench):
    commit_old_files(bench, {"src/key": "a secret"})
    secret = bench.git("rev-parse", "HEAD:src/key").strip()
    commit_old_files(bench, {"src/key": "taken out"})
    bench.git("gc")
    async with watching(bench) as watcher:
        await watcher.take()
        with pytest.raises(GitError):
            await watcher.store.git("cat-file", "-e", secret)


async def test_a_checkpoint_may_equal_one_of_the_first_ones_folders(bench):
    commit_old_files(bench, {"src/a": "text"})
    async with watching(bench) as watcher:
        await watcher.take()
        (bench.root / "src/a").rename(bench.root / "a")
        assert await watcher.changes() == {"src/a": ("text", None), "a": (None, "text")}
        assert not watcher.said


async def test_copied_files_expire_though_git_renews_their_pack(bench):
    names = ["one/first", "two/second", "stays/deep/file"]
    commit_old_files(bench, {name: name for name in names})
    async with watching(bench) as watcher:
        store = watcher.store
        await watcher.take()
        for name in names[:2]:
            (bench.root / name).unlink()
            latest, _ = await watcher.take()
            then = time.time() - (KEPT_DAYS + 1) * 86_400
            for file in store.objects.glob("??/*"):
                os.utime(file, (then, then))
            StoreExpiry(store.folder, bench.environ).run()
            await store.git("archive", latest)
            with pytest.raises(GitError):
                await store.git("cat-file", "-e", bench.git("rev-parse", f"HEAD:{name}").strip())


async def test_a_seed_that_is_too_slow_to_check_is_given_up(bench, read, monkeypatch):
    commit_old_files(bench, {"a": "text"})
    run = CheckpointStore.git

    async def time_out_on_the_seed(store, *arguments, **options):
        if "status" in arguments and not read and (store.folder / "index").exists():
            raise GitTimeoutError
        return await run(store, *arguments, **options)

    monkeypatch.setattr(CheckpointStore, "git", time_out_on_the_seed)
    async with watching(bench) as watcher:
        assert await watcher.names() == ({"a"}, set())


@pytest.mark.parametrize("version", "234")
def test_an_index_is_read_as_git_lists_it_and_no_part_of_one_is(bench, version):
    names = ["a" * length for length in range(1, 10)] + ["b/" + "c" * 200, "d/é \n"]
    commit_old_files(bench, {name: name for name in names})
    if version != "2":
        bench.git("update-index", "--skip-worktree", "aa")
    bench.git("update-index", f"--index-version={version}")
    data = (bench.root / ".git/index").read_bytes()
    entries = read_index(data).entries
    listed = [f"{entry.mode:o} {entry.blob} 0\t{entry.path.decode()}\0" for entry in entries]
    assert "".join(listed) == bench.git("ls-files", "--stage", "-z")
    assert [entry.size for entry in entries] == [len(name.encode()) for name in names]
    assert [entry.path for entry in entries if entry.is_special] == (
        [] if version == "2" else [b"aa"]
    )
    for length in range(0, len(data) // 2, 7):
        with pytest.raises(ValueError):
            read_index(data[:length])
    with pytest.raises(ValueError, match="would refuse"):
        read_index(data.replace(b"b/ccc", b"../cc"))
