"""A board's view of live sessions: their cards, a look into one, and one command to one."""

import asyncio
import json

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.board import CardList, peek, send_once
from pilothouse.core.engine.landing.land import land_session
from pilothouse.core.protocol.changes import ListChanges
from pilothouse.core.protocol.commands import Interrupt, Rename, SetMode, Submit, Undo
from pilothouse.core.protocol.live import AgentProgress, Retrying
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.session.cards import CARD_NAME, read_card
from pilothouse.core.settings.home import Home
from support.bench import eventually
from support.hosting import hosted
from support.script import Fails, bash, call, calls, hangs, plan, says, task, write

TOKEN = "ghp_" + "a1B2" * 9


def home_of(bench):
    return Home.find(bench.environ)


async def card_when(bench, condition):
    cards = CardList(home_of(bench), bench.root)
    await eventually(lambda: any(map(condition, cards.cards())))
    (card,) = cards.cards()
    return card


async def test_a_question_is_seen_and_answered_with_nobody_present(bench):
    replies = calls(write("a.txt", "1\n2\n")), says("Done.")
    async with hosted(bench, *replies, approval="ask") as (session, server):
        session.send(Submit(text="Please write the list of numbers. It is short."))
        asked = await session.until("question_asked")
        card = await card_when(bench, lambda card: card.state == "waiting")
        assert card.title == "write the list of numbers"
        assert (card.live, card.question, card.question_kind) == (True, asked.id, "tool")
        assert CardList(home_of(bench)).count_waiting() == 1
        assert CardList(home_of(bench)).count_waiting(besides=card.id) == 0
        assert CardList(home_of(bench), bench.home).count_waiting() == 0

        before = bench.log.read_bytes()
        seen = await peek(home_of(bench), card.id)
        assert seen.question == asked and seen.items[-1].text == "write a.txt"
        assert bench.log.read_bytes() == before

        with pytest.raises(UserError, match="no answer"):
            await send_once(bench.environ, card.id, Answer(question=asked.id, choice="maybe"))
        with pytest.raises(UserError, match="answered or withdrawn"):
            await send_once(bench.environ, card.id, Answer(question=1, choice="once"))
        await send_once(bench.environ, card.id, Submit(text="and be brief"))
        await send_once(bench.environ, card.id, Answer(question=asked.id, choice="once"))
        await eventually(server.finished.is_set)
    assert "and be brief" in bench.server.requests[-1].text
    assert b'"watched":true' not in bench.log.read_bytes()
    card = read_card(bench.log)
    assert (card.state, card.live, card.added, card.removed) == ("done", False, 2, 0)


async def test_a_plan_is_approved_and_its_progress_shown_until_the_run_is_stopped(bench):
    replies = (
        calls(plan(tasks=("I-001", "I-002"))),
        calls(task("I-001", "in_progress")),
        hangs(f"I use {TOKEN} and {TOKEN[:20]}"),
    )
    async with hosted(bench, *replies, mode="plan") as (session, server):
        session.send(Submit(text="go"))
        card = await card_when(bench, lambda card: card.question_kind == "plan")
        asked = (await peek(home_of(bench), card.id)).question
        assert len(asked.question.plan.tasks) == 2
        await send_once(bench.environ, card.id, Answer(question=asked.id, choice="approve"))
        card = await card_when(bench, lambda card: card.task)
        assert (card.title, card.state, card.tasks_total) == ("Make the files", "running", 2)
        assert card.task.startswith("I-001 ")

        streamed = ""
        while not streamed.endswith(f"and {TOKEN[:20]}"):
            streamed += (await session.until("delta")).text
        reply = (await peek(home_of(bench), card.id)).items[-1]
        assert reply.text.startswith("I use [REDACTED:") and "ghp_" not in reply.text

        retry = Retrying(attempt=1, seconds=60, due_at=99, reason=f"503 for {TOKEN}")
        server._journal.publish(AgentProgress(agent="a", doing="", context=0, retry=retry))
        await card_when(bench, lambda card: card.state == "retrying")
        server._journal.publish(AgentProgress(agent="a", doing="reading", context=0))
        await card_when(bench, lambda card: card.state == "running")
        server._journal.publish(retry)
        card = await card_when(bench, lambda card: card.state == "retrying")
        assert card.retry_at == 99 and card.reason.startswith("503 for [REDACTED:")

        await send_once(bench.environ, card.id, Rename(title="Mine"))
        await send_once(bench.environ, card.id, Interrupt())
        await eventually(server.finished.is_set)
    card = read_card(bench.log)
    assert (card.title, card.state, card.retry_at) == ("Mine", "interrupted", None)


async def test_a_visitor_that_stays_keeps_no_idle_engine_alive(bench):
    async with hosted(bench, calls(write("a")), says("OK."), approval="ask") as (session, server):
        session.send(Submit(text="go"))
        asked = await session.until("question_asked")
        visitors = []
        for first_line in (sockets.PEEK, sockets.TELL):
            connection = sockets.connect(bench.home / "sockets", bench.log.parent.name)
            reader, writer = await asyncio.open_unix_connection(sock=connection)
            writer.write(first_line)
            await reader.readline()
            visitors.append(writer)
        session.send(Answer(question=asked.id, choice="refuse"))
        await eventually(server.finished.is_set)
        for writer in visitors:
            writer.close()


async def test_the_lines_on_a_card_are_those_of_the_diff(bench):
    bench.put("old.txt", "1\n2\n3\n")
    first = calls(write("a.txt", "x\ny\n"), bash("sed -i.bak 1d old.txt && rm old.txt.bak"))
    second = calls(call("edit", path="a.txt", old="y", new="z\nw"))
    async with hosted(bench, first, second, says("Done."), approval="auto") as (session, _):
        await session.turn()
        session.send(ListChanges())
        files = (await session.until("changes_listed")).files
        counts = sum(file.added for file in files), sum(file.removed for file in files)
        assert counts == (3, 1)
        await card_when(bench, lambda card: (card.added, card.removed) == counts)
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
    card = read_card(bench.log)
    assert (card.added, card.removed) == (0, 0)


@pytest.mark.parametrize("obstacle", ["a folder", "a later version"])
async def test_a_card_that_cannot_be_written_harms_nothing(bench, obstacle):
    await bench.run(says("One."), prompt="the first request")
    path = bench.log.with_name(CARD_NAME)
    if obstacle == "a folder":
        path.mkdir()
    else:
        path.write_text('{"version": 2}')
    async with hosted(bench, says("Two."), latest=True) as (session, _):
        assert (await session.turn()).status == "done"
        assert not session.notices
    card = read_card(bench.log)
    assert (card.title, card.state) == ("the first request", "done")
    assert path.is_dir() or json.loads(path.read_text()) == {"version": 2}


async def test_an_engine_that_knows_no_visitors_is_still_seen_and_answered(bench, monkeypatch):
    class EarlierSockets:
        """As the server of an earlier release, it hangs up on a first line that is new."""

        PEEK = TELL = None

        def __getattr__(self, name):
            return getattr(sockets, name)

    monkeypatch.setattr("pilothouse.core.host.server.sockets", EarlierSockets())
    monkeypatch.setattr("pilothouse.core.session.cards.save_card", lambda *_: None)
    async with hosted(bench, calls(write("a")), says("OK."), approval="ask") as (session, _):
        session.send(Submit(text="go"))
        asked = await session.until("question_asked")
        card = await card_when(bench, lambda card: card.state == "waiting")
        assert (await peek(home_of(bench), card.id)).question == asked
        await send_once(bench.environ, card.id, Answer(question=asked.id, choice="once"))
        assert (await session.until("result")).status == "done"


async def test_a_message_starts_a_session_again_and_nothing_else_does(bench):
    bench.commit_all()
    await bench.run(says("One."))
    session = bench.log.parent.name
    await send_once(bench.environ, session, Interrupt())
    with pytest.raises(UserError, match="is not running"):
        await send_once(bench.environ, session, SetMode(mode="plan"))
    bench.server.will(says("Two."))
    await send_once(bench.environ, session, Submit(text="again"))
    await card_when(bench, lambda card: not card.live)
    assert (await peek(home_of(bench), session)).items[-1].text == "Two."
    (row,) = json.loads(bench.command("sessions", "--json").stdout)
    assert (row["status"], row["branch"], row["worktree"]) == ("done", "main", None)
    assert {"cost_usd", "verdict"} <= row.keys()


async def test_a_card_says_whether_the_latest_work_has_landed(bench):
    bench.commit_all()
    replies = calls(write("a")), says("Done."), says("Yes."), calls(write("b")), says("Done.")
    async with hosted(bench, *replies, worktree=True) as (session, _):
        await session.turn()
        card = await card_when(bench, lambda card: card.landing == "to_land")
        await land_session(bench.launch(), card.id, print)
        await session.turn("Is it done?")
    assert read_card(bench.log).landing == "landed"
    async with hosted(bench, latest=True) as (session, _):
        await card_when(bench, lambda card: card.live and card.landing == "landed")
        await session.turn()
    assert read_card(bench.log).landing == "to_land"


async def test_the_wait_for_a_server_still_counts_once_the_run_is_stopped(bench):
    async with hosted(bench, Fails(503), detached=True, max_retries=0) as (session, _):
        session.send(Submit(text="go"))
        began = await session.until("turn_started")
        await session.until("retrying")
        session.send(Interrupt())
        result = await session.until("result")
    assert read_card(bench.log).working_seconds == pytest.approx(result.at - began.at, abs=1e-4)
