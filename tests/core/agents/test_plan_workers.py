"""Fresh workers carry out a plan, and the plan's own checks and the verdict still decide."""

import asyncio

import pytest

from pilothouse.core.plans.items import read_task, write_task
from pilothouse.core.plans.order import order_warnings
from pilothouse.core.protocol.commands import DirectAgent, Implement, Interrupt, Submit
from pilothouse.core.protocol.plans import Plan, Task
from pilothouse.core.protocol.questions import Answer, Start
from support import shop
from support.bench import eventually
from support.script import Fails, call, calls, check, hangs, plan, says, task, write

BY_WORKERS = {"approve_plan": True, "plan_workers": True, "baseline": False}
WAIT = call("agent_control", action="wait")


def plan_of(*afters):
    """Returns a reply that drafts a task for each `after`. Task N is to make the file N."""
    tasks = []
    checks = []
    for number, after in enumerate(afters, 1):
        tasks.append({"id": f"I-00{number}", "title": f"Make {number}", "after": after})
        checks.append(check(f"VC-00{number}", f"I-00{number}", f"test -f {number}"))
    return calls(call("plan_write", title="Make the files", tasks=tasks, checks=checks))


def worker(number):
    return f"Your task is I-00{number}"


def makes(number):
    return calls(write(str(number))), says(f"Made {number}.")


def states(session):
    return {moved.task: moved.state for moved in session.of("task_moved")}


@pytest.mark.parametrize(
    ("line", "title", "after"),
    [
        ("`I-003`: Ship it.", "Ship it.", None),
        ("`I-003`: Ship it. (after: none)", "Ship it.", ()),
        ("I-003: Ship it (after: i-001 and `I-002`).", "Ship it", ("I-001", "I-002")),
        ("`I-003`: Ship it (after: lunch)", "Ship it (after: lunch)", None),
    ],
)
def test_a_plan_file_says_what_a_task_waits_for(line, title, after):
    read = read_task(line)
    assert (read.title, read.after) == (title, after)
    assert read_task(write_task(read).removeprefix("- ")) == read


def test_a_task_that_waits_for_a_later_one_is_warned_of():
    tasks = Task(id="I-001", title="A", after=("I-002",)), Task(id="I-002", title="B", after=())
    (warning,) = order_warnings(Plan(title="Both", tasks=tasks))
    assert "I-001 is after I-002" in warning


async def test_independent_tasks_run_side_by_side_and_the_next_gets_their_work(bench, server):
    bench.commit_all()
    held = hangs("Made 1."), hangs("Made 2.")
    server.child(worker(1), calls(write("1")), held[0])
    server.child(worker(2), calls(write("2")), held[1])
    server.child(worker(3), calls(call("read", path="2")), *makes(3))
    async with bench.open(plan_of([], [], None), says("Done."), baseline=False) as session:
        session.send(Submit(text="Keep them short."))
        asked = await session.until("question_asked")
        session.send(Answer(question=asked.id, choice="approve", start=Start(workers=True)))
        await session.until("plan_approved")
        ending = asyncio.ensure_future(session.until("result"))
        await eventually(lambda: len(server.held) == 2)
        assert not (bench.root / "1").exists()
        for reply in held:
            reply.hold.set()
        assert (await ending).status == "done"
    assert all(outcome.verified for outcome in session.ends.values())
    first, after_reading, _ = server.child_requests[worker(3)]
    assert "Keep them short." in first.text
    assert "I-001: Made 1." in first.text
    assert "x" in after_reading.messages[-1].text
    assert session.of("plan_closed")[0].outcome == "finished"
    assert len(server.requests) == 2


async def test_a_task_whose_check_fails_twice_is_the_agent_s_and_then_they_go_on(bench, server):
    server.child(worker(1), calls(write("wrong")), says("Made 1."), says("It is fine."))
    server.child(worker(2), *makes(2))
    take_over = calls(task("I-001", "in_progress"), write("1"), task("I-001", "done"))
    session = await bench.run(plan_of(None, None), take_over, says("Done."), **BY_WORKERS)
    assert "VC-001" in server.child_requests[worker(1)][-1].messages[-1].text
    assert "I-001 is failed" in server.requests[1].messages[-1].text
    assert session.verdicts == {"I-001": "check", "I-002": "ok"}
    assert session.result.status == "done"


async def test_a_worker_asks_the_agent_which_may_answer_but_change_nothing(bench, server):
    ask = call("ask_parent", question="Tabs or spaces?", recommended="spaces")
    server.child(worker(1), calls(ask), *makes(1))
    script = (
        plan_of(None),
        calls(write("meddling")),
        calls(task("I-001", "done")),
        calls(call("agent_control", action="answer", text="Tabs."), WAIT),
        says("Done."),
        says("Done."),
    )
    session = await bench.run(*script, **BY_WORKERS)
    assert session.outcomes[1:3] == ["refused", "refused"]
    assert "answered: Tabs." in server.child_requests[worker(1)][1].text
    assert session.result.status == "done"


async def test_the_agent_stops_a_quiet_worker_and_takes_its_task_in_one_batch(bench, server):
    server.child(worker(1), hangs())
    stop = call("agent_control", action="stop")
    take_over = calls(stop, task("I-001", "in_progress"), write("1"), task("I-001", "done"))
    script = plan_of(None), take_over, says("Done.")
    session = await bench.run(*script, agent_quiet_after=0.2, **BY_WORKERS)
    assert set(session.outcomes) == {"ok"}
    assert session.result.status == "done"


async def test_a_resumed_session_resumes_each_worker_with_its_changes(bench, server):
    bench.commit_all()
    for number in (1, 2):
        server.child(worker(number), calls(write(str(number))), hangs(), says("Made."))
    async with bench.open(plan_of([], []), approval="auto", **BY_WORKERS) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: len(server.held) == 2)
        session.send(Interrupt())
        session_id = (await session.until("result")).session
    async with bench.open(says("Done."), resume=session_id) as session:
        session.send(DirectAgent(agent="I-001", action="resume"))
        await session.until("notice", lambda notice: "/implement" in notice.text)
        session.send(Implement())
        assert (await session.until("result")).status == "done"
    assert session.verdicts == {"I-001": "ok", "I-002": "ok"}
    assert states(session) == {"I-001": "done", "I-002": "done"}


async def test_an_outage_pauses_the_workers_and_fails_no_task(bench, server):
    server.child(worker(1), Fails(401), *makes(1))
    server.child(worker(2), *makes(2))
    script = plan_of([], []), Fails(401), says("Done.")
    async with bench.open(*script, parallel_agents=1, **BY_WORKERS) as session:
        assert (await session.turn()).status == "failed"
        assert states(session) == {"I-001": "pending"}
        session.send(Implement())
        assert (await session.until("result")).status == "done"


async def test_a_worker_that_bends_a_test_does_not_get_the_plan_done(bench, server):
    shop.open_shop(bench)
    server.child(worker(1), calls(call("read", path="test_total.py"), shop.BEND_RED_TEST))
    server.child(worker(1), says("It passes."))
    server.will(calls(plan(check("VC-001", "I-001", shop.CHECK))), *[says("Done.")] * 4)
    session = await bench.run(attended=False, approval="auto", **BY_WORKERS)
    assert (session.result.status, session.result.proof.verdict) == ("unfinished", "failing")
