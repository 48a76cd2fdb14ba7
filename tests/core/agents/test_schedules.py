import asyncio
import json

import pytest

from pilothouse.core.agents.scheduler import Scheduler
from pilothouse.core.protocol.commands import Schedule, Submit
from support.bench import json_lines, wait_for
from support.engines import kill_as_a_reboot_does
from support.script import hangs, says


def listed(bench):
    return json.loads(bench.command("schedules", "--json").stdout)


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["--every", "1h"], "needs a budget"),
        (["--every", "often", "--max-steps", "1"], "like 30m"),
        (["--at", "25:00", "--max-steps", "1"], "like 02:30"),
        (["--at", "2020-01-01 09:00", "--max-steps", "1"], "in the past"),
    ],
)
def test_a_faulty_schedule_is_refused(bench, argv, said):
    done = bench.headless(*argv, "go")
    assert done.returncode == 2
    assert said in done.stderr
    assert listed(bench) == []


def test_overlaps_are_skipped_and_each_run_has_its_own_budget_and_the_schedule_s_model(
    bench, server
):
    held = hangs("One.")
    server.will(held, says("Two."), hangs())
    session = bench.detached("--every", "1s", "--max-steps", "1", "Tidy up")
    bench.configure('model = "compat/other"')
    wait_for(lambda: server.requests)  # On a busy machine, the first skip can come before it.
    wait_for(lambda: "is skipped" in bench.log.read_text())
    assert len(server.requests) == 1
    assert listed(bench)[0]["status"] == "running"
    held.hold.set()
    wait_for(lambda: len(server.requests) == 3)
    assert bench.command("schedules", "cancel", session).returncode == 0
    assert listed(bench) == []
    assert {request.body["model"] for request in server.requests} == {"mock"}
    results = [e["status"] for e in json_lines(bench.log.read_text()) if e.get("type") == "result"]
    assert results == ["done", "done", "interrupted"]


async def test_a_schedule_that_is_cancelled_as_a_run_starts_stays_cancelled(bench):
    async with bench.open() as session:
        scheduler = Scheduler(session.engine.journal, bench.launch(), {"steps": 1})
        has_started = asyncio.Event()

        async def start_run():
            scheduler.cancel()
            has_started.set()

        await scheduler.arm(Schedule(work=Submit(text="go"), at=0, every=3600), start_run)
        await has_started.wait()
        await scheduler.close()
        assert not scheduler.is_armed
        assert scheduler.own_schedule() is None


def test_a_workflow_runs_once_at_its_time_and_its_engine_then_ends(bench, server):
    bench.put("flow.yaml", "steps: [{id: a, agent: scout, prompt: do a}]")
    server.child("do a", says("Found."))
    options = "--at", "1s", "--max-time", "1m", *bench.model_options
    assert bench.command("workflow", "run", "flow.yaml", *options).returncode == 0
    wait_for(lambda: server.child_requests and not list(bench.home.glob("sockets/*")))
    assert bench.status() == "done"
    assert listed(bench) == []


async def test_after_a_reboot_it_shows_as_stopped_and_the_next_launch_offers_it(bench):
    scheduled = bench.detached("--at", "6h", "--max-steps", "1", "Tidy up")
    kill_as_a_reboot_does(bench, scheduled)
    wait_for(lambda: listed(bench)[0]["status"] == "stopped")
    async with bench.open() as session:
        assert "Tidy up" in (await session.answer("restart")).schedule
        await session.until("notice", lambda notice: "running again" in notice.text)
    assert listed(bench)[0]["status"] == "running"
    assert bench.command("stop", scheduled).returncode == 0
    assert listed(bench) == []


def test_continue_takes_the_person_s_session_and_not_a_schedule_s(bench, server):
    server.will(says("One."), says("Two."))
    bench.headless("my own work")
    bench.detached("--at", "6h", "--max-steps", "1", "Tidy up")
    assert bench.headless("--continue", "more").returncode == 0
    assert "my own work" in server.requests[-1].text


def test_a_schedule_that_cannot_be_saved_says_so_and_keeps_time(bench, server):
    server.will(says("One."), says("Two."), hangs())
    session = bench.detached("--at", "2s", "--every", "1s", "--max-steps", "1", "Tidy up")
    folder = bench.home / "schedules"
    folder.rename(bench.home / "aside")
    folder.touch()
    try:
        wait_for(lambda: "Cannot save" in bench.log.read_text() and len(server.requests) == 3)
    finally:
        assert bench.command("stop", session).returncode == 0


def test_a_schedule_from_a_newer_version_is_left_alone(bench):
    session = bench.detached("--at", "6h", "--max-steps", "1", "Tidy up")
    kill_as_a_reboot_does(bench, session)
    wait_for(lambda: listed(bench)[0]["status"] == "stopped")
    path = bench.home / "schedules" / f"{session}.json"
    newer = json.dumps(json.loads(path.read_text()) | {"version": 2})
    path.write_text(newer)
    assert bench.command("schedules", "restart", session).returncode == 2
    (schedule,) = listed(bench)
    assert schedule["status"] == "unreadable"
    assert "Upgrade" in schedule["what"]
    assert path.read_text() == newer
