import asyncio
import json
import threading

import pytest

from pilothouse.core.protocol.commands import DirectAgent, Interrupt, SetSlots, Submit
from support.bench import Sleep, eventually
from support.script import Fails, bash, call, calls, child, delegate, hangs, says, words, write


def tools_of(request):
    return {tool["function"]["name"] for tool in request.body["tools"]}


async def test_a_chain_passes_results_on_and_each_child_starts_fresh(bench, server, each_wire):
    server.child("do a", says("It is in {outputs.b} and shop.py."))
    server.child("Check", says("Confirmed."))
    tasks = child("b", prompt="Check this: {outputs.a}"), child("a")
    session = await bench.use(delegate(*tasks))
    (asked,) = server.child_requests["Check"]
    assert asked.messages[-1].text.endswith("Check this: It is in {outputs.b} and shop.py.")
    assert len(asked.messages) == 1
    assert "Confirmed." in session.outputs[0]


@pytest.mark.parametrize(
    ("tasks", "said"),
    [
        ([child("a", after=["b"]), child("b", after=["a"]), child("c")], "wait for each other"),
        ([child("a", after=["a"])], "wait for each other"),
        ([child("a"), child("b", after=["x"])], "needs x"),
        ([child("a"), child("b", prompt="{outputs.x}")], "needs x"),
        ([child("a"), child("a")], "used twice"),
        ([child("a"), child("b", "scuot")], "reviewer, scout, worker. Others would be in"),
        ([child("a", output_schema={"type": "thing"})], "schema is not valid"),
        ([child("a", resume="nobody")], "No sub-agent called nobody"),
        ([child("../a")], "id"),
    ],
)
async def test_a_faulty_graph_starts_nothing(bench, tasks, said):
    session = await bench.use(delegate(*tasks))
    assert said in session.outputs[0]
    assert not session.of("agent_queued")


async def test_four_work_at_once_and_the_number_can_change_live(bench, server):
    held = [hangs("Found.") for _ in range(7)]
    server.child("do", *held)
    async with bench.open(calls(delegate(*map(child, "abcdefg"))), says("OK.")) as session:
        session.send(Submit(text="go"))
        for expected, slots in ((4, 6), (6, 6)):
            await eventually(lambda expected=expected: len(server.held) >= expected)
            await asyncio.sleep(0.1)
            assert len(server.held) == expected
            session.send(SetSlots(slots=slots))
        for reply in held:
            reply.hold.set()
        await session.until("result")
    assert list(session.verdicts.values()) == ["ok"] * 7


async def test_depth_ends_at_two_and_one_slot_is_enough(bench, server):
    server.child("do a", calls(delegate(child("b", "worker"))), says("Passed on."))
    server.child("do b", calls(write("made")), says("Made."))
    session = await bench.use(delegate(child("a", "worker")), parallel_agents=1)
    assert session.verdicts == {"a": "ok", "b": "ok"}
    assert session.ends["a"].files == ("made",)
    assert "agent" not in tools_of(server.child_requests["do b"][0])
    assert [event.under for event in session.of("agent_queued")] == [None, "a"]
    every = [*server.requests, *server.child_requests["do a"], *server.child_requests["do b"]]
    usage = session.result.usage
    assert (usage.input_tokens, usage.output_tokens) == (sum(r.tokens for r in every), 60)


async def test_a_scout_can_change_nothing(bench, server, with_and_without_sandbox):
    attempts = write("a"), bash("touch b"), call("switch_mode", mode="agent", reason="x")
    server.child("do a", *map(calls, attempts), says("No."))
    session = await bench.use(delegate(child("a")))
    assert list(bench.root.iterdir()) == []
    assert not session.questions


async def test_a_child_has_no_more_rights_than_its_parent(bench, server):
    server.child("do a", calls(write("docs/a")), says("No."))
    session = await bench.use(delegate(child("a", "worker")), deny=["edit(docs/**)"])
    assert session.verdicts == {"a": "unchanged"}
    assert not (bench.root / "docs").exists()
    session = await bench.use(delegate(child("a", "worker")), mode="plan", attended=False)
    assert not session.of("agent_queued")


async def test_a_child_s_approvals_and_questions_carry_its_name(bench, server):
    asks = call("ask_user", question="Which?", options=["A", "B"], recommended="A")
    server.child("do a", calls(asks, write("a")), says("Made."))
    session = await bench.use(
        delegate(child("a", "worker")), approval="ask", answers=[("answer", "B"), "once"]
    )
    assert [event.agent for event in session.of("question_asked")] == ["a", "a"]
    assert "B" in server.child_requests["do a"][1].text
    assert (bench.root / "a").exists()


async def test_a_background_child_reports_back_by_itself(bench, server):
    held = hangs("It is in shop.py.")
    server.child("do a", held)
    script = calls(delegate(child("a"), background=True)), says("Waiting."), says("Thanks.")
    async with bench.open(*script) as session:
        session.send(Submit(text="go"))
        await session.until("waiting")
        held.hold.set()
        assert (await session.until("result")).text == "Thanks."
    assert len(server.requests) == 3
    assert "It is in shop.py." in server.requests[2].messages[-1].text


@pytest.mark.parametrize(
    ("task", "script", "cause"),
    [
        ({"check": "test -f b"}, [calls(write("a")), says("All checks pass!")], "check"),
        ({}, [says("I made the change.")], "unchanged"),
        ({"files": ["b"]}, [calls(write("a")), says("Made b.")], "missing_file"),
        ({"agent": "scout", "output_schema": {"type": "array"}}, [says("{}")] * 2, "schema"),
        ({"agent": "scout"}, [says("")] * 9, "empty"),
        ({}, [Fails(401, "Bad key")], "provider"),
    ],
)
async def test_a_child_s_word_counts_for_nothing(bench, server, quick_retries, task, script, cause):
    server.child("do a", *script)
    session = await bench.use(delegate(child("a", "worker") | task, child("b", after=["a"])))
    assert session.verdicts == {"a": cause, "b": "dependency"}
    assert session.outcomes == ["failed"]
    assert session.outputs[0].startswith(f"Root cause: a: failed ({cause})")


async def test_a_passing_check_is_the_only_proof(bench, server):
    server.child("do a", calls(write("a")), says("Made."))
    server.child("do b", says("Seen."))
    session = await bench.use(delegate(child("a", "worker", check="test -f a"), child("b")))
    assert "a: ok, its check passed" in session.outputs[0]
    assert "b: ok, not checked" in session.outputs[0]


async def test_a_check_passes_the_gates_like_any_command(bench, server):
    server.child("do a", says("Seen."))
    session = await bench.use(delegate(child("a", check="touch x")), deny=["bash(touch *)"])
    assert session.ends["a"].verdict == "failed"
    assert not (bench.root / "x").exists()


async def test_output_that_misses_its_schema_gets_one_more_try(bench, server):
    server.child("do a", says("Two files."), says('Here:\n```json\n["a", "b"]\n```'))
    session = await bench.use(delegate(child("a", output_schema={"type": "array"})))
    assert json.loads(session.ends["a"].text) == ["a", "b"]


async def test_a_real_failure_outranks_a_sibling_s_partial(bench, server):
    server.child("do a", calls(write("a")), Fails(401))
    server.child("do b", says("Nothing to do."))
    session = await bench.use(delegate(child("a", "worker"), child("b", "worker")))
    assert [end.verdict for end in session.ends.values()] == ["partial", "failed"]
    assert session.outputs[0].startswith("Root cause: b")
    assert "no hand-off" in session.outputs[0]


async def test_a_large_result_comes_back_as_a_file(bench, server):
    server.child("do a", says(words(9000)))
    session = await bench.use(delegate(child("a")))
    (saved,) = bench.home.glob("sessions/*/outputs/*")
    assert len(session.outputs[0]) < 9000
    assert str(saved) in session.outputs[0]
    assert saved.read_text().strip() == words(9000)


async def test_a_child_whose_log_cannot_be_stored_does_not_start(bench, server):
    async with bench.open(says("Hello."), calls(delegate(child("a"))), says("OK.")) as session:
        await session.turn()
        (bench.log.parent / "agents").write_text("in the way")
        await session.turn()
    assert session.verdicts == {"a": "setup"}
    assert len(server.requests) == 2
    assert "Cannot save the session" in session.result.reason


async def test_a_child_can_be_steered_stopped_and_resumed_from_its_log(bench, server):
    sleep = Sleep()
    held = hangs()
    held.calls = (call("glob", pattern="*"),)
    server.child("do a", held, calls(bash(str(sleep))), says("Found it."))
    async with bench.open(calls(delegate(child("a"))), says("Stopped."), says("Good.")) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: server.held)
        session.send(DirectAgent(agent="a", action="steer", text="Look in docs."))
        session.send(DirectAgent(agent="a", action="watch"))
        await session.until("agent_events")
        held.hold.set()
        await eventually(lambda: sleep.running)
        session.send(DirectAgent(agent="a", action="stop"))
        await session.until("result")
        assert session.verdicts == {"a": "stopped"}
        await eventually(lambda: not sleep.running)
        session.send(DirectAgent(agent="a", action="resume", text="Try again."))
        await session.until("result")
    last = server.child_requests["do a"][-1].text
    assert all(text in last for text in ("do a", "Look in docs.", "interrupted", "Try again."))
    assert session.verdicts == {"a": "ok"}
    assert "Found it." in server.requests[-1].text


async def test_stopping_a_parent_settles_every_descendant(bench, server):
    sleep = Sleep()
    server.child("do a", calls(delegate(child("b"), child("c"))))
    server.child("do b", calls(bash(str(sleep))))
    async with bench.open(
        calls(delegate(child("a", "worker"))), says("OK."), parallel_agents=1
    ) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: sleep.running)
        session.send(DirectAgent(agent="a", action="stop"))
        await session.until("result")
    assert session.verdicts == dict.fromkeys("abc", "stopped")
    await eventually(lambda: not sleep.running)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("moment", ["tool_started", "agent_queued", "agent_started", "agent_spent"])
async def test_a_stop_during_dispatch_leaves_nothing(bench, server, moment, background):
    bench.commit_all()
    sleep = Sleep()
    server.child("do", *[calls(write("a"), bash(str(sleep)))] * 6)
    tasks = [child(id, "worker") for id in "abcdef"]
    async with bench.open(calls(delegate(*tasks, background=background)), hangs()) as session:

        def interrupt_at_the_moment(event):
            if event.type == moment:
                session.send(Interrupt())

        session.engine.journal.watchers.append(interrupt_at_the_moment)
        assert (await session.turn()).status == "interrupted"
        queued = sorted(event.agent for event in session.of("agent_queued"))
        ended = sorted(event.agent for event in session.of("agent_finished"))
        assert queued == ended
        assert set(session.verdicts.values()) <= {"stopped"}
        await eventually(lambda: not sleep.running)
        assert not list(bench.home.glob("worktrees/*"))
        assert len(bench.git("worktree", "list").splitlines()) == 1


async def test_children_really_overlap(bench, server):
    meeting = threading.Barrier(3, timeout=20)
    server.child("do", *[lambda _: says(f"Number {meeting.wait()}.")] * 3)
    session = await bench.use(delegate(*map(child, "abc")))
    assert set(session.verdicts.values()) == {"ok"}


CLAUDE_AGENT = """﻿---\r
name: Code-Reader\r
description: Use when: anything is unclear. <example>user: "why?"</example>\r
tools: Read, Grep, Bash(git log:*), NotebookEdit\r
model: sonnet\r
color: blue\r
---\r
You read $5 worth of code.\r
"""


async def test_an_agent_written_for_claude_code_works(bench, server):
    bench.put(".claude/agents/reader.md", CLAUDE_AGENT)
    bench.put(".claude/agents/broken.md", "---\nmax_steps: lots\n---\n")
    server.child("do a", says("Read."))
    session = await bench.use(delegate(child("a", "code-reader")))
    (request,) = server.child_requests["do a"]
    assert tools_of(request) == {"read", "grep", "bash"}
    assert "$5 worth" in request.system
    assert request.body["model"] == "mock"
    assert "broken.md: max_steps" in session.notices
    assert "Use when: anything is unclear" in json.dumps(server.requests[0].body["tools"])


async def test_a_definition_chooses_its_model_its_fallback_and_a_forked_context(bench, server):
    fields = "model: compat/other\nfallback_models: [compat/mock]\ncontext: fork\ntools: read"
    bench.put(".pilothouse/agents/scout.md", f"---\n{fields}\n---\nOur own scout.")
    server.child("do a", Fails(402), says("Read."))
    await bench.use(delegate(child("a")), prompt="The secret word is plum.")
    first, second = server.child_requests["do a"]
    assert (first.body["model"], second.body["model"]) == ("other", "mock")
    assert "plum" in first.text
    assert "Our own scout." in first.system


@pytest.mark.parametrize(
    ("field", "has"),
    [
        ("tools: []", False),
        ("disallowedTools: mcp__db", False),
        ("tools: mcp__db", True),
        ("tools:", True),
    ],
)
async def test_a_definition_grants_no_more_than_it_says(bench, field, has):
    bench.put(".claude/agents/a.md", f"---\n{field}\n---\n")
    async with bench.open() as session:
        kind = session.engine.dispatcher.runtime.shared.pool.definitions.named("a")
    assert kind.allows("mcp__db__drop", "mcp__db") == has
