"""A side question sees the conversation, costs money, and changes nothing else."""

from pilothouse.core.protocol.commands import SetBudget, Submit
from pilothouse.core.protocol.side_questions import AskSideQuestion
from support.script import Fails, bash, calls, says, write

SECRET = "ghp_" + "a1B2" * 9


async def ask(session, text="why so?"):
    """Returns the answer, or else the reason that there is none."""
    session.send(AskSideQuestion(text=text, ticket=7))
    handled = await session.until("command_handled", lambda event: event.ticket == 7)
    return handled.error or session.of("side_answer")[-1].text


async def test_it_extends_the_last_request_and_leaves_no_trace_but_its_cost(bench):
    async with bench.open(says("First."), says("Because."), says("Second.")) as session:
        await session.turn("one")
        assert await ask(session, f"why {SECRET}?") == "Because."
        await session.turn("two")
    first, side, second = bench.server.requests
    assert (side.system, side.body["tools"]) == (first.system, first.body["tools"])
    assert side.messages[:-1] == second.messages[:-1]
    assert "why [" in side.text
    assert SECRET not in side.text
    log = next(bench.home.glob("sessions/*/log.jsonl")).read_text()
    assert "Because" not in log
    assert "why [" not in log
    assert session.of("result")[-1].usage.input_tokens == first.tokens + side.tokens + second.tokens


async def test_it_is_answered_while_a_call_runs_and_its_own_calls_do_not_run(bench, each_wire):
    waiting = calls(bash("until test -e go; do sleep 0.02; done"))
    script = waiting, calls(write("side.txt")), says("It waits."), says("Done.")
    async with bench.open(*script, approval="auto") as session:
        session.send(Submit(text="wait"))
        await session.until("tool_started")
        assert await ask(session) == "It waits."
        bench.put("go")
        assert (await session.until("result")).text == "Done."
    assert not (bench.root / "side.txt").exists()
    _, side, told, last = bench.server.requests
    assert "has not finished" in side.text
    assert "has no tools" in told.text
    assert "has not finished" not in last.text


async def test_it_uses_up_the_budget_and_is_then_refused_without_a_question(bench):
    async with bench.open(says("Because.", input_tokens=49_000)) as session:
        session.send(SetBudget(limits={"tokens": "50000"}))
        assert await ask(session) == "Because."
        assert "Raise it with /budget" in await ask(session)
    assert (len(bench.server.requests), session.questions) == (1, [])


async def test_a_failure_says_why(bench):
    async with bench.open(Fails(400, "no such luck"), calls(bash("ls")), calls(bash("ls"))) as one:
        assert "no such luck" in await ask(one)
        assert "send a message instead" in await ask(one)
        assert "no room" in await ask(one, "word " * 200_000)
