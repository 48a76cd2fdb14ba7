import socket
import time
from types import SimpleNamespace

import pytest

from pilothouse.core.loop import outages
from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.commands import (
    Compact,
    Interrupt,
    RetryNow,
    Schedule,
    SetGoal,
    SetModel,
    Submit,
)
from pilothouse.core.providers.failures import ProviderError
from support.script import Fails, calls, child, delegate, says, words, write

DOWN = Fails(503)
pytestmark = pytest.mark.settings(max_retries=0)


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(outages, "FIRST_PAUSE", 1e-9)
    monkeypatch.setattr(outages, "SPACING", 1e-9)


def models(bench):
    return [request.body["model"] for request in bench.server.requests]


def test_pauses_grow_to_a_cap_and_never_undercut_the_server():
    overload = ProviderError("overloaded", "")
    assert outages.pause_before(1, overload) <= 30 < outages.pause_before(2, overload)
    assert 225 <= outages.pause_before(10**6, overload) <= 300
    assert outages.pause_before(1, ProviderError("rate_limit", "", retry_after=900)) > 900


@pytest.mark.parametrize(
    ("given", "status"),
    [
        ({}, "failed"),
        ({"is_hosted": True}, "done"),
        ({"detached": True, "outage_wait": "off"}, "failed"),
        ({"attended": False, "outage_wait": "1h"}, "done"),
        ({"attended": False, "max_time": "1h"}, "done"),
    ],
)
async def test_who_waits(bench, short_pauses, given, status):
    assert (await bench.run(DOWN, DOWN, says("Back."), **given)).result.status == status


async def test_the_log_does_not_grow_with_the_tries_and_the_main_model_is_first(
    bench, short_pauses
):
    script = [DOWN, Fails(401)] * 8
    run = await bench.run(*script, says("Back."), detached=True, fallback_model="compat/other")
    assert models(bench) == ["mock", "other"] * 8 + ["mock"]
    assert [(event.attempt, event.cause) for event in run.of("retrying")] == [
        (attempt, "overloaded") for attempt in range(1, 9)
    ]
    assert len(run.of("starting")) == 2
    assert [run.notices.count(word) for word in ("Falling", "Waiting", "answers")] == [1, 1, 1]


async def test_a_model_is_left_alone_until_the_time_that_it_named(bench, short_pauses):
    limit = Fails(429, headers={"retry-after": "7200"})
    await bench.run(limit, DOWN, DOWN, says("Spare."), detached=True, fallback_model="compat/other")
    assert models(bench) == ["mock", "other", "other", "other"]


@pytest.mark.parametrize(
    ("script", "given", "reason"),
    [
        ([Fails(402)], {}, "Add credit"),
        ([DOWN, Fails(401)], {}, "auth"),
        ([Fails(429, headers={"retry-after": "inf"})], {}, "longer than outage_wait"),
        ([Fails(429, headers={"retry-after": "7200"})], {"max_time": "1h"}, "budget of time"),
        ([DOWN, DOWN], {"outage_wait": 1e-9}, "raise outage_wait"),
        ([says("Half", cut=True)] * 11, {}, "network"),
    ],
)
async def test_a_wait_that_cannot_help_ends(bench, short_pauses, script, given, reason):
    run = await bench.run(*script, detached=True, attended=False, **given)
    assert run.result.status == "failed" and reason in run.result.reason
    assert len(bench.server.requests) == len(script)


async def test_the_budget_of_time_cuts_into_the_wait(bench):
    run = await bench.run(DOWN, attended=False, max_time=0.3)
    assert run.result.status == "over_budget"


async def test_an_unreached_server_is_waited_for_only_if_the_session_has_had_a_reply(bench):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lost = {"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "detached": True}
        assert (await bench.run(**lost)).result.status == "failed"
        await bench.run(says("Hi."), latest=True)
        async with bench.open(latest=True, **lost) as session:
            session.send(Submit(text="go on"))
            assert (await session.until("retrying")).cause == "network"


@pytest.mark.parametrize("retries", [0, 1], ids=["outage", "quick retry"])
@pytest.mark.parametrize(
    ("command", "asked"),
    [
        (RetryNow(), ["mock", "mock"]),
        (SetModel(model="compat/other"), ["mock", "other"]),
        (Interrupt(), ["mock"]),
    ],
)
async def test_the_person_can_cut_a_wait_short(bench, retries, command, asked):
    busy = Fails(503, headers={"retry-after": "110"})
    async with bench.open(busy, says("Back."), is_hosted=True, max_retries=retries) as session:
        session.send(Submit(text="go"))
        retry = await session.until("retrying")
        assert retry.due_at > time.time() + 60 and retry.is_outage == (retries == 0)
        session.send(command)
        await session.until("result")
    assert models(bench) == asked


async def test_a_machine_that_wakes_days_later_tries_at_once_and_goes_on_waiting(
    bench, monkeypatch
):
    monkeypatch.setattr(outages, "CLOCK_CHECK_INTERVAL", 0.002)
    limit = Fails(429, headers={"retry-after": "7200"})
    async with bench.open(limit, DOWN, detached=True) as session:
        session.send(Submit(text="go"))
        await session.until("retrying")
        real_time = time.time
        monkeypatch.setattr(time, "time", lambda: real_time() + 3 * 86_400)
        assert (await session.until("retrying")).attempt == 2


async def test_a_summary_is_waited_for(bench, short_pauses):
    async with bench.open(says(words(3000)), says("Done."), detached=True) as session:
        await session.turn()
        summaries = [DOWN] * 5 + [bench.server.summary]
        bench.server.summary = lambda _: summaries.pop(0)
        session.engine.dispatcher.runtime.compactor.request(Compact(keep=0))
        await session.turn()
    assert session.of("compacted")[0].account and "without the model" not in session.notices


async def test_subagents_wait_apart_and_follow_a_switch(bench, server, monkeypatch):
    monkeypatch.setattr(outages, "SPACING", 0.05)
    busy = Fails(503, headers={"retry-after": "600"})
    for name in "ab":
        server.child(f"do {name}", busy, says("Found."))
    script = calls(delegate(child("a"), child("b"))), says("Done.")
    async with bench.open(*script, is_hosted=True) as session:
        session.send(Submit(text="go"))
        first = await session.until("agent_progress", lambda event: event.retry)
        second = await session.until("agent_progress", lambda event: event.retry)
        assert abs(first.retry.due_at - second.retry.due_at) > 0.04
        session.send(SetModel(model="compat/other"))
        await session.until("result")
    assert [request.body["model"] for request in server.child_requests["do b"]] == ["mock", "other"]
    assert session.notices.count("Waiting for up to 24h") == 1


async def test_the_wait_does_not_use_up_a_subagent_s_time(bench, server, monkeypatch):
    bench.home.joinpath("agents").mkdir(parents=True)
    definition = "---\ndescription: Quick.\nmax_time: 1m\n---\nLook."
    bench.home.joinpath("agents/quick.md").write_text(definition)
    server.child("do a", Fails(503, headers={"retry-after": "7200"}), says("Found."))
    script = calls(delegate(child("a", "quick"))), says("Done.")
    async with bench.open(*script, is_hosted=True) as session:
        session.send(Submit(text="go"))
        await session.until("agent_progress", lambda event: event.retry)
        real_monotonic = time.monotonic
        an_hour_later = SimpleNamespace(monotonic=lambda: real_monotonic() + 3600)
        for module in ("loop.budget", "session.waiting"):
            monkeypatch.setattr(f"pilothouse.core.{module}.time", an_hour_later)
        session.send(RetryNow())
        await session.until("result")
    assert session.ends["a"].text == "Found."
    assert not any("is extended" in log.read_text() for log in bench.home.rglob("*.jsonl"))


async def test_a_goal_waits_out_an_outage_in_its_first_cycle(bench, short_pauses):
    bench.server.child("make it", DOWN, calls(write("a")), DOWN, DOWN, says("Made."))
    async with bench.open(detached=True, approval="auto") as session:
        session.send(SetGoal(goal=Goal(text="make it", until="test -e a")))
        assert (await session.until("result")).status == "done"
    assert session.verdicts == {"c1-1": "ok"}


async def test_a_scheduled_run_waits_out_an_outage_on_one_step_of_its_budget(bench, short_pauses):
    async with bench.open(DOWN, DOWN, says("Back."), detached=True, max_steps=1) as session:
        session.send(Schedule(work=Submit(text="tidy"), at=time.time()))
        assert (await session.until("result")).status == "done"
