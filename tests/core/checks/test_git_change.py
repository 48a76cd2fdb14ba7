"""The change between a commit and the working tree."""

import os
import shutil

from pilothouse.core.checks.git_change import change_since
from pilothouse.core.workspace.views import Swap


async def change(bench, commit="HEAD", folder=""):
    bench.home.mkdir(exist_ok=True)
    root = (bench.root / folder).resolve()
    return await change_since(commit, root, bench.environ, bench.home, lambda _: False)


async def versions(bench, commit="HEAD", folder=""):
    found = await change(bench, commit, folder)
    assert not found.unknown
    return {
        file.path: (file.old and file.old.data, file.new and file.new.data) for file in found.files
    }


def git_state(bench):
    files = (path for path in (bench.root / ".git").rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


async def test_every_kind_of_change_counts_and_the_repository_is_not_written_to(bench):
    for name in ("committed", "staged", "unstaged", "deleted", "touched", "unlisted", "undone"):
        bench.put(name, "old")
    bench.put(".gitignore", "ignored")
    bench.commit_all()
    bench.put("committed", "new")
    bench.put("undone", "new")
    bench.commit_all()
    bench.put("staged", "new")
    bench.git("add", "staged")
    bench.git("rm", "--cached", "unlisted")
    bench.git("update-index", "--split-index")
    for name in ("unstaged", "a b/é\n", "ignored", "__pycache__/a.pyc", ".pilothouse/plans/a.md"):
        bench.put(name, "new")
    bench.put("undone", "old")
    (bench.root / "deleted").unlink()
    os.utime(bench.root / "touched", (1, 1))
    bench.put(".git/hooks/post-index-change", "#!/bin/sh\ntouch .git/hooked\n").chmod(0o755)

    before = git_state(bench)
    assert await versions(bench, "HEAD^") == {
        "committed": (b"old", b"new"),
        "staged": (b"old", b"new"),
        "unstaged": (b"old", b"new"),
        "deleted": (b"old", None),
        "a b/é\n": (None, b"new"),
    }
    after = git_state(bench)
    # Git renews the time of a shared index whenever it reads one.
    assert {path: data for path, (data, _) in after.items()} == {
        path: data for path, (data, _) in before.items()
    }
    assert after[bench.root / ".git/index"] == before[bench.root / ".git/index"]


async def test_modes_links_and_folders_that_were_replaced_are_kept_apart(bench):
    bench.put("script", "run").chmod(0o755)
    bench.put("folder/file", "old")
    bench.put("other/file", "other")
    bench.commit_all()
    (bench.root / "script").chmod(0o644)
    shutil.rmtree(bench.root / "folder")
    (bench.root / "folder").symlink_to("other")
    assert {file.path: (file.old, file.new) for file in (await change(bench)).files} == {
        "script": (Swap(b"run", executable=True), Swap(b"run")),
        "folder": (None, Swap(b"other", is_link=True)),
        "folder/file": (Swap(b"old"), None),
    }


async def test_old_files_have_the_line_endings_of_a_checkout(bench):
    bench.git("init")
    bench.git("config", "core.autocrlf", "true")
    bench.put("edited", "a\r\n")
    bench.put("never_checked_out", "a\n")
    bench.commit_all()
    bench.put("edited", "b\r\n")
    os.utime(bench.root / "never_checked_out", (1, 1))
    assert await versions(bench) == {"edited": (b"a\r\n", b"b\r\n")}


async def test_old_files_go_through_the_filters_that_they_had(bench):
    bench.git("init")
    bench.git("config", "filter.case.clean", "tr a-z A-Z")
    bench.git("config", "filter.case.smudge", "tr A-Z a-z")
    bench.put(".gitattributes", "data filter=case\n")
    bench.put("data", "old")
    bench.commit_all()
    bench.put("data", "newer")
    assert await versions(bench) == {"data": (b"old", b"newer")}
    bench.put(".gitattributes", "")
    assert (await versions(bench))["data"] == (b"old", b"newer")


async def test_a_submodule_is_compared_with_the_commit_that_was_recorded(bench):
    bench.put("lib/committed", "old")
    bench.put("lib/edited", "old")
    bench.commit_all("lib")
    bench.commit_all()
    bench.put("lib/edited", "newer")
    assert await versions(bench) == {"lib/edited": (b"old", b"newer")}
    bench.put("lib/committed", "newer")
    bench.commit_all("lib")
    assert (await versions(bench)).keys() == {"lib/committed", "lib/edited"}

    shutil.rmtree(bench.root / "lib/.git")
    bench.commit_all("lib")
    assert "submodule lib has not been fetched" in (await change(bench)).unknown


async def test_a_linked_worktree_has_its_own_change(bench):
    bench.put("file", "old")
    bench.commit_all()
    bench.git("worktree", "add", "../linked")
    bench.put("file", "here")
    bench.put("../linked/file", "there")
    assert await versions(bench, folder="../linked") == {"file": (b"old", b"there")}


async def test_what_a_sparse_checkout_leaves_out_is_not_deleted(bench):
    for text in ("old", "newer"):
        bench.put("in/file", text)
        bench.put("out/file", text)
        bench.commit_all()
    bench.git("sparse-checkout", "set", "--sparse-index", "in")
    assert await versions(bench, "HEAD^") == {"in/file": (b"old", b"newer")}


async def test_with_no_commit_every_file_is_new(bench):
    bench.git("init")
    bench.put("file", "new")
    assert await versions(bench, None) == {"file": (None, b"new")}
