import re
import statistics
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.context.compaction import cut_point, transcript
from pilothouse.core.messages.tokens import text_tokens
from pilothouse.core.messages.types import Assistant, ToolResult, User
from pilothouse.core.protocol.commands import Compact, Interrupt, Submit
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.session.history import HistoryItem
from support.script import Fails, bash, call, calls, check, hangs, plan, says, task, words, write

# For the tests that run many commands: neither the sandbox nor a question slows each one.
UNCONFINED = {"sandbox": False, "approval": "auto"}


def bulk(steps, length=250):
    """Replies that masking cannot shrink, with output that it can."""
    return [
        calls(bash(f"seq {n}000 {n}400"), bash(f"seq {n}500 {n}900"), text=words(length))
        for n in range(1, steps + 1)
    ]


def outputs(steps):
    return [calls(bash(f"seq {n}000 {n}900")) for n in range(1, steps + 1)]


async def test_a_long_run_compacts_by_itself_and_keeps_the_request_and_the_plan(bench):
    bench.server.window = 8000
    script = [
        calls(plan(check("VC-001", "I-001", "test -d ."))),
        calls(task("I-001", "in_progress")),
    ]
    script += [calls(write("made.txt")), *bulk(15), calls(task("I-001", "done")), says("Done.")]
    run = await bench.run(*script, prompt="Never touch vendor/.", approve_plan=True)
    assert run.result.status == "done"
    compactions = run.of("compacted")
    assert 2 <= len(compactions) <= 9
    assert all(event.tokens_after < 0.7 * event.tokens_before for event in compactions)
    assert max(request.tokens for request in bench.server.requests) < 8000 * 0.85
    summary = bench.server.requests[-1].messages[0].text
    for kept in ("Never touch vendor/.", "I-001 [in_progress]", "older work", "made.txt"):
        assert kept in summary
    assert "1000" in bench.server.summary_requests[0].text


async def test_the_count_comes_from_the_provider(bench):
    heavy = calls(bash("true"), input_tokens=190_000)
    run = await bench.run(*bulk(2), heavy, says("Done."))
    assert run.of("compacted")[0].tokens_before > 190_000


async def test_a_final_answer_over_the_threshold_restarts_nothing(bench):
    run = await bench.run(*bulk(1), says("Done.", input_tokens=199_000))
    assert run.result.status == "done"
    assert not run.of("compacted")


async def test_an_overflow_teaches_the_window_and_the_step_is_retried(bench, each_wire):
    bench.server.window = 6000
    bench.server.tells_window = False
    run = await bench.run(*bulk(8), says("Done."))
    assert run.result.status == "done"
    assert "summary" in {event.method for event in run.of("compacted")}
    assert run.of("context_measured")[-1].window <= 6000
    assert "--context-window" in run.notices


async def test_the_count_that_an_overflow_corrects_is_the_same_after_a_resume(bench):
    async with bench.open(Fails(400, "prompt is too long: 31000 tokens > 30000 maximum")) as first:
        await first.turn()
        count = first.engine.journal.state.history.provider_count
    async with bench.open(resume=first.engine.journal.session) as resumed:
        assert count.tokens == 30000
        assert resumed.engine.journal.state.history.provider_count == count


async def test_it_succeeds_when_the_summariser_fails(bench):
    bench.server.window = 8000
    bench.server.summary = Fails(400)
    run = await bench.run(*bulk(8), says("Done."), prompt="Keep me.")
    assert run.result.status == "done"
    assert "without the model's summary" in run.notices
    assert "Keep me." in bench.server.requests[-1].messages[0].text


async def test_a_rambling_summary_is_held_to_its_share(bench):
    bench.server.window = 8000
    bench.server.summary = says(words(5000))
    run = await bench.run(*bulk(8), says("Done."))
    preamble = bench.server.requests[0].tokens
    summaries = [event for event in run.of("compacted") if event.method == "summary"]
    assert summaries
    assert all(event.tokens_after < (preamble + 8000) / 2 for event in summaries)
    assert run.result.status == "done"


async def test_compacting_by_hand_leaves_the_mode_and_the_draft_alone(bench):
    script = says(words(900)), calls(plan()), calls(write("a")), says("OK.")
    async with bench.open(*script, mode="plan") as session:
        await session.turn()
        session.send(Submit(text="plan it"))
        await session.until("question_asked")
        session.send(Interrupt())
        await session.until("result")
        session.send(Compact(focus="the parser"))
        await session.until("compacted")
        await session.until("result")
        assert (await session.turn("and?")).status == "needs_approval"
    assert "the parser" in bench.server.summary_requests[0].system
    summary = bench.server.requests[-1].messages[0].text
    assert "not approved" in summary
    assert "plan mode" in summary
    assert session.outcomes[-1] == "refused"


async def test_compacting_an_empty_session_says_so(bench):
    async with bench.open() as session:
        session.send(Compact())
        await session.until("result")
    assert "too little history" in session.notices


async def test_a_resumed_session_starts_from_its_summary(bench):
    bench.server.window = 8000
    await bench.run(*bulk(8), says("Done."))
    before = bench.server.requests[-1].messages
    await bench.run(says("Hi."), latest=True)
    assert bench.server.requests[-1].messages[: len(before)] == before


async def test_a_message_too_long_for_the_window_fails_and_the_session_goes_on(bench):
    bench.server.window = 8000
    async with bench.open(says("Better.")) as session:
        result = await session.turn("word " * 20_000)
        assert result.status == "failed"
        assert "Shorten the message" in result.reason
        assert (await session.turn("a short one")).status == "done"


async def test_a_window_too_small_for_the_tools_is_refused_plainly(bench):
    run = await bench.run(context_window=1500)
    assert run.result.status == "failed"
    assert "too small" in run.result.reason


async def test_old_output_is_masked_first_and_can_be_recalled_by_its_id(bench):
    bench.server.window = 16_000

    def fetch(request):
        return calls(
            call("recall", id=re.search(r"Masked: bash seq 1000.*id (\d+)", request.text)[1])
        )

    run = await bench.run(*outputs(14), fetch, says("Done."))
    assert {event.method for event in run.of("compacted")} == {"mask"}
    assert not bench.server.summary_requests
    assert "1000\n1001" in run.outputs[-1]


async def test_in_a_large_window_nearly_every_request_extends_the_last(bench):
    bench.server.window = 64_000
    await bench.run(*outputs(90), says("Done."), **UNCONFINED)
    sent = [request.messages for request in bench.server.requests]
    assert 0.95 <= statistics.mean(new[: len(old)] == old for old, new in pairwise(sent)) < 1


@pytest.mark.parametrize("window", [8000, 32_000, 1_000_000])
async def test_no_batch_can_overflow_the_window(bench, window):
    bench.server.window = window
    bench.put("wide", "語" * 50_000)
    batch = [call("read", path="wide"), *(bash(f"seq {n} 90000") for n in range(11))]
    run = await bench.run(calls(*batch), calls(*batch[::-1]), says("Done."), **UNCONFINED)
    assert run.result.status == "done"
    assert run.of("context_measured")[-1].window == window
    assert all("90000" in output or "語" in output for output in run.outputs)


async def test_the_ledger_serves_alone_and_is_rebuilt_each_time(bench):
    bench.server.window = 16_000
    bench.put("../.gitconfig", "[user]\nname = T\nemail = t@example.com")
    bench.put("seen.txt")
    bench.commit_all()
    first = call("read", path="seen.txt"), bash("sleep 99", background=True), write("made.txt")
    ask = call("ask_user", question="Tabs?", options=["Sí", "No"], recommended="No")
    script = [calls(*first, ask, bash("git add . && git commit -qm 'Add made'"))]
    script += [calls(bash("cat later")), calls(bash("cat never")), *bulk(9, 900), says("One.")]
    script += [calls(write("later"), bash("cat later")), *bulk(9, 900), says("Two.")]
    async with bench.open(*script, summarise=False) as session:
        await session.turn("Не трогай vendor/.", answers=[("answer", "Sí")])
        assert "`cat later`" in [e.summary for e in session.of("compacted") if e.summary][-1]
        await session.turn("常に日本語で。")
    summary = bench.server.requests[-1].messages[0].text
    kept = "Не трогай vendor/.", "常に日本語で。", "Tabs? → Sí", "seen.txt", "made.txt", " Add made"
    assert all(text in summary for text in (*kept, "job 1: sleep 99", "never: No such file"))
    assert "`cat later`" not in summary
    assert not bench.server.summary_requests
    preamble = bench.server.requests[0].tokens * 4 / 3.5
    limit = 16_000 * 0.8
    assert all(
        e.tokens_after <= preamble + 0.4 * (limit - preamble) for e in session.of("compacted")
    )


async def test_a_slow_summariser_is_not_waited_for(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.loop.compaction.SUMMARY_TIMEOUT", 0.05)
    bench.server.window = 8000
    bench.server.summary = hangs()
    run = await bench.run(*bulk(9), says("Done."))
    assert run.result.status == "done"
    assert "too long" in run.notices


async def test_keep_leaves_the_last_turns_as_they_are(bench):
    async with bench.open(*[says(f"Reply {n}. {words(500)}") for n in range(5)]) as session:
        for number in range(4):
            await session.turn(f"turn {number}")
        session.send(Compact(keep=2))
        await session.until("result")
        await session.turn()
    assert [f"Reply {n}." in bench.server.requests[-1].text for n in range(4)] == [
        False,
        False,
        True,
        True,
    ]


async def test_the_guess_is_calibrated_by_the_provider_s_count(bench):
    bench.server.window = 32_000
    bench.server.bytes_per_token = 1.6
    run = await bench.run(*bulk(30), says("Done."))
    assert run.of("compacted")
    assert bench.server.overflows == 0


def test_a_cut_prefers_the_end_of_a_task():
    items = [HistoryItem(n, Assistant(()) if n % 2 else User("u"), 10) for n in range(200)]
    assert (cut_point(items, 2000), cut_point(items, 2000, task_ended=190)) == (176, 190)


SIZES = st.integers(1, 900)


@given(st.lists(st.one_of(SIZES, st.lists(SIZES, max_size=4)), max_size=12), st.integers(50, 5000))
def test_a_cut_never_parts_a_call_from_its_result(steps, room):
    items = []
    for step in steps:
        if isinstance(step, int):
            items.append(HistoryItem(len(items), User("u"), step))
            continue
        batch = tuple(ToolCall(id="c", name="read", arguments={}) for _ in step)
        items.append(HistoryItem(len(items), Assistant(batch), 20))
        items += [HistoryItem(len(items), ToolResult("c", "read", "r"), size) for size in step]
    kept = items[cut_point(items, room) :]
    assert not (kept and isinstance(kept[0].message, ToolResult))
    assert len(kept) <= 1 or sum(item.tokens for item in kept) <= room * 0.6


@given(
    st.lists(st.integers(0, 20_000), max_size=60), st.integers(300, 8000), st.sampled_from("a語")
)
def test_the_summariser_is_never_sent_more_than_its_window(lengths, tokens, letter):
    items = [HistoryItem(0, User(letter * length), 0) for length in lengths]
    assert text_tokens(transcript(items, tokens)) <= tokens * 1.1 + 20
