"""The dialogs of /commit and /pr, by keyboard."""

import pytest

from pilothouse.core.protocol import shipping
from pilothouse.core.protocol.live import CommandHandled
from pilothouse.tui.dialogs.commit_files import CommitFiles
from support.bench import eventually
from support.screen import Person, Puppet, at_the_workbench, two_tasks, with_a_puppet, workbench
from support.script import says
from support.shipping import ADDRESS, Project
from support.verdicts import prose_only, proved

FILES = (
    shipping.CommitFile(path="shop/cart.py", author="agent", chosen="whole", added=7, removed=2),
    shipping.CommitFile(
        path="shop/tax.py", author="both", portions=("agent", "whole"), chosen="agent"
    ),
    shipping.CommitFile(path=".env", status="added", remark="may hold secrets", added=1),
    shipping.CommitFile(path="README.md", remark="staged", added=3, removed=3),
)


def commit_draft(bench):
    return shipping.CommitDrafted(
        branch="discounts",
        files=FILES,
        message="Take the discount off before the tax\n\nThe tax was charged on the full price.",
        kept=shipping.KeptText(file=str(bench.home / "kept/message")),
        tasks={"I-001": "Discount", "I-002": "Tax"},
        proof=proved(),
    )


def pull_request_draft(bench):
    return shipping.PullRequestDrafted(
        title="Take the discount off before the tax",
        body="# Session report\n\n**✓ Proved:** 2 files +9 −2.\n\n## Not proved\n\nNothing.",
        kept=shipping.KeptText(file=str(bench.home / "kept/message")),
        action="open",
        branch="discount-before-tax",
        is_new_branch=True,
        base="main",
        remote="origin",
        head="0" * 40,
        commit_count=2,
        warnings=("1 uncommitted file will not be in it: README.md",),
    )


async def answer(puppet, type, reply):
    """Replies to the latest command of this type."""
    asked = await eventually(lambda: [each for each in puppet.commands if each.type == type])
    ticket = asked[-1].ticket
    puppet.plays(reply.model_copy(update={"ticket": ticket}), CommandHandled(ticket=ticket))


async def test_an_edited_message_outlasts_a_failing_hook_and_goes_on_to_a_pull_request(bench):
    project = Project(bench)
    project.add_remote()
    project.add_hook("pre-commit", "echo Lint is unhappy; exit 1")
    bench.put("a.txt")
    bench.put("b.txt")
    bench.server.summary = says("fix: trim")
    async with at_the_workbench(bench, size=(80, 24)) as person:
        await person.sends("/commit")
        await person.sees("0 of 2 chosen")
        await person.press("space", "tab")
        await person.sees("fix: trim")
        await person.press("!", "ctrl+s")
        await person.sees("Lint is unhappy")
        await person.press("escape")
        project.add_hook("pre-commit", "true")
        await person.sends("/commit")
        await person.sees("yours, from last time")
        await person.press("space", "ctrl+s")
        await person.sees("Committed 1 file")
        assert (project.subjects[0], project.status) == ("fix: trim!", [" M b.txt"])

        await person.sends("/pr")
        await person.sees("New branch")
        assert project.remote_branches == ["main"]
        await person.press("2", "tab", "?", "ctrl+s")
        await person.sees("Opened")
        assert ADDRESS in person.screen
    assert project.remote_branches == ["fix-trim2", "main"]
    assert "--title=fix: trim!?" in project.opened["argv"]


async def test_each_task_gets_its_dialog_in_turn(bench):
    project = Project(bench)
    drafts = iter(["All", "First", "Second"])
    bench.server.summary = lambda _: says(next(drafts))
    # The offer of a review would race with the next Enter, and take it.
    async with at_the_workbench(
        bench, *two_tasks(), approve_plan=True, offer_review=False
    ) as person:
        await person.sends("go")
        await person.sees("Done in")
        await person.sends("/commit")
        for message, key in (("All", "ctrl+t"), ("First", "ctrl+s"), ("Second", "ctrl+s")):
            await person.sees(f"│ {message}  ")
            await person.press(key)
        await person.sees(": Second")
        await person.sends("/cost")
        await person.sees("Commit messages")
    assert project.git("log", "-2", "--format=%s", "--name-only").split() == [
        *("Second", "b", "First", "a")
    ]


async def test_a_late_draft_does_not_replace_what_was_typed(bench):
    async with with_a_puppet(bench) as (person, puppet):
        await person.sends("/commit")
        await answer(puppet, "draft_commit", commit_draft(bench))
        await person.sees("is drafting")
        await person.press("!")
        await answer(puppet, "draft_message", shipping.MessageDrafted(message="Late"))
        await person.misses("is drafting")
        assert "before the tax!" in person.screen
        await person.press("ctrl+r")
        await answer(puppet, "draft_message", shipping.MessageDrafted(message="Asked for"))
        await person.sees("Asked for")
        await person.press("ctrl+underscore")
        await person.sees("before the tax!")


async def test_a_verdict_on_part_of_the_commit_says_so(bench):
    async with with_a_puppet(bench) as (person, puppet):
        for fields, words in [
            ({}, "✓ 2 files (1 in part) · last request: proved by"),
            ({"proof": prose_only(), "is_stale": True}, "changed only documents"),
        ]:
            puppet.commands.clear()
            await person.sends("/commit")
            await answer(puppet, "draft_commit", commit_draft(bench).model_copy(update=fields))
            await person.sees(words)
            await person.press("escape")


def test_the_size_of_a_commit_is_that_of_the_chosen_files():
    files = CommitFiles(FILES, task="")
    files.toggle_all()
    assert files.chosen_size == "4 files +11 −5"
    files.cycle()
    assert files.chosen_size == "3 files +4 −3"


@pytest.mark.parametrize(
    ("typed", "type", "draft", "shown"),
    [
        ("/commit", "draft_commit", commit_draft, "is drafting"),
        ("/pr", "draft_pull_request", pull_request_draft, "New branch"),
    ],
    ids=["commit", "pr"],
)
def test_picture(bench, snap_compare, typed, type, draft, shown):
    puppet = Puppet()

    async def open_dialog(pilot):
        person = Person(pilot)
        await eventually(lambda: person.ui.view and person.ui.view.ready)
        await person.sends(typed)
        await answer(puppet, type, draft(bench))
        await person.sees(shown)
        await person.press("tab")
        await pilot.pause(0.1)

    app = workbench(bench.launch(), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=(80, 24), run_before=open_dialog)
