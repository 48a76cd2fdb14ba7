import asyncio

import pytest

from pilothouse.core.protocol.commands import Interrupt, SetBudget, Submit
from pilothouse.core.protocol.questions import Answer
from support.bench import Sleep, eventually, json_lines
from support.script import bash, call, calls, child, delegate, hangs, says, write

PRICED = '[models."compat/mock"]\ninput_price = 1000\noutput_price = 1000\n'


def busy(steps, **more):
    return [calls(call("glob", pattern=f"*.{n}"), **more) for n in range(steps)]


async def test_a_step_beyond_the_limit_is_never_sent(bench, server):
    session = await bench.run(*busy(9), max_steps=3, answers=["stop"])
    assert session.result.status == "over_budget"
    assert len(server.requests) == 3
    (asked,) = session.questions
    assert (asked.resource, asked.used, asked.limit) == ("steps", 3, 3)


async def test_a_call_beyond_the_limit_does_not_run(bench):
    batch = calls(write("a"), write("b"), write("c"), write("d"))
    session = await bench.run(batch, max_tool_calls=2, answers=["stop"])
    assert session.outcomes == ["ok", "ok", "refused", "skipped"]
    assert sorted(path.name for path in bench.root.iterdir()) == ["a", "b"]


@pytest.mark.parametrize("limit", [{"max_tokens": "25k"}, {"max_cost": 25}])
async def test_a_request_that_would_not_fit_is_not_sent(bench, server, limit):
    bench.configure(PRICED)
    session = await bench.run(*busy(9, input_tokens=10_000), answers=["stop"], **limit)
    assert len(server.requests) == 2
    assert session.result.usage.input_tokens == 20_000


async def test_a_grant_raises_the_limit_by_what_was_given(bench, server):
    answers = [("extend", "many"), ("extend", "3"), "stop"]
    session = await bench.run(*busy(9), max_steps=2, answers=answers)
    assert [asked.limit for asked in session.questions] == [2, 2, 5]
    assert session.questions[1].problem
    assert len(server.requests) == 5


async def test_the_model_is_told_once_to_wrap_up_at_nine_tenths(bench, server):
    await bench.run(*busy(19), says("Done."), max_steps=20)
    assert [request.text.count("Wrap up") for request in server.requests[16:]] == [0, 0, 1, 1]


async def test_with_no_limit_a_turn_asks_after_the_usual_steps(bench, server, monkeypatch):
    monkeypatch.setattr("pilothouse.core.loop.budget.TURN_STEPS", 3)
    async with bench.open(*busy(2), says("One."), *busy(7)) as session:
        assert (await session.turn()).status == "done"
        assert (await session.turn("again", ["extend", "stop"])).status == "over_budget"
    assert len(server.requests) == 9
    assert "Wrap up" not in server.requests[-1].text


async def leave_only_a_moment(session):
    """A short limit from the start could run out before the work that it is to cut into."""
    session.send(SetBudget())
    used = (await session.until("budget_shown")).used["time"]
    session.send(SetBudget(limits={"time": f"{used + 0.1:.2f}s"}))


async def test_time_cuts_into_overlapping_tools(bench):
    one = Sleep()
    two = Sleep()
    batch = calls(bash(str(one)), bash(str(two)), write("late"))
    async with bench.open(batch, max_time="1h") as session:
        session.send(Submit(text="go"))
        await eventually(lambda: one.running and two.running)
        await leave_only_a_moment(session)
        await session.answer("stop")
        await session.until("result")
        await eventually(lambda: not (one.running or two.running))
    assert session.result.status == "over_budget"
    assert session.outcomes[:2] == ["interrupted"] * 2
    assert session.of("tool_started")[0].group
    assert not (bench.root / "late").exists()


async def test_time_cuts_into_a_reply_and_a_grant_asks_for_it_again(bench):
    async with bench.open(hangs("So"), says("Done."), max_time="1h") as session:
        session.send(Submit(text="go"))
        await session.until("delta")
        await leave_only_a_moment(session)
        await session.answer("extend", "1h")
        await session.until("result")
    assert (session.result.status, session.result.text) == ("done", "Done.")


async def test_time_spent_waiting_for_the_person_does_not_count(bench):
    async with bench.open(calls(write("a")), says("OK."), approval="ask") as session:
        session.send(Submit(text="go"))
        asked = await session.until("question_asked")
        session.send(SetBudget())
        before = (await session.until("budget_shown")).used["time"]
        session.send(SetBudget(limits={"time": f"{before + 0.2:.2f}s"}))
        await asyncio.sleep(0.4)
        session.send(SetBudget(limits={"time": "off"}))
        await session.until("budget_shown")
        assert (await session.until("budget_shown")).used["time"] == pytest.approx(before, abs=0.05)
        session.send(Answer(question=asked.id, choice="once"))
        assert (await session.until("result")).status == "done"


def test_a_headless_run_exits_5_and_can_be_resumed(bench, server):
    server.will(*busy(2), says("Done."))
    stopped = bench.headless("--max-steps", "2", "--approval", "auto", "--json", "go")
    assert stopped.returncode == 5
    assert json_lines(stopped.stdout)[-1]["status"] == "over_budget"
    resumed = bench.headless("--continue")
    assert (resumed.returncode, resumed.stdout) == (0, "Done.\n")


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--max-cost", "1", "no known price"),
        ("--max-steps", "0", "max"),
        ("--max-steps", "1.5", "max"),
        ("--max-time", "soon", "30m"),
        ("--max-cost", "nan", "max"),
    ],
)
def test_a_budget_that_cannot_be_kept_is_refused_at_the_start(bench, server, option, value, said):
    done = bench.headless(option, value, "go")
    assert done.returncode == 2
    assert said in done.stderr
    assert not server.requests


async def test_a_limit_on_cost_cannot_be_set_later_without_a_price(bench):
    async with bench.open(says("OK.")) as session:
        session.send(SetBudget(limits={"cost": "1"}))
        assert (
            "no known price" in (await session.until("notice", lambda n: n.level == "error")).text
        )
        assert (await session.turn()).status == "done"


async def test_children_share_one_limit_and_cause_one_question(bench, server):
    for id in "abc":
        server.child(f"do {id}", *busy(9))
    session = await bench.run(calls(delegate(*map(child, "abc"))), max_steps=7, answers=["stop"])
    assert sum(map(len, server.child_requests.values())) <= 6
    assert len(session.questions) == 1
    assert session.result.status == "over_budget"
    assert session.questions[0].used == 7
    assert {end.verdict for end in session.ends.values()} == {"failed"}


async def test_a_denial_stops_a_child_in_the_middle_of_a_tool(bench, server):
    sleep = Sleep()
    server.child("do a", calls(bash(str(sleep))))
    server.child("do b", *busy(9))
    async with bench.open(
        calls(delegate(child("a"), child("b"), child("c", after=["b"])))
    ) as session:
        held = hangs()
        server.parts["do b"].appendleft(held)
        held.calls = (call("glob", pattern="x"),)
        session.send(Submit(text="go"))
        await eventually(lambda: sleep.running and server.held)
        session.send(SetBudget(limits={"steps": "4"}))
        await session.until("budget_shown")
        held.hold.set()
        await session.answer("stop")
        assert (await session.until("result")).status == "over_budget"
        await eventually(lambda: not sleep.running)
        assert session.verdicts == {"a": "died", "b": "budget", "c": "dependency"}


async def test_a_grant_lets_every_waiting_child_go_on(bench, server):
    for id in "ab":
        server.child(f"do {id}", *busy(3), says("Found."))
    script = calls(delegate(child("a"), child("b"))), says("Done.")
    session = await bench.run(*script, max_steps=4, answers=[("extend", "20")])
    assert session.verdicts == {"a": "ok", "b": "ok"}
    assert session.result.status == "done"


async def test_escape_during_the_question_settles_everyone(bench, server):
    for id in "ab":
        server.child(f"do {id}", *busy(9))
    async with bench.open(calls(delegate(child("a"), child("b"))), max_steps=4) as session:
        session.send(Submit(text="go"))
        asked = await session.until("question_asked")
        session.send(Interrupt())
        assert (await session.until("result")).status == "interrupted"
        session.send(Answer(question=asked.id, choice="extend"))
        session.send(SetBudget())
        assert (await session.until("budget_shown")).limits == {"steps": 4}
    assert session.verdicts == {"a": "stopped", "b": "stopped"}


async def test_a_child_is_extended_by_itself_only_twice(bench, server):
    bench.put(".pilothouse/agents/brief.md", "---\nmax_steps: 2\ntools: glob\n---\nBe brief.")
    server.child("do a", *busy(9))
    session = await bench.use(delegate(child("a", "brief")))
    assert len(server.child_requests["do a"]) == 2 + 1 + 2
    assert not session.questions
    assert session.verdicts == {"a": "budget"}
    assert session.result.status == "done"


async def test_one_child_s_question_does_not_stop_the_clock_for_another(bench, server):
    server.child("do a", calls(call("read", path=str(bench.put(".env")))))
    server.child("do b", calls(bash(str(Sleep()))))
    script = calls(delegate(child("a"), child("b")))
    async with bench.open(script, max_time="2s", approval="ask") as session:
        session.send(Submit(text="go"))
        asked = await session.until("question_asked", lambda e: e.question.kind == "budget")
    assert asked.question.resource == "time"
