from pathlib import Path

import pytest

import pilothouse.core
from pilothouse.core import (
    Notice,
    Question,
    Result,
    ToolError,
    ToolFinished,
    UserError,
    open_session,
)
from support import shop
from support.bench import eventually
from support.script import call, calls, hangs, says, write


def opened(bench, **given):
    settings = {"model": "compat/mock", "base_url": bench.server.url} | given.pop("settings", {})
    return open_session(bench.root, environ=bench.environ, settings=settings, **given)


def test_the_public_names_are_these():
    names = "Caution Event Notice Proof Question Result Session Text ToolError ToolFinished"
    assert pilothouse.core.__all__ == [*names.split(), "ToolStarted", "UserError", "open_session"]
    assert all(getattr(pilothouse.core, name) for name in pilothouse.core.__all__)


async def test_a_session_takes_several_turns_and_can_be_resumed(bench, server):
    server.will(says("One."), says("Two."), says("Three."))
    async with opened(bench) as session:
        for text in ("One.", "Two."):
            session.send("go")
            assert (await session.result()).text == text
        assert [event async for event in session.events()] == []
    with pytest.raises(UserError, match="closed"):
        session.send("go")
    async with opened(bench, resume=session.id) as session:
        session.send("more")
        assert (await session.result()).output_tokens == 30 and "One." in server.requests[-1].text


async def test_a_question_waits_for_its_answer_and_trust_never_holds_up_the_start(bench, server):
    bench.put(".mcp.json", "{}")
    server.will(calls(write("a")), says("OK."))
    async with opened(bench, questions=True, settings={"approval": "ask"}) as session:
        session.send("go")
        events = []
        async for event in session.events():
            events.append(event)
            if isinstance(event, Question):
                assert (event.kind, event.details["subject"]) == ("tool", "a")
                with pytest.raises(UserError, match="Choose from"):
                    session.answer(event, "yes")
                session.answer(event, "refuse", "Not today.")
    assert isinstance(events[0], Notice) and isinstance(events[-1], Result)
    assert "Not today." in server.requests[-1].text


async def test_an_added_tool_is_checked_gated_and_may_fail(bench, server):
    async def price(item: str, count: int = 1):
        if item == "gold":
            raise ToolError("Not for sale.")
        return {"total": 6 // count}

    def order(item: str):
        raise AssertionError("It ran in plan mode.")

    asked = [{"item": "tea", "count": n} for n in (2, "many", 0)] + [{"item": "gold"}]
    server.will(calls(*(call("price", **one) for one in asked), call("order", item="x")), says("."))
    async with opened(bench, settings={"mode": "plan"}) as session:
        session.add_tool(price, read_only=True)
        session.add_tool(order)
        session.send("go")
        said = [e.output async for e in session.events() if isinstance(e, ToolFinished)]
    wanted = '{"total":3}', "Bad arguments", "ZeroDivision", "Not for sale.", "read-only"
    assert all(part in text for part, text in zip(wanted, said, strict=True))


async def test_a_running_turn_can_be_interrupted(bench, server):
    server.will(hangs())
    async with opened(bench) as session:
        session.send("go")
        await eventually(lambda: server.held)
        session.interrupt()
        assert (await session.result()).status == "interrupted"


async def test_misuse_is_an_error_and_never_a_wait(bench):
    def read(path: Path): ...
    def spread(*words): ...
    def odd(session: UserError): ...

    async with opened(bench) as session:
        for function in (read, spread, odd, lambda: 1):
            with pytest.raises(UserError):
                session.add_tool(function)
        for act in (lambda: None, lambda: session.send(" "), lambda: session.start_workflow("no")):
            act()
            with pytest.raises(UserError):
                await session.result()
    for settings, said in (({"model": None}, "No model"), ({"aproval": "auto"}, "Did you mean")):
        with pytest.raises(UserError, match=said):
            async with opened(bench, settings=settings):
                pass


async def test_a_question_that_result_cannot_answer_leaves_the_session_in_step(bench, server):
    server.will(calls(write("a")), says("Two."))
    async with opened(bench, questions=True, settings={"approval": "ask"}) as session:
        session.send("one")
        with pytest.raises(UserError, match="asked a question"):
            await session.result()
        session.send("two")
        assert (await session.result()).text == "Two."


async def test_a_result_carries_the_verdict_of_the_given_check(bench, server):
    shop.open_shop(bench)
    server.will(says("Hello."), calls(shop.FIX), says("Fixed."))
    async with opened(bench, check=shop.CHECK) as session:
        session.send("hello")
        assert (await session.result()).proof is None
        session.send("fix the discount")
        result = await session.result()
    assert result.proof.verdict == "proved"
    assert result.proof.proved_by == ("test_total::Total::test_discount",)

    released = ("status", "text", "reason", "input_tokens", "output_tokens", "cost_usd")
    assert {result} == {Result(**{name: getattr(result, name) for name in released})}
