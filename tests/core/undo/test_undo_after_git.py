"""An undo puts back files and not git's own state, so it must take care after git has run."""

import pytest

from pilothouse.core.protocol.commands import Undo
from support.script import bash, calls, says, write
from support.undoing import go_back


@pytest.fixture(autouse=True)
def repository(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.undo.authorship.QUICK_COMMAND_SECONDS", 3600)
    (bench.root.parent / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")
    bench.put("a.txt", "committed\n")
    bench.commit_all()


async def test_work_that_was_popped_from_the_user_s_stash_is_marked(bench):
    bench.put("a.txt", "the user's\n")
    bench.git("stash")
    # With nothing to stash, this pops the entry that was there before.
    batch = calls(bash("git stash; git stash pop"), write("b.txt"), bash("mv a.txt c.txt"))
    async with bench.open(batch, says("Done.")) as session:
        await session.turn()
        question = await go_back(session)
    doubts = {file.path: file.doubt for file in question.files}
    assert doubts == {"a.txt": "unstashed", "b.txt": None, "c.txt": "unstashed"}
    assert (bench.root / "c.txt").read_text() == "the user's\n"
    assert "stash stay as they are" in question.caveat


async def test_the_agent_s_own_stash_needs_no_mark(bench):
    batch = calls(bash("echo more >> a.txt"), bash("git stash"), bash("git stash pop"))
    async with bench.open(batch, says("Done.")) as session:
        await session.turn()
        await go_back(session)
    assert session.outcomes == ["ok"] * 3
    assert (bench.root / "a.txt").read_text() == "committed\n"


async def test_git_is_not_mentioned_if_it_only_read(bench):
    async with bench.open(calls(bash("git log; touch b.txt")), says("Done.")) as session:
        await session.turn()
        session.send(Undo())
        question = await session.answer("cancel")
    assert "stash" not in question.caveat
