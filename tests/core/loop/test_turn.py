import asyncio
import itertools
import platform
from contextlib import suppress
from datetime import date

import pytest

from pilothouse.core.protocol.commands import Interrupt, SetMode, SetModel, Submit
from support.bench import Sleep, eventually
from support.script import Call, Fails, bash, call, calls, hangs, says, write
from support.wires import PROVIDERS


async def test_a_reply_streams_and_is_logged_whole(bench, each_wire):
    run = await bench.run(says("Hello there, world.", thinking="Let me see.", input_tokens=321))
    streamed = {
        part: "".join(delta.text for delta in run.of("delta") if delta.part == part)
        for part in ("thinking", "text")
    }
    assert streamed == {"thinking": "Let me see.", "text": "Hello there, world."}
    assert (run.result.status, run.result.text) == ("done", "Hello there, world.")
    assert (run.result.usage.input_tokens, run.result.usage.output_tokens) == (321, 10)
    assert run.result.cost_usd is None
    assert '"delta"' not in bench.log.read_text()


async def test_the_system_prompt_gives_the_date_the_system_and_the_folder(bench):
    before = date.today()
    await bench.run(says("Hi."))
    system = bench.server.requests[0].system
    assert str(before) in system or str(date.today()) in system
    assert platform.system().replace("Darwin", "macOS") in system
    assert str(bench.root) in system


async def test_each_request_extends_the_last_one(bench, each_wire):
    bench.put("a")
    script = calls(call("read", path="a"), thinking="Hm."), calls(write("b")), says("A"), says("B")
    async with bench.open(*script) as session:
        await session.turn()
        session.send(SetMode(mode="plan"))
        await session.turn("again")
    requests = bench.server.requests
    for earlier, later in itertools.pairwise(requests):
        assert (later.system, later.body["tools"]) == (earlier.system, earlier.body["tools"])
        assert later.messages[: len(earlier.messages)] == earlier.messages
    assert "plan mode" in requests[-1].messages[-2].text


async def test_a_message_typed_during_a_run_arrives_at_the_next_step(bench, each_wire):
    waiting = bash("while [ ! -e go ]; do sleep 0.01; done")
    async with bench.open(calls(waiting, write("b")), says("Noted.")) as session:
        session.send(Submit(text="start"))
        await session.until("tool_started")
        session.send(Submit(text="use tabs"))
        await session.until("message_queued")
        bench.put("go")
        await session.until("result")
    last = bench.server.requests[-1].messages
    assert [message.role for message in last] == ["user", "assistant", "tool", "tool", "user"]
    assert last[-1].text == "use tabs"


async def test_a_message_typed_during_the_final_answer_is_still_answered(bench):
    final = hangs("All done.")
    async with bench.open(final, says("And that too.")) as session:
        session.send(Submit(text="start"))
        await session.until("delta")
        session.send(Submit(text="one more thing"))
        await session.until("message_queued")
        final.hold.set()
        assert (await session.until("result")).text == "And that too."


async def test_an_interrupted_stream_keeps_its_text_and_returns_what_was_queued(bench, each_wire):
    async with bench.open(hangs("Half"), says("Fine.")) as session:
        session.send(Submit(text="start"))
        await session.until("delta")
        session.send(Submit(text="never delivered"))
        session.send(Interrupt())
        assert (await session.until("result")).status == "interrupted"
        assert session.of("messages_returned")[0].texts == ("never delivered",)
        await session.turn("next")
    assert [m.text for m in bench.server.requests[-1].messages] == ["start", "Half", "next"]


async def test_an_interrupt_ends_a_command_and_all_its_children(bench, with_and_without_sandbox):
    child = Sleep()
    stubborn = f"trap '' TERM; echo started; {child} & wait"
    async with bench.open(calls(bash(stubborn), write("later")), says("OK.")) as session:
        session.send(Submit(text="start"))
        await session.until("output")
        await eventually(lambda: child.running)
        session.send(Interrupt())
        assert (await session.until("result")).status == "interrupted"
        await eventually(lambda: not child.running)
        assert session.outcomes == ["interrupted", "skipped"]
        assert session.outputs[0].startswith("started\n")
        assert (await session.turn("next")).status == "done"
    assert not (bench.root / "later").exists()


async def test_an_interrupt_is_not_lost_while_something_in_the_turn_times_out(bench):
    """A library cancels the turn's task for a moment, as it also does at each new connection."""
    timed_out = asyncio.Event()

    async def work():
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                try:
                    await asyncio.Event().wait()
                finally:
                    timed_out.set()
                    await asyncio.sleep(1)
        await asyncio.Event().wait()

    async with bench.open() as session:
        await session.engine.dispatcher._runner.start(work)
        await timed_out.wait()
        session.send(Interrupt())
        assert (await session.until("result")).status == "interrupted"


async def test_an_interrupt_straight_after_a_message_still_gives_a_result(bench):
    async with bench.open(hangs()) as session:
        for command in (Submit(text="start"), Interrupt(), Interrupt()):
            session.send(command)
        assert (await session.until("result")).status == "interrupted"


async def test_a_failed_request_hands_the_message_back_and_does_not_double_it(bench):
    async with bench.open(Fails(401, {"error": {"message": "no"}}), says("Hi.")) as session:
        assert (await session.turn("my words")).status == "failed"
        assert session.of("messages_returned")[0].texts == ("my words",)
        await session.turn("my words")
    assert [message.text for message in bench.server.requests[-1].messages] == ["my words"]


@pytest.mark.parametrize("id", ["", "call_0"])
async def test_missing_or_repeated_call_ids_are_made_unique(bench, each_wire, id):
    batch = calls(Call("glob", {"pattern": "*"}, id), Call("glob", {"pattern": "*"}, id))
    run = await bench.run(batch, batch, says("OK."))
    assert len({event.call_id for event in run.of("tool_finished")}) == 4


async def test_nul_and_lone_surrogates_are_cleaned_everywhere(bench, each_wire):
    batch = calls(write("a", "x\ud800y"), bash(r"printf 'p\0q\xff'"), text="so\0 \udc00")
    run = await bench.run(batch, says("OK."), prompt="a\0b\udcff")
    assert (run.result.status, run.outcomes) == ("done", ["ok", "ok"])
    assert (bench.root / "a").read_text() == "x\ufffdy"


async def test_a_change_of_provider_keeps_the_history_valid(bench):
    async with bench.open(calls(write("a"), thinking="Hm."), says("A"), says("B")) as session:
        await session.turn()
        session.send(SetModel(model="anthropic/mock", base_url=bench.server.url))
        assert (await session.turn("again")).text == "B"
    assert "anthropic-version" in bench.server.requests[-1].headers


@pytest.mark.parametrize("provider", PROVIDERS[:3])  # Gemini sends only whole calls.
async def test_a_reply_at_the_token_limit_is_flagged_and_its_cut_call_does_not_run(bench, provider):
    bench.provider = provider
    cut = calls(Call("write", '{"path": "a", "content": "hal'), stop="length")
    run = await bench.run(cut, says("OK."))
    assert run.outcomes == ["failed"]
    assert run.of("tool_started")[0].arguments == '{"path": "a", "content": "hal'
    assert "cut off" in run.outputs[0]
    assert "token limit" in run.notices
    assert not (bench.root / "a").exists()


async def test_a_refusal_by_the_model_is_not_done(bench, each_wire):
    run = await bench.run(says("I cannot.", stop="content_filter"))
    assert run.result.status == "failed"
