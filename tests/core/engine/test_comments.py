"""Comments are kept in the log, and reach the model as one review."""

from pilothouse.core.protocol.base import new_ticket
from pilothouse.core.protocol.commands import Rewind, Submit
from pilothouse.core.protocol.comments import (
    AddComment,
    DropComment,
    EditComment,
    MarkViewed,
    Place,
    SendComments,
)
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.session.forking import fork
from pilothouse.core.session.places import place_at
from support.bench import eventually
from support.script import bash, calls, hangs, says

SOURCE = "import app\n\n@app.get\ndef total(cart):\n    return sum(cart)\n\nprint(total([]))\n"


async def ask(session, command):
    """Returns the command's error, if it has one."""
    ticket = new_ticket()
    session.send(command.model_copy(update={"ticket": ticket}))
    return (await session.until("command_handled", lambda reply: reply.ticket == ticket)).error


async def comment(session, text, path="a.py", first=5, last=0):
    place = Place(path=path, first=first, last=last)
    assert not await ask(session, AddComment(place=place, text=text))
    return session.of("comment_added")[-1].id


def comments_of(session):
    return session.engine.journal.state.comments


async def test_the_model_gets_one_message_with_each_comment_where_its_lines_are_now(bench):
    bench.put("a.py", SOURCE)
    bench.put("b.py", SOURCE)
    bench.put("app.get", "NOT MENTIONED")
    async with bench.open(says("Done.")) as session:
        await comment(session, "Why is this here?", "b.py", 7)
        edited = await comment(session, "Typo", first=3, last=5)
        dropped = await comment(session, "Never mind.")
        removed = place_at("c.py", "old", ["x = 1", "assert x"], 2, 2)
        await ask(session, AddComment(place=removed, text="Keep this."))
        await ask(session, EditComment(comment=edited, text="Round it."))
        await ask(session, DropComment(comment=dropped))
        bench.put("a.py", f"# A new line.\n{SOURCE}")
        (bench.root / "b.py").unlink()
        session.send(SendComments(text="Nearly there."))
        await session.until("result")
        assert "No comment is waiting" in await ask(session, SendComments())
    (message,) = session.of("user_message")
    assert message.text.split("\n\n")[1:] == [
        "Nearly there.",
        "1. a.py:4-6\n4 │ @app.get\n5 │ def total(cart):\n6 │     return sum(cart)\nRound it.",
        "2. b.py:7 (these lines are gone since, and are quoted as they were)\n"
        "7 │ print(total([]))\nWhy is this here?",
        "3. c.py:2 (removed lines, numbered as before the change)\n2 │ assert x\nKeep this.",
    ]
    assert "Round it." in bench.server.requests[-1].text
    assert "NOT MENTIONED" not in bench.server.requests[-1].text


async def test_chosen_comments_steer_a_run_and_the_others_go_on_waiting(bench):
    bench.put("a.py", SOURCE)
    reply = hangs("Working.")
    async with bench.open(reply, says("Done.")) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: bench.server.requests)
        chosen = await comment(session, "Round it.")
        await comment(session, "For later.")
        await ask(session, SendComments(comments=(chosen,)))
        reply.hold.set()
        await session.until("result")
        assert [comment.text for comment in comments_of(session).waiting] == ["For later."]
    assert len(session.of("turn_started")) == 1
    assert "Round it." in bench.server.requests[-1].text
    assert "For later." not in bench.server.requests[-1].text


async def test_a_comment_follows_its_file_when_the_agent_renames_it(bench):
    bench.put("a.py", SOURCE)
    async with bench.open(calls(bash("mv a.py b.py")), says("Moved."), says("Done.")) as session:
        await comment(session, "Round it.")
        await session.turn()
        session.send(SendComments())
        await session.until("result")
    assert "1. b.py:5\n" in bench.server.requests[-1].text


async def test_comments_go_on_waiting_if_there_is_no_model_to_send_them_to(bench):
    bench.put("a.py", SOURCE)
    async with bench.open(model=None, base_url=None) as session:
        await comment(session, "Round it.")
        assert await ask(session, SendComments())
        assert len(comments_of(session).waiting) == 1


async def test_comments_and_marks_outlast_a_rewind_a_fork_and_a_resume(bench):
    bench.put("a.py", SOURCE)
    async with bench.open(says("Hello.")) as session:
        await session.turn()
        id = await comment(session, "Round it.")
        await ask(session, MarkViewed(path="a.py", version="one"))
        await ask(session, MarkViewed(path="b.py", version="one"))
        await ask(session, MarkViewed(path="b.py", version="one", viewed=False))
        session.send(Rewind(turn=session.of("turn_started")[0].id, files=False, conversation=True))
        asked = await session.until("question_asked")
        session.send(Answer(question=asked.id, choice=asked.question.choices[0]))
        await session.until("reset")
    async with bench.open(resume=fork(bench.log)) as session:
        comments = comments_of(session)
        assert not session.of("user_message")
    assert comments.by_id[id].place.quote == ("    return sum(cart)",)
    assert comments.is_viewed("a.py", "one")
    assert not comments.is_viewed("a.py", "two")
    assert not comments.is_viewed("b.py", "one")


async def test_a_comment_that_cannot_be_placed_is_refused(bench):
    bench.put("a.py", SOURCE)
    bench.put("../outside.txt")
    refusals = [
        (Place(path="a.py", first=1), " ", "is empty"),
        (Place(path="a.py", first=8), "Why?", "has 7 lines"),
        (Place(path="a.py", first=3, last=2), "Why?", "no range"),
        (Place(path="a.py", first=-1), "Why?", "no range"),
        (Place(path="a.py", first=1, side="old"), "Why?", "must quote"),
        (Place(path="../outside.txt", first=1), "Why?", "not in the project"),
    ]
    async with bench.open() as session:
        for place, text, reason in refusals:
            assert reason in await ask(session, AddComment(place=place, text=text))
    assert not session.of("comment_added")
