"""What a session's worktree starts with, what counts as work in it, and its unlucky days."""

import errno
import os
import shutil
import subprocess
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.worktrees.making import WorktreeMaker, plan_worktree
from pilothouse.core.worktrees.removal import (
    clear_away_if_untouched,
    has_unlanded_work,
    remove_session_worktree,
)
from support.bench import lacks


@pytest.fixture(autouse=True)
def project(bench):
    bench.put(".gitignore", ".env\n*.key\n*.log\nbuild/\nnode_modules/\n")
    bench.put("a.txt", "committed\n")
    bench.put("gone.txt")
    bench.commit_all()
    bench.put("a.txt", "uncommitted\n")
    bench.put(".env", f"DB={bench.root}/db\n")


def maker(bench, session="s-1"):
    return WorktreeMaker(bench.home / "sessions" / session, bench.environ, (), pytest.fail)


def make(bench, session="s-1"):
    return maker(bench, session).make(plan_worktree(bench.root, session, bench.environ))


def shell(bench, record, command):
    identity = 'git() { command git -c user.name=T -c user.email=t@example.com "$@"; }; '
    env = bench.environ | {"ORIGIN": str(bench.root), "BRANCH": record.branch}
    subprocess.run(["sh", "-ec", identity + command], cwd=record.path, env=env, check=True)


def assert_nothing_is_left(bench):
    assert bench.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
    assert not (bench.root / ".git/worktrees").exists()
    assert [path.name for path in (bench.home / "trees").iterdir()] == [".lock"]


def test_it_starts_from_the_tree_as_it_is_with_the_ignored_files_that_it_needs(bench):
    (bench.root / "gone.txt").unlink()
    for name in ("new/b.txt", "certs/dev.key", "other.key", "build/out", "node_modules/p/i.js"):
        bench.put(name)
    bench.put(".worktreeinclude", "certs/*.key\n")
    status = bench.git("status", "-s")
    record = make(bench)
    assert bench.git("status", "-s", folder=record.path) == status == bench.git("status", "-s")
    assert (record.path / ".env").read_text() == f"DB={record.path}/db\n"
    assert (record.path / "certs/dev.key").exists()
    assert (record.path / "node_modules/p/i.js").resolve().is_relative_to(record.path)
    assert not (record.path / "other.key").exists()
    assert not (record.path / "build").exists()
    assert clear_away_if_untouched(record, bench.environ)
    assert_nothing_is_left(bench)


@pytest.mark.parametrize(
    ("command", "is_unlanded", "is_kept"),
    [
        ("mkdir build; touch build/out a.txt", False, False),
        ("echo KEY=1 >> .env", False, True),
        ("echo x > new.txt", True, True),
        ("git checkout -q a.txt", True, True),
        ("git commit -qam mine", True, True),
        (
            "git commit -q --allow-empty -m x; git checkout -q --detach HEAD~",
            True,
            True,
        ),
        (
            "touch b; git add b; git commit -qam b; cd $ORIGIN; git reset -q --hard $BRANCH",
            False,
            True,
        ),
        ("git init -q inner", True, True),
        ("rm .git", True, True),
    ],
)
def test_what_counts_as_work(bench, command, is_unlanded, is_kept):
    record = make(bench)
    shell(bench, record, command)
    assert has_unlanded_work(record, bench.environ) == is_unlanded
    assert clear_away_if_untouched(record, bench.environ) != is_kept
    if is_unlanded:
        with pytest.raises(UserError, match="has not landed"):
            remove_session_worktree(record, bench.environ)
    assert record.path.exists() == is_kept


def test_one_that_was_deleted_by_hand_is_made_again_from_its_branch(bench):
    record = make(bench)
    shell(bench, record, "touch b; git add b; git commit -qm b")
    shutil.rmtree(record.path)
    assert has_unlanded_work(record, bench.environ)
    record, said = maker(bench).reopen(record)
    assert "what was not committed is lost" in said
    # The origin's uncommitted edit is not in it now, and that must not look like work.
    assert bench.git("diff", "--name-only", record.base, folder=record.path) == "b\n"


def test_one_whose_entry_was_pruned_keeps_its_files(bench):
    record = make(bench)
    (record.path / "b").touch()
    hidden = record.path.rename(record.path.with_name("away"))
    bench.git("worktree", "prune")
    assert (bench.root / ".git/worktrees").exists()
    bench.git("worktree", "unlock", record.path)
    bench.git("worktree", "prune")
    hidden.rename(record.path)
    maker(bench).reopen(record)
    status = bench.git("status", "-sb", folder=record.path)
    assert status == f"## {record.branch}\n M a.txt\n?? b\n"


def test_a_full_disk_leaves_nothing_behind(bench, monkeypatch):
    def fill(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "disk_usage", fill)
    with pytest.raises(UserError, match="Free some space"):
        make(bench)
    assert_nothing_is_left(bench)


def test_eight_can_be_made_and_removed_at_once(bench):
    with ThreadPoolExecutor(8) as pool:
        records = list(pool.map(lambda number: make(bench, f"s-{number}"), range(8)))
        assert len(bench.git("worktree", "list").splitlines()) == 9
        list(pool.map(lambda record: remove_session_worktree(record, bench.environ), records))
    assert_nothing_is_left(bench)


def test_a_submodule_is_a_clone_with_its_uncommitted_work(bench):
    bench.put("../library/lib.txt", "committed\n")
    bench.commit_all("../library")
    bench.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    bench.git("commit", "-m", "Add it")
    bench.put("lib/lib.txt", "uncommitted\n")
    record = make(bench)
    assert bench.git("status", "-s", folder=record.path) == bench.git("status", "-s")
    assert not has_unlanded_work(record, bench.environ)
    (record.path / "lib/lib.txt").write_text("work\n")
    assert has_unlanded_work(record, bench.environ)
    assert (bench.root / "lib/lib.txt").read_text() == "uncommitted\n"


def test_a_large_file_is_itself_and_not_its_pointer(bench):
    if not shutil.which("git-lfs"):
        lacks("git-lfs")
    bench.git("lfs", "install", "--local")
    bench.put(".gitattributes", "*.bin filter=lfs -text\n")
    bench.put("big.bin", b"\0data")
    bench.commit_all()
    record = make(bench)
    assert (record.path / "big.bin").read_bytes() == b"\0data"
    assert record.base == record.start


def test_scripts_run_in_a_home_whose_path_has_a_space(bench):
    bench.environ["PILOTHOUSE_HOME"] = str(bench.home / "a b")
    venv.create(bench.root / ".venv", symlinks=True)
    script = f"#!{bench.root}/.venv/bin/python\nimport sys\nprint(sys.prefix)\n"
    bench.put(".venv/bin/where", script).chmod(0o755)
    tree = make(bench).path
    assert subprocess.check_output([tree / ".venv/bin/where"], text=True) == f"{tree}/.venv\n"
