"""A pull request is pushed and opened only when asked for, and says what stands in its way."""

import pytest

from pilothouse.core.protocol.shipping import DraftPullRequest, OpenPullRequest
from support.script import calls, says, write
from support.shipping import ADDRESS, Project, ask

KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def project(bench):
    project = Project(bench)
    project.add_remote()
    return project


@pytest.fixture
def on_a_branch(project):
    project.git("switch", "-c", "fix", "--track", "origin/main")
    project.commit_file("c.txt")
    return project


def opening(drafted, **changes):
    fields = drafted.model_dump(include={"title", "body", "branch", "base", "head"})
    return OpenPullRequest(**fields | changes)


async def test_the_report_is_the_body_and_nothing_secret_is_in_it(bench, on_a_branch):
    project = on_a_branch
    project.commit_file("settings.py", f"TOKEN = '{KEY}'\n")
    async with bench.open(calls(write("d.txt")), says(f"See {bench.root}/d.txt")) as session:
        await session.turn(f"Use {KEY}")
        drafted = await ask(session, DraftPullRequest())
        assert (drafted.action, drafted.title, drafted.commit_count) == ("open", "Add a file", 2)
        assert drafted.warnings == (
            "The commits may hold secrets, in settings.py.",
            "1 uncommitted file will not be in it: d.txt",
        )
        assert "Line 2 of the body" in await ask(session, opening(drafted, body=f"\n{KEY}"))
        assert project.remote_branches == ["main"]
        shipped = await ask(session, opening(drafted, title="--help", as_draft=True))
    assert ADDRESS in shipped.summary
    assert project.remote_branches == ["fix", "main"]
    assert {"--title=--help", "--base=main", "--draft"} < set(project.opened["argv"])
    body = project.opened["body"]
    assert "## What changed, and why" in body
    assert "not in these commits" in body
    assert "See ./d.txt" in body
    assert KEY not in body


async def test_a_secret_file_is_named_even_if_its_patch_does_not_plainly_name_it(
    bench, on_a_branch
):
    project = on_a_branch
    project.commit_file("signing.p12", "\0binary")
    project.commit_file("café/.env")
    project.commit_file("señal.py", f"TOKEN = '{KEY}'\n")
    project.git("mv", "signing.p12", "signing.bin")
    project.git("commit", "-m", "Rename it")
    async with bench.open() as session:
        drafted = await ask(session, DraftPullRequest())
    assert drafted.warnings == (
        "The commits may hold secrets, in café/.env, señal.py, signing.p12.",
    )


async def test_a_secret_that_only_a_merge_commit_adds_is_named(bench, on_a_branch):
    project = on_a_branch
    project.git("switch", "main")
    project.commit_file("theirs.py", f"TOKEN = '{KEY}'\n")
    project.git("push", "origin", "main")
    project.git("switch", "fix")
    project.git("merge", "--no-commit", "main")
    bench.put("theirs.py", f"TOKEN = '{KEY}'\nmended = True\n")
    bench.put("resolved.py", f"TOKEN = '{KEY}'\n")
    bench.put("signing.p12", "\0binary")
    project.git("add", "theirs.py", "resolved.py", "signing.p12")
    project.git("commit", "-m", "Merge main")
    async with bench.open() as session:
        drafted = await ask(session, DraftPullRequest())
    assert drafted.warnings == ("The commits may hold secrets, in resolved.py, signing.p12.",)


async def test_commits_on_the_default_branch_go_by_a_new_one(bench, project):
    old_main = project.git("rev-parse", "main")
    async with bench.open() as session:
        assert "/commit" in await ask(session, DraftPullRequest())
        project.commit_file("c.txt", subject="fix(shop): add C")
        drafted = await ask(session, DraftPullRequest())
        assert (drafted.is_new_branch, drafted.branch) == (True, "fix-shop-add-c")
        assert "already" in await ask(session, opening(drafted, branch="main"))
        assert "cannot be" in await ask(session, opening(drafted, branch="a b"))
        await ask(session, opening(drafted))
    assert project.remote_branches == ["fix-shop-add-c", "main"]
    assert project.git("rev-parse", "main", folder="../remote.git") == old_main


async def test_a_failure_can_be_tried_again_and_a_second_push_opens_no_other(bench, on_a_branch):
    project = on_a_branch
    async with bench.open() as session:
        drafted = await ask(session, DraftPullRequest())
        (project.tools / "broken").touch()
        assert "is pushed, but gh" in await ask(session, opening(drafted))
        (project.tools / "broken").unlink()
        await ask(session, opening(drafted))

        project.commit_file("d.txt")
        assert "has changed since" in await ask(session, opening(drafted))
        drafted = await ask(session, DraftPullRequest())
        assert (drafted.action, drafted.existing) == ("push", ADDRESS)
        assert ADDRESS in (await ask(session, opening(drafted, body="Other"))).summary
        assert project.opened["body"] != "Other"

        project.git("commit", "--amend", "-m", "Reworded")
        drafted = await ask(session, DraftPullRequest())
        assert "git pull --rebase origin fix" in await ask(session, opening(drafted))
    assert "Reworded" not in project.git("log", "fix", folder="../remote.git")


@pytest.mark.parametrize("obstacle", ["not installed", "not signed in", "no remote"])
async def test_without_a_way_to_open_it_the_text_is_for_copying(bench, on_a_branch, obstacle):
    project = on_a_branch
    if obstacle == "not installed":
        project.remove_gh()
    elif obstacle == "not signed in":
        (project.tools / "signed-out").touch()
    else:
        project.git("remote", "remove", "origin")
    async with bench.open() as session:
        drafted = await ask(session, DraftPullRequest())
        outcome = await ask(session, opening(drafted))
    assert obstacle in drafted.warnings[0]
    assert drafted.body == "- Add a file"
    if obstacle == "no remote":
        assert (drafted.action, project.remote_branches) == ("copy", ["main"])
    else:
        assert outcome.is_left_to_person
        assert project.remote_branches == ["fix", "main"]
