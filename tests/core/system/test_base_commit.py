"""Which commit `pilothouse verify` compares with."""

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.system.base_commit import find_base


def commit(bench, folder=""):
    count = bench.git("rev-list", "--all", "--count", folder=folder)
    bench.git("commit", "--allow-empty", "-m", f"after {count} in {folder}", folder=folder)
    return bench.git("rev-parse", "HEAD", folder=folder).strip()


def start(bench, branch="main"):
    bench.git("init", "-b", branch)
    return commit(bench)


def clone(bench, *options):
    bench.git("clone", *options, f"file://{bench.root}", "clone")


async def base(bench, ref=None, folder=""):
    return await find_base(bench.root / folder, bench.environ, ref)


@pytest.mark.parametrize("default", ["main", "master"])
@pytest.mark.parametrize("place", [["work"], ["--detach", "work"]])
async def test_the_base_is_where_the_branch_left_the_default_one(bench, default, place):
    fork = start(bench, default)
    bench.git("branch", "work")
    commit(bench)
    bench.git("checkout", *place)
    commit(bench)
    found = await base(bench)
    assert found.commit == fork
    assert found.description == f"{fork[:7]}, where this branch left {default}"


async def test_the_remote_says_which_branch_is_the_default(bench):
    start(bench)
    bench.git("checkout", "-b", "develop")
    fork = commit(bench)
    clone(bench)
    bench.git("checkout", "-b", "work", folder="clone")
    commit(bench, "clone")
    assert (await base(bench, folder="clone")).commit == fork


async def test_unpushed_commits_are_work_on_the_default_branch_but_not_on_one_that_left_it(bench):
    pushed = start(bench)
    clone(bench)
    unpushed = commit(bench, "clone")
    assert (await base(bench, folder="clone")).commit == pushed
    bench.git("checkout", "-b", "work", folder="clone")
    commit(bench, "clone")
    assert (await base(bench, folder="clone")).commit == unpushed


@pytest.mark.parametrize("branch", ["main", "trunk"])
async def test_on_the_only_branch_with_no_remote_the_base_is_its_head(bench, branch):
    start(bench, branch)
    head = commit(bench)
    assert (await base(bench)).commit == head


async def test_before_the_first_commit_the_old_tree_is_empty(bench):
    bench.git("init")
    assert (await base(bench)).commit is None


async def test_a_named_base_that_has_moved_on_gets_a_warning_and_three_dots_avoid_it(bench):
    fork = start(bench)
    bench.git("branch", "work")
    tip = commit(bench)
    bench.git("checkout", "work")
    named = await base(bench, "main")
    assert named.commit == tip and "--base main..." in named.warning
    forked = await base(bench, "main...")
    assert (forked.commit, forked.warning) == (fork, "")


@pytest.mark.parametrize("ref", [None, "HEAD^", "main"])
@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
async def test_a_shallow_clone_is_told_to_fetch_more(bench, ref, branches):
    start(bench)
    bench.git("checkout", "-b", "work")
    commit(bench)
    bench.git("checkout", "main")
    clone(bench, "--depth", "1", "--branch", "work", branches)
    with pytest.raises(UserError, match="fetch-depth: 0"):
        await base(bench, ref, "clone")


@pytest.mark.parametrize("ref", ["nonesuch", "", "--all", "^HEAD", "HEAD^{tree}", "HEAD..HEAD"])
async def test_what_is_no_commit_is_refused(bench, ref):
    start(bench)
    with pytest.raises(UserError, match="There is no commit"):
        await base(bench, ref)


async def test_with_no_repository_or_no_default_branch_the_error_has_a_next_step(bench):
    with pytest.raises(UserError, match="git init"):
        await base(bench)
    start(bench, "one")
    bench.git("branch", "two")
    with pytest.raises(UserError, match="Give --base"):
        await base(bench)
