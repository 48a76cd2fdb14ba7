"""Every command that carries a ticket gets one reply, and a failure's reply precedes its notice."""

import asyncio
from typing import get_args

from pilothouse.core.protocol import changes, comments, shipping
from pilothouse.core.protocol import commands as c
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.protocol.side_questions import AskSideQuestion
from support.script import call, calls, says

EVERY_COMMAND = [
    c.Submit(),
    c.Interrupt(),
    Answer(question=999, choice="once"),
    c.SetMode(mode="agent"),
    c.SetModel(model="nobody/nothing"),
    c.SetApproval(approval="auto"),
    c.EditRules(),
    c.SetCheck(command="true"),
    c.ListModels(provider="nobody"),
    c.SendToBackground(),
    c.RetryNow(),
    c.SetOutputWidth(columns=80),
    c.ShowUsualModels(),
    c.TryProvider(provider="nobody"),
    c.ShowDiff(),
    c.ShowContext(),
    c.ShowProject(),
    c.ShowInventory(),
    c.Reload(),
    c.RemoveWorktree(),
    c.ShowServers(restart="missing"),
    c.SignInToServer(server="missing"),
    c.SignOutOfServer(server="missing"),
    c.FindFiles(query="x"),
    c.TakeBack(),
    AskSideQuestion(text=""),
    c.RunShell(command="true"),
    c.Rename(title=""),
    c.SaveTheme(theme="harbor"),
    c.DecideDraft(),
    c.ClosePlan(outcome="stopped"),
    c.Implement(),
    c.Replan(),
    c.Verify(),
    c.Review(),
    c.Vouch(id="I-1", verdict="waived"),
    shipping.DraftCommit(),
    shipping.DraftMessage(files={}),
    shipping.Commit(message="", files={}),
    shipping.DraftPullRequest(),
    shipping.OpenPullRequest(title="", body="", branch="", base="", head=""),
    shipping.StopShipping(),
    shipping.TerminalReturned(exit_code=0),
    c.Undo(),
    c.Redo(),
    changes.ListChanges(),
    changes.ShowFileChange(file=changes.ChangedFile(path="missing")),
    changes.RevertChanges(),
    changes.UndoRevert(),
    c.Rewind(turn=1, files=True, conversation=True),
    comments.AddComment(place=comments.Place(path="missing.py", first=1), text="Why?"),
    comments.EditComment(comment=999, text="Why?"),
    comments.DropComment(comment=999),
    comments.SendComments(),
    comments.MarkViewed(path="a.py", version=""),
    ReviewChanges(),
    c.SetBudget(),
    c.SetSlots(slots=0),
    c.DirectAgent(agent="nobody", action="stop"),
    c.RunWorkflow(file="missing.yaml"),
    c.SetGoal(goal="resume"),
    c.Schedule(work=c.Submit(text="go"), at=0),
    c.Compact(),
]


async def events_until(stream, is_last):
    events = []
    async with asyncio.timeout(30):
        while not (events and is_last(events[-1])):
            events.append(await anext(stream))
    return events


async def test_each_kind_of_command_gets_exactly_one_reply(bench):
    assert {type(command) for command in EVERY_COMMAND} == set(get_args(c.Command))
    events = []
    async with bench.open() as session:
        stream = session.engine.events(past=False)
        for ticket, command in enumerate(EVERY_COMMAND, 1):
            session.send(command.model_copy(update={"ticket": ticket}))
            events += await events_until(stream, lambda event: event.type == "command_handled")
    events += [event async for event in stream]

    replies = [event for event in events if event.type == "command_handled"]
    assert [reply.ticket for reply in replies] == list(range(1, len(EVERY_COMMAND) + 1))
    (listed,) = (event for event in events if event.type == "rules_listed")
    assert listed.ticket == EVERY_COMMAND.index(c.EditRules()) + 1
    failures = [reply for reply in replies if reply.error]
    assert len(failures) > 10
    for failure in failures:
        notice = events[events.index(failure) + 1]
        assert (notice.type, notice.level, notice.text) == ("notice", "error", failure.error)


async def test_a_message_that_is_rejected_is_handed_back_after_the_reply(bench):
    async with bench.open() as session:
        session.send(c.Submit(text="/nonsense", ticket=7))
        await session.until("messages_returned")
    reply, notice, returned = session.events[-3:]
    assert (reply.ticket, notice.text, returned.texts) == (7, reply.error, ("/nonsense",))


async def test_a_wrong_answer_is_rejected_and_no_ticket_reaches_the_log(bench):
    replies = calls(call("write", path="a.txt", content="x")), says("Done.")
    async with bench.open(*replies, approval="ask") as session:
        session.send(c.Submit(text="go"))
        asked = await session.until("question_asked")
        session.send(Answer(question=asked.id, choice="perhaps", ticket=1))
        session.send(Answer(question=asked.id, choice="once", ticket=2))
        await session.until("result")
    assert [bool(reply.error) for reply in session.of("command_handled")] == [True, False]
    assert session.of("question_closed")[0].answer.ticket == 0


async def test_a_command_that_is_interrupted_says_so(bench):
    async with bench.open() as session:
        session.send(c.RunShell(command="sleep 60", ticket=1))
        session.send(c.Interrupt())
        reply = await session.until("command_handled")
    assert (reply.ticket, reply.error) == (1, "It was interrupted.")
