"""A kill is stood in for by putting the logs back as they were at that moment."""

import time
from contextlib import asynccontextmanager

import pytest

from pilothouse.core.engine.opening import MOST_RESTARTS
from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.commands import Review, RunWorkflow, Schedule, SetGoal, Submit
from pilothouse.core.protocol.reviews import ReviewChanges
from support.bench import eventually
from support.script import bash, calls, check, child, delegate, hangs, plan, says, task, write

pytestmark = pytest.mark.settings(approval="auto")


@asynccontextmanager
async def killed_at_the_end(bench, *replies, **given):
    async with bench.open(*replies, **given) as session:
        yield session
        logs = {path: path.read_bytes() for path in bench.home.rglob("log.jsonl")}
    for path, content in logs.items():
        path.write_bytes(content)


def revived(bench, *replies, **given):
    return bench.open(*replies, latest=True, revived=True, **given)


async def stalls(bench):
    count = len(bench.server.held)
    await eventually(lambda: len(bench.server.held) > count)


async def test_the_turn_goes_on_with_its_steer_its_follow_up_and_its_budget(bench):
    async with killed_at_the_end(bench, calls(write("a")), hangs(), max_steps=9) as session:
        session.send(Submit(text="go"))
        await stalls(bench)
        session.send(Submit(text="a steer"))
        session.send(Submit(text="a follow-up", follow_up=True))
        await session.until("message_queued", lambda queued: queued.follow_up)
    async with revived(bench, says("One."), says("Two.")) as session:
        await session.until("result")
        await session.until("result")
        budget = session.engine.dispatcher.runtime.budget
        assert (budget.limits["steps"], budget.used["steps"]) == (9, 3)
    assert [result.text for result in session.of("result")] == ["One.", "Two."]
    told = bench.server.requests[-2].text
    assert "a steer" in told and "was started again" in told and "a follow-up" not in told


async def test_a_message_that_had_not_reached_the_log_is_not_lost(bench):
    await bench.run(says("Hi."), prompt="the request")
    head, _, _ = bench.log.read_text().partition('"type":"user_message"')
    bench.log.write_text(head.rpartition("\n")[0] + "\n")
    async with revived(bench, says("Again.")) as session:
        await session.until("result")
    assert [message.text for message in session.of("user_message")] == ["the request"]


async def test_a_plan_is_asked_about_again_and_then_carried_out(bench):
    async with killed_at_the_end(bench, calls(plan())) as session:
        session.send(Submit(text="plan it"))
        await session.until("question_asked")
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    async with revived(bench, work, says("Done.", insists=True)) as session:
        await session.answer("approve")
        await session.until("task_moved", lambda move: move.state == "done")


@pytest.mark.parametrize("kind", ["workflow", "call"])
async def test_a_sub_agent_that_had_ended_is_left_and_one_that_was_cut_off_goes_on(bench, kind):
    server = bench.server
    server.child("do a", says("A is found."))
    server.child("do b", calls(bash("echo once >> effects")), hangs(), says("B is made."))
    flow = bench.put(
        "flow.yaml",
        "steps: [{id: a, agent: scout, prompt: do a},"
        " {id: b, agent: worker, prompt: do b, after: [a]}]",
    )
    batch = calls(delegate(child("a"), child("b", "worker", after=["a"])))
    async with killed_at_the_end(bench, batch) as session:
        session.send(RunWorkflow(file=flow.name) if kind == "workflow" else Submit(text="go"))
        await stalls(bench)
    flow.unlink()
    async with revived(bench, says("Done.")) as session:
        assert (await session.until("result")).status == "done"
    assert session.verdicts == {"a": "ok", "b": "ok"}
    assert len(server.child_requests["do a"]) == 1
    assert any(
        message.role == "assistant" for message in server.child_requests["do b"][-1].messages
    )
    if kind == "call":
        assert "A is found." in server.requests[-1].text
        assert "B is made." in server.requests[-1].text


async def test_a_goal_s_worker_goes_on_from_its_own_log(bench):
    bench.server.child("make it", calls(write("a")), hangs(), calls(write("b")), says("Made."))
    async with killed_at_the_end(bench) as session:
        session.send(SetGoal(goal=Goal(text="make it", until="test -e b")))
        await stalls(bench)
    async with revived(bench) as session:
        assert (await session.until("result")).status == "done"
    assert session.verdicts == {"c1-1": "ok"}


async def test_a_schedule_is_armed_again(bench):
    async with killed_at_the_end(bench, max_steps=1) as session:
        session.send(Schedule(work=Submit(text="tidy"), at=time.time() + 3600))
        await session.until("scheduled")
    async with revived(bench, max_steps=1) as session:
        assert not await session.engine.is_idle()


async def test_it_gives_up_after_a_few_deaths_and_says_so(bench):
    async with killed_at_the_end(bench, hangs()) as session:
        session.send(Submit(text="go"))
        await stalls(bench)
    for _ in range(MOST_RESTARTS):
        reply = hangs()  # It may be asked for before the session has opened.
        async with killed_at_the_end(bench, reply, latest=True, revived=True):
            await eventually(lambda reply=reply: reply.hold in bench.server.held)
    async with revived(bench) as session:
        assert await session.engine.is_idle()
    assert bench.status() == "failed" and "gave up" in session.result.reason


async def test_a_plan_s_worker_goes_on_from_its_own_log(bench):
    job = "Your task is I-001"
    bench.server.child(job, calls(write("a")), hangs(), calls(write("b")), says("Made."))
    draft = calls(plan(check("VC-001", "I-001", "test -f a && test -f b")))
    given = {"approve_plan": True, "plan_workers": True, "baseline": False, "offer_review": False}
    async with killed_at_the_end(bench, draft, **given) as session:
        session.send(Submit(text="go"))
        await stalls(bench)
    async with revived(bench, says("Done.", insists=True), **given) as session:
        assert (await session.until("result")).status == "done"
    assert any(
        message.role == "assistant" for message in bench.server.child_requests[job][2].messages
    )


@pytest.mark.parametrize("command", [ReviewChanges(), Review(rounds="1")], ids=["changes", "plan"])
async def test_a_review_is_made_again(bench, command):
    work = calls(task("I-001", "in_progress"), write("a.py"), task("I-001", "done"))
    script = calls(plan(check("VC-001", "I-001", "test -f a.py"))), work, says("Done.")
    given = {"approve_plan": True, "offer_review": False}
    async with killed_at_the_end(bench, *script, **given) as session:
        await session.turn()
        bench.server.will(hangs())
        session.send(command)
        await stalls(bench)
    async with revived(bench, says('{"findings": []}', insists=True), **given) as session:
        assert (await session.until("result")).status == "done"
    assert '"findings"' in bench.server.requests[-1].text


@pytest.mark.parametrize("every", [None, 3600])
async def test_a_scheduled_run_goes_on_and_is_not_begun_a_second_time(bench, every):
    async with killed_at_the_end(bench, calls(write("a")), hangs(), max_steps=5) as session:
        session.send(Schedule(work=Submit(text="tidy"), at=time.time(), every=every))
        await stalls(bench)
    async with revived(bench, says("Done."), max_steps=5) as session:
        assert (await session.until("result")).status == "done"
        assert await session.engine.is_idle() == (every is None)
    assert len(bench.server.requests) == 3
