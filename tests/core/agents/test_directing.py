"""A parent's model directs its sub-agents, and they ask it before they ask the person."""

import pytest

from pilothouse.core.protocol.commands import Interrupt, Submit
from support.bench import Sleep, eventually
from support.script import bash, call, calls, child, delegate, hangs, says, write

ASK = call("ask_parent", question="Tabs or spaces?", options=["tabs"], recommended="spaces")


def control(action, **more):
    return call("agent_control", action=action, **more)


def in_background(*ids):
    return calls(delegate(*map(child, ids), background=True))


def last_heard(server, words):
    return server.child_requests[words][-1].messages[-1].text


async def test_a_wait_for_any_gives_the_first_outcome_and_no_outcome_comes_twice(bench, server):
    server.child("do a", says("Found A."))
    server.child("do b", hangs())
    script = (
        in_background("a", "b"),
        calls(control("wait", any=True)),
        calls(control("wait", id="b", timeout=0.01), control("list"), control("stop")),
        says("Done."),
    )
    session = await bench.run(*script)
    _, first, timed_out, listed, stopped = session.outputs
    assert "Found A." in first
    assert "b (scout), after" in first
    assert "have passed" in timed_out
    assert "a (scout): ok" in listed
    assert "b: stopped" in stopped
    assert server.requests[-1].text.count("Found A.") == 1
    assert session.verdicts == {"a": "ok", "b": "stopped"}


async def test_a_steer_reaches_one_at_work_and_one_that_has_not_begun(bench, server):
    held = hangs("Looking.")
    server.child("do a", held, says("Looked in lib."))
    server.child("do b", says("Looked in lib too."))
    script = in_background("a", "b"), (steer := hangs()), calls(control("wait")), says("Done.")
    steer.calls = (control("steer", text="Look in lib."),)
    async with bench.open(*script, parallel_agents=1) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: len(server.held) == 2)
        steer.hold.set()
        await session.until("tool_finished", lambda event: event.name == "agent_control")
        held.hold.set()
        await session.until("result")
    assert "Look in lib." in last_heard(server, "do a")
    assert "Look in lib." in last_heard(server, "do b")
    assert len(server.requests) == 4


async def test_one_that_ended_is_resumed_with_what_it_knew(bench, server):
    server.child("do a", says("It is in shop.py."), says("Line 3."))
    resume = control("resume", id="a", text="Which line?")
    session = await bench.run(calls(delegate(child("a"))), calls(resume), says("Done."))
    assert "It is in shop.py." in server.child_requests["do a"][1].text
    assert "Line 3." in session.outputs[1]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (control("stop", id="b"), "Yours are: a."),
        (control("steer", id="a", text="Hurry."), "Use resume"),
        (control("steer", id="a", text=" "), "give `text`"),
        (control("answer", text="Yes."), "No sub-agent waits"),
        (control("resume"), "give the `id`"),
    ],
)
async def test_a_call_that_cannot_work_says_what_would(bench, server, wrong, said):
    server.child("do a", says("Seen."))
    session = await bench.use(delegate(child("a")), wrong)
    assert session.outcomes[1] == "failed"
    assert said in session.outputs[1]


@pytest.mark.parametrize(
    "waiting", [[calls(delegate(child("a")))], [in_background("a"), calls(control("wait"))]]
)
async def test_the_person_s_steer_cuts_a_wait_short_and_the_work_goes_on(bench, server, waiting):
    held = hangs("Found.")
    server.child("do a", held)
    async with bench.open(*waiting, says("Noted."), says("Done.")) as session:
        session.send(Submit(text="go"))
        for _ in waiting:
            await session.until("tool_started")
        session.send(Submit(text="Mind the docs."))
        await session.until("waiting")
        held.hold.set()
        await session.until("result")
    assert "cut short" in session.outputs[-1]
    assert "Mind the docs." in server.requests[-2].text
    assert "Found." in server.requests[-1].messages[-1].text


async def test_esc_ends_a_wait_and_what_it_waits_for(bench, server):
    sleep = Sleep()
    server.child("do a", calls(bash(str(sleep))))
    async with bench.open(in_background("a"), calls(control("wait"))) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: sleep.running)
        session.send(Interrupt())
        assert (await session.until("result")).status == "interrupted"
    assert session.verdicts == {"a": "stopped"}
    await eventually(lambda: not sleep.running)


@pytest.mark.parametrize("attended", [True, False])
async def test_a_parent_in_a_foreground_call_answers_its_child(bench, server, attended):
    server.child("do a", calls(ASK), calls(write("a")), says("Made."))
    script = (
        calls(delegate(child("a", "worker")), write("relies-on-a")),
        calls(control("answer", text="Tabs."), control("wait")),
        says("Done."),
    )
    session = await bench.run(*script, attended=attended)
    assert "Tabs or spaces?" in server.requests[1].messages[-1].text
    assert "answered: Tabs." in server.child_requests["do a"][1].text
    assert "Made." in session.outputs[-1]
    assert "Agent a asks its parent: Tabs or spaces?" in session.notices
    assert "The parent of a answers: Tabs." in session.notices
    assert not session.questions
    assert not (bench.root / "relies-on-a").exists()


async def test_one_slot_and_a_held_tree_lock_do_not_keep_an_answer_back(bench, server):
    server.child(
        "do a",
        calls(delegate(child("b", "worker"))),
        calls(delegate(child("s"))),  # It needs only a slot, so it can be waited for.
        calls(delegate(child("c", "worker"))),  # It needs the lock that b holds.
        calls(control("wait")),
        calls(control("answer", id="b", text="Tabs."), control("wait")),
        says("Both made."),
    )
    server.child("do b", calls(ASK), calls(write("b")), says("Made b."))
    server.child("do c", calls(write("c")), says("Made c."))
    server.child("do s", says("The project uses tabs."))
    session = await bench.use(delegate(child("a", "worker")), parallel_agents=1)
    assert session.verdicts == dict.fromkeys("abcs", "ok")
    heard = [request.messages[-1].text for request in server.child_requests["do a"]]
    assert "The project uses tabs." in heard[2]
    assert "answer b first" in heard[3]
    assert "answer b first" in heard[4]


async def test_a_question_that_is_passed_on_reaches_the_person(bench, server):
    server.child("do a", calls(ASK), says("Seen."))
    script = calls(delegate(child("a"))), calls(control("pass_on"), control("wait")), says("Done.")
    session = await bench.run(*script, answers=[("answer", "tabs")])
    (asked,) = session.of("question_asked")
    assert (asked.agent, asked.question.options) == ("a", ("tabs", "spaces"))
    assert "The person answered: tabs" in last_heard(server, "do a")


async def test_a_parent_that_will_not_answer_is_reminded_once(bench, server):
    server.child("do a", calls(ASK), says("Seen."))
    script = calls(delegate(child("a"))), says("Tabs."), says("Tabs!"), says("Done.")
    session = await bench.run(*script, attended=False)
    assert "still waits" in server.requests[2].messages[-1].text
    assert "recommendation stands: spaces" in last_heard(server, "do a")
    assert session.result.status == "done"


async def test_a_child_that_keeps_failing_is_pointed_out_once(bench, server):
    misses = [calls(call("read", path=f"gone-{number}")) for number in range(13)]
    held = hangs("Nothing there.")
    server.child("do a", *misses, held)
    async with bench.open(calls(delegate(child("a"))), says("I see."), says("Done.")) as session:
        session.send(Submit(text="go"))
        await session.until("waiting")
        held.hold.set()
        await session.until("result")
    assert session.notices.count("Agent a keeps failing") == 1
    assert server.requests[-1].text.count("a keeps failing") == 1
    assert "gone-5" in server.requests[1].messages[-1].text


async def test_a_quiet_child_is_pointed_out_and_can_be_stopped(bench, server):
    server.child("do a", hangs())
    script = calls(delegate(child("a"))), calls(control("stop", id="a")), says("Done.")
    session = await bench.run(*script, agent_quiet_after=0.2)
    assert session.notices.count("Agent a has been quiet") == 1
    assert "has been quiet" in server.requests[1].messages[-1].text
    assert session.verdicts == {"a": "stopped"}


@pytest.mark.parametrize("model", ["compat/other", "other", "other:low"])
async def test_a_task_runs_on_the_model_that_it_names_and_is_paid_for(bench, server, model):
    bench.configure('[models."compat/other"]\ninput_price = 1e6\noutput_price = 0')
    server.child("do a", says("Seen."))
    session = await bench.use(delegate(child("a", model=model)))
    (request,) = server.child_requests["do a"]
    assert request.body["model"] == "other"
    assert [spent.cost_usd for spent in session.of("agent_spent")] == [request.tokens]


async def test_a_model_that_only_the_provider_lists_can_be_chosen(bench, server):
    server.child("do a", says("Seen."))
    await bench.use(delegate(child("a", model="compat/other")))
    assert server.child_requests["do a"][0].body["model"] == "other"


@pytest.mark.parametrize(
    ("model", "settings", "said"),
    [
        ("compat/huge", {}, "one of: compat/mock, compat/other."),
        ("elsewhere/mock", {}, "one of: compat/mock, compat/other."),
        ("compat/other", {"agent_models": []}, "one of: compat/mock."),
        ("compat/other", {"max_cost": "5"}, "has no known price"),
    ],
)
async def test_a_model_that_may_not_be_chosen_starts_nothing(bench, server, model, settings, said):
    bench.configure(
        f'[providers.elsewhere]\nbase_url = "{server.url}"\n'
        '[models."compat/mock"]\ninput_price = 1\noutput_price = 1\n'
        '[models."elsewhere/mock"]\ninput_price = 1'
    )
    session = await bench.use(delegate(child("a"), child("b", model=model)), **settings)
    assert said in session.outputs[0]
    assert not session.of("agent_queued")
