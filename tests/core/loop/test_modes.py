import pytest

from pilothouse.core.protocol.commands import SetMode, Submit
from pilothouse.core.protocol.questions import Answer
from support.script import bash, call, calls, hangs, says, write


def switch(mode):
    return call("switch_mode", mode=mode, reason="I need to edit.")


@pytest.mark.parametrize("change", [write("a"), bash("python3 -c \"open('a', 'w')\"")])
async def test_plan_mode_refuses_changes_even_at_auto(bench, change):
    run = await bench.run(calls(change), says("OK."), mode="plan", approval="auto", sandbox=False)
    assert run.outcomes == ["refused"]
    assert not run.of("question_asked")
    assert not (bench.root / "a").exists()


async def test_a_change_in_ask_mode_asks_and_then_carries_on(bench):
    run = await bench.run(
        calls(write("a"), bash("ls")), says("OK."), mode="ask", answers=["switch"]
    )
    question = run.of("question_asked")[0].question
    assert (question.wanted, question.calls) == ("agent", ("write a", "bash ls"))
    assert run.outcomes == ["ok", "ok"]
    assert "agent mode" in bench.server.requests[-1].messages[-1].text


async def test_a_refused_switch_changes_nothing(bench):
    batch = calls(switch("agent"), write("a"))
    run = await bench.run(batch, says("OK."), mode="ask", answers=[("refuse", "Just explain.")])
    assert run.of("question_asked")[0].question.reason == "I need to edit."
    assert run.outcomes == ["refused", "skipped"]
    assert "Just explain." in run.outputs[0]
    assert [event.mode for event in run.of("mode_changed")] == ["ask"]


async def test_a_narrower_mode_needs_no_approval_and_binds_at_once(bench):
    run = await bench.run(calls(switch("plan"), write("a")), says("OK."))
    assert run.outcomes == ["ok", "refused"]
    assert not run.of("question_asked")


@pytest.mark.parametrize("attempt", [switch("agent"), write("a")])
async def test_with_nobody_to_ask_a_wider_mode_ends_the_turn(bench, attempt):
    run = await bench.run(calls(attempt, write("b")), mode="ask", attended=False)
    assert run.result.status == "needs_approval"
    assert "--mode agent" in run.result.reason
    assert run.outcomes == ["refused", "skipped"]


async def test_a_switch_by_hand_binds_the_reply_that_is_already_streaming(bench):
    reply = hangs("Writing.")
    reply.calls = (write("a"),)
    async with bench.open(reply, says("OK.")) as session:
        session.send(Submit(text="go"))
        await session.until("delta")
        session.send(SetMode(mode="plan"))
        await session.until("mode_changed")
        reply.hold.set()
        await session.until("result")
    assert session.outcomes == ["refused"]


async def test_only_a_listed_choice_for_the_open_question_counts(bench):
    async with bench.open(calls(write("a")), says("OK."), mode="ask") as session:
        session.send(Submit(text="go"))
        asked = await session.until("question_asked")
        session.send(Answer(question=asked.id + 1, choice="switch"))
        session.send(Answer(question=asked.id, choice="sure"))
        session.send(Answer(question=asked.id, choice="refuse"))
        session.send(Answer(question=asked.id, choice="switch"))
        await session.until("result")
    assert session.outcomes == ["refused"]
