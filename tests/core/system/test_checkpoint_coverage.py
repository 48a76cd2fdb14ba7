"""Which files a checkpoint holds, in which tree, and what is said of the rest."""

import os
import shutil

import pytest

from pilothouse.core.system.checkpoint_store import CheckpointStore
from support.bench import eventually
from support.checkpointing import watching

CAPS = "pilothouse.core.system.ignored_files"


def put_all(bench, names):
    for name in names:
        bench.put(name)


async def test_ignored_files_are_kept_unless_a_tool_can_make_them_again(bench):
    rules = ".env*\n*.db*\nnotes/\n.secrets/\nenv/\npy/\ndist\n/out/*\n!.gitkeep\n*.o\n"
    bench.put(".gitignore", rules)
    own = {".gitignore", "out/.gitkeep", "packages/build/index.js"}
    kept = {".env", "dev.db", "dev.db-wal", "notes/deep/é\n.md", ".secrets/key", "env/prod"}
    kept |= {"packages/build/.env.local", "notes/repo/a"}
    made = {"dist/a.js", "out/a.js", "out/b/c.js", "py/pyvenv.cfg", "py/lib/a.py", "main.o"}
    made |= {"node_modules/a/.env", "notes/.cache/a", "notes/node_modules/a", ".DS_Store"}
    put_all(bench, own - {".gitignore"} | kept | made | {".pilothouse/a", "notes/repo/.git/HEAD"})
    os.mkfifo(bench.root / "notes/pipe")
    (bench.root / "notes/link").symlink_to(bench.root / "dist")
    async with watching(bench) as watcher:
        assert await watcher.names() == (own, kept | {"notes/link"})
        assert await watcher.not_covered(".") == {".pilothouse/a", "notes/repo/.git/HEAD"}
        assert await watcher.not_covered("node_modules/a/.env", "out/b", "missing") == set()


async def test_each_change_to_an_ignored_file_shows_however_soon_it_follows(bench):
    bench.put(".gitignore", ".env\nnotes/\n")
    bench.put(".env", "0")
    bench.put("notes/a", "mine")
    async with watching(bench) as watcher:
        project_tree, _ = await watcher.take()
        for number in range(3):
            bench.put(".env", f"{number + 1}")
            assert await watcher.changes() == {".env": (f"{number}", f"{number + 1}")}
        shutil.rmtree(bench.root / "notes")
        assert await watcher.changes() == {"notes/a": ("mine", None)}
        assert watcher.trees[0] == project_tree


async def test_a_checkpoint_of_an_unchanged_tree_starts_one_process(bench, monkeypatch):
    bench.put(".gitignore", ".env\n")
    changed_at = bench.put(".env").stat().st_ctime
    commands = []
    run_git = CheckpointStore.git

    def counting(store, *arguments, **options):
        commands.append(arguments[0])
        return run_git(store, *arguments, **options)

    await eventually(lambda: bench.put("clock").stat().st_ctime > changed_at + 0.05)
    async with watching(bench) as watcher:
        trees = await watcher.take()
        monkeypatch.setattr(CheckpointStore, "git", counting)
        assert await watcher.take() == trees
    assert commands == ["status"]


@pytest.mark.parametrize(
    ("cap", "value"),
    [("MAX_IGNORED_FILES", 8), ("MAX_IGNORED_BYTES", 90), ("MAX_NAMES_SEARCHED", 16)],
)
async def test_a_crowded_folder_pushes_out_only_its_own_files(bench, monkeypatch, cap, value):
    monkeypatch.setattr(f"{CAPS}.{cap}", value)
    bench.put(".gitignore", ".env\ndata/\nnotes/\n")
    for name in (".env", "notes/deep/down/idea", *(f"data/{number}" for number in range(40))):
        bench.put(name, "ten bytes.")
    async with watching(bench) as watcher:
        _, ignored = await watcher.names()
        assert {".env", "notes/deep/down/idea"} < ignored
        assert len(ignored) < 16
        examples = await watcher.not_covered("data", "notes", ".env")
        assert examples
        assert examples.isdisjoint(ignored)
        assert not watcher.said


async def test_a_file_that_a_cap_lets_in_or_pushes_out_seems_neither_made_nor_deleted(
    bench, monkeypatch
):
    monkeypatch.setattr(f"{CAPS}.MAX_IGNORED_FILES", 2)
    bench.put(".gitignore", "data/\n")
    bench.put("data/edited", "long text")
    bench.put("data/idle", "long text")
    async with watching(bench) as watcher:
        await watcher.take()
        bench.put("data/edited", "longer text")
        put_all(bench, ["data/a", "data/b"])
        assert await watcher.changes() == {
            "data/edited": ("long text", "longer text"),
            "data/a": (None, "x\n"),
            "data/b": (None, "x\n"),
        }
        assert await watcher.changes() == {}
        (bench.root / "data/a").unlink()
        assert await watcher.changes() == {"data/a": ("x\n", None)}
        assert (await watcher.names())[1] == {"data/b", "data/idle"}


async def test_what_undo_cannot_restore_is_named(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("pilothouse.core.system.checkpoints.MAX_FILE_BYTES", 500)
    bench.put(".gitignore", "*.db\n")
    put_all(bench, ["src/a.py", "small.db", "lib/a.py"])
    bench.put("src/video", "x" * 501)
    bench.put("large.db", "x" * 501)
    bench.commit_all("lib")
    outside = tmp_path / "elsewhere/deep/file"
    outside.parent.mkdir(parents=True)
    outside.touch()
    (bench.root / "link").symlink_to(tmp_path / "elsewhere")
    async with watching(bench) as watcher:
        assert await watcher.not_covered("src", "small.db", "large.db") == {"src/video", "large.db"}
        assert await watcher.not_covered("link", "lib/a.py", os.devnull) == set()
        assert await watcher.not_covered("link/deep") == {str(outside)}
        assert await watcher.not_covered("src/../../elsewhere") == {str(outside)}
        in_nested = await watcher.not_covered("lib")
        assert in_nested
        assert all(name.startswith("lib/.git/") for name in in_nested)
        bench.put("src/just-made")
        assert await watcher.not_covered("src/just-made") == set()
        watcher.checkpoints.switch_off("of this test")
        assert await watcher.not_covered("src/a.py", "small.db") == {"src/a.py", "small.db"}


@pytest.mark.parametrize("source", ["default", "xdg", "global", "included", "repository", "info"])
async def test_the_user_s_ignore_rules_are_followed_as_they_change(bench, tmp_path, source):
    bench.git("init", "-q")
    home = tmp_path / "user"
    bench.environ["HOME"] = str(home)
    if source == "xdg":
        bench.environ["XDG_CONFIG_HOME"] = str(home / "xdg")
    setting = "[core]\nexcludesFile = ~/rules\n"
    rule = "\ufeff*.mine"
    files = {
        "default": {home / ".config/git/ignore": rule},
        "xdg": {home / "xdg/git/ignore": rule},
        "global": {home / ".gitconfig": setting, home / "rules": rule},
        "included": {home / "more": setting, home / "rules": rule},
        "repository": {bench.root / ".git/config": setting, home / "rules": rule},
        "info": {bench.root / ".git/info/exclude": rule},
    }[source]
    bench.put(home / ".gitconfig", "[include]\npath = more\n")
    bench.put("a.mine")
    async with watching(bench) as watcher:
        assert await watcher.names() == ({"a.mine"}, set())
        for path, text in files.items():
            bench.put(path, text)
        assert await watcher.changes() == {}
        assert await watcher.names() == (set(), {"a.mine"})
        for path in files:
            path.write_text("")
        assert await watcher.changes() == {}
        assert await watcher.names() == ({"a.mine"}, set())
        (bench.root / "a.mine").unlink()
        assert await watcher.changes() == {"a.mine": ("x\n", None)}


async def test_nothing_that_the_user_s_settings_name_is_run(bench, tmp_path):
    bench.git("init", "-q")
    ran = tmp_path / "ran"
    for key in ("core.fsmonitor", "filter.mine.clean", "core.pager", "pager.config"):
        bench.git("config", key, f"touch {ran}")
    os.mkfifo(tmp_path / "pipe")
    bench.git("config", "core.excludesFile", str(tmp_path / "pipe"))
    bench.put(".gitattributes", "* filter=mine\n")
    async with watching(bench) as watcher:
        assert await watcher.names() == ({".gitattributes"}, set())
    assert not ran.exists()


async def test_a_command_that_changes_the_rules_shows_only_what_it_really_did(bench):
    bench.put("tracked")
    bench.commit_all()
    put_all(bench, ["idle", "edited", "deleted", "build/a", "own/a"])
    async with watching(bench) as watcher:
        await watcher.take()
        bench.put(".gitignore", "tracked\nidle\nedited\ndeleted\nbuild\n")
        bench.put("edited", "new")
        (bench.root / "deleted").unlink()
        changes = await watcher.changes()
        del changes[".gitignore"]
        assert changes == {"edited": ("x\n", "new"), "deleted": ("x\n", None)}
        assert await watcher.changes() == {}
        assert await watcher.names() == ({".gitignore", "tracked", "own/a"}, {"idle", "edited"})

        bench.put("own/.gitignore", "*")
        assert "own/a" not in await watcher.changes()
        assert "own/a" in (await watcher.names())[1]

        (bench.root / ".gitignore").unlink()
        bench.put("edited", "newer")
        changes = await watcher.changes()
        del changes[".gitignore"]
        assert changes == {"edited": ("new", "newer")}


async def test_another_session_s_checkpoints_in_between_hide_nothing_and_add_nothing(bench):
    bench.put(".gitignore", ".env\n")
    put_all(bench, [".env", "notes"])
    async with watching(bench) as ours, watching(bench) as theirs:
        await ours.take()
        bench.put(".gitignore", ".env\nnotes\n")
        await theirs.take()
        bench.put("a")
        (bench.root / ".env").unlink()
        await theirs.take()
        changes = await ours.changes()
        assert changes.keys() == {".gitignore", "a", ".env"}


async def test_pilothouse_s_home_is_left_out_even_within_an_ignored_folder(bench):
    bench.home = bench.root / "local/pilothouse"
    bench.put(".gitignore", "local/\n")
    bench.put("local/notes")
    async with watching(bench) as watcher:
        assert await watcher.names() == ({".gitignore"}, {"local/notes"})
