import asyncio
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from pilothouse.core.protocol.commands import SendToBackground, ShowDiff, Submit
from pilothouse.core.system.checkpoints import Checkpoints
from support.bench import Sleep, eventually, json_lines, wait_for
from support.script import bash, call, calls, child, delegate, says


def job(action, **more):
    return call("job", action=action, **{"id": "1"} | more)


async def test_waiting_for_a_job_costs_no_steps(bench):
    build = bash("echo one; sleep 0.3; echo two; exit 2", background=True)
    run = await bench.use(build, job("wait"))
    assert run.outputs[1] == "one\ntwo\n[Job 1 exited with code 2.]"
    assert len(bench.server.requests) == 2


async def test_a_job_is_read_in_parts_listed_and_stopped(bench, with_and_without_sandbox):
    sleep = Sleep()
    start = bash(f"echo up; {sleep}", background=True)
    first = calls(start, job("wait", until="up"))
    second = calls(job("list"), job("stop"))
    async with bench.open(first, says("Up."), second, says("Down.")) as session:
        await session.turn()
        await eventually(lambda: sleep.running)
        await session.turn()
        await eventually(lambda: not sleep.running)
    assert session.outputs[1] == "up\n[Job 1 is running.]"
    assert str(sleep) in session.outputs[2]
    assert session.outputs[3] == "[No new output.]\n[Job 1 was stopped.]"


async def test_a_job_ends_with_the_session(bench):
    sleep = Sleep()
    async with bench.open(calls(bash(str(sleep), background=True)), says("Up.")) as session:
        await session.turn()
        await eventually(lambda: sleep.running)
    await eventually(lambda: not sleep.running)


async def test_the_model_hears_of_a_job_that_ended_unwatched(bench):
    waits = bash("until test -e go; do sleep 0.01; done", background=True)
    async with bench.open(calls(waits), says("Started."), says("Seen.")) as session:
        await session.turn()
        bench.put("go")
        await session.until("job_ended")
        await session.turn()
    assert "exited with code 0" in bench.server.requests[-1].text


async def test_a_message_from_the_person_cuts_a_wait_short(bench):
    async with bench.open(
        calls(bash(str(Sleep()), background=True), job("wait")), says("Hi.")
    ) as session:
        session.send(Submit(text="go"))
        await session.until("tool_started", lambda start: start.name == "job")
        assert (await session.turn("hello?")).text == "Hi."


async def test_an_unknown_job_is_an_error(bench):
    assert "no job '7'" in (await bench.use(job("output", id=7))).outputs[0]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("pilothouse.core.tools.bash.DEFAULT_TIMEOUT", 0.1)


WAITS_TO_PROCEED = "until test -e ../proceed; do sleep 0.01; done"


async def move_once_printed(session, text, **more):
    session.send(Submit(text="go"))
    await session.until("output", lambda output: text in output.text)
    session.send(SendToBackground(**more))
    await session.until("job_started")


async def test_a_command_goes_on_as_a_job_at_the_default_timeout(bench, impatient):
    slow = bash(f"{WAITS_TO_PROCEED}; echo late; touch made")
    script = calls(slow, bash("touch next")), calls(job("write", text="y\n")), says("Slow.")
    async with bench.open(*script, calls(job("wait")), says("Done.")) as session:
        await session.turn()
        bench.put("../proceed")
        await session.turn()
    moved, skipped, written, waited = session.of("tool_finished")
    assert "still running after 0.1 s. It goes on as job 1" in moved.output
    assert (moved.job, moved.exit_code) == ("1", None)
    assert "still running, as job 1" in skipped.output
    assert "its input is closed" in written.output
    assert waited.output == "late\n[Job 1 exited with code 0.]"


async def test_a_timeout_that_was_given_ends_the_command(bench, impatient):
    run = await bench.use(bash(str(Sleep()), timeout=0.3))
    assert run.outputs == ["[The command timed out after 0.3 s.]"]
    assert not run.of("job_started")


async def test_a_command_that_cannot_become_a_job_is_ended(bench, impatient, monkeypatch):
    monkeypatch.setattr("pilothouse.core.workspace.jobs.MOST_RUNNING", 0)
    sleep = Sleep()
    run = await bench.use(bash(str(sleep)))
    assert run.outputs == ["[The command timed out after 0.1 s.]"]
    await eventually(lambda: not sleep.running)


async def test_what_a_moved_command_writes_later_can_be_undone(bench):
    slow = bash(f"echo so far; {WAITS_TO_PROCEED}; echo x > late.txt")
    async with bench.open(calls(slow), says("Moved.")) as session:
        await move_once_printed(session, "so far")
        await session.until("result")
        bench.put("../proceed")
        await session.until("job_ended")
        await session.until("checkpointed")
        session.send(ShowDiff())
        shown = await session.until("diff_shown")
    assert session.outputs[0].startswith("so far\n[The person sent the command to the background")
    assert [change.path for change in shown.changes] == ["late.txt"]


@pytest.mark.parametrize(("ends", "verdict"), [(False, "unchecked"), (True, "failing")])
async def test_a_moved_test_run_counts_only_once_it_has_ended(bench, impatient, ends, verdict):
    signal_file = str(bench.root.parent / "proceed")
    bench.put("code.py", "RIGHT = True\n")
    bench.put(
        "test_slow.py",
        "import os, runpy, time, unittest\n"
        "class Slow(unittest.TestCase):\n"
        "    def test_it(self):\n"
        f"        while not os.path.exists({signal_file!r}): time.sleep(0.01)\n"
        "        assert runpy.run_path('code.py')['RIGHT']\n",
    )
    script = [calls(bash("echo 'RIGHT = False' > code.py", timeout=60))]
    script.append(calls(bash(f"{sys.executable} -m unittest")))
    if ends:
        script.append(calls(job("wait")))
    async with bench.open(*script, *[says("Done.")] * 4) as session:
        session.send(Submit(text="go"))
        await session.until("job_started")
        if ends:
            bench.put("../proceed")
        assert (await session.until("result")).proof.verdict == verdict


async def test_the_person_can_move_a_sub_agent_s_command(bench):
    sleep = Sleep()
    bench.server.child("do a", calls(bash(str(sleep))), says("Moved on."))
    async with bench.open(calls(delegate(child("a", "worker"))), says("Done.")) as session:
        session.send(SendToBackground())
        await session.until("notice", lambda notice: "not waiting for a command" in notice.text)
        session.send(Submit(text="go"))
        await eventually(lambda: sleep.running)
        session.send(SendToBackground())
        await session.until("result")
    assert session.verdicts == {"a": "unchanged"}


@pytest.mark.parametrize(
    ("command", "is_pointed_out"),
    [
        ("sleep 60 &", True),
        ("(nohup sleep 60 >/dev/null 2>&1 &); echo up", True),
        ("true & wait", False),
        ("sleep 60 & kill $!", False),
        ("echo 'a & b' $((1 & 2)) 2>&1 && true &>/dev/null", False),
    ],
)
async def test_an_ampersand_is_pointed_out(bench, command, is_pointed_out):
    run = await bench.use(bash(command))
    assert ("set `background`" in run.outputs[0]) == is_pointed_out


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc.")
async def test_a_daemon_that_was_ended_is_pointed_out(bench):
    starts = "import subprocess; subprocess.Popen(['sleep', '60'], start_new_session=True)"
    run = await bench.use(bash(f'{sys.executable} -c "{starts}"'), sandbox=False, approval="auto")
    assert "as a daemon" in run.outputs[0]


@pytest.mark.parametrize(
    "round", [[bash("sleep 0.01; echo pending")], [bash("sleep 0.01"), bash("echo pending")]]
)
async def test_sleeping_and_asking_for_a_status_is_no_loop(bench, round):
    run = await bench.run(*map(calls, round * 6), says("Still pending."), attended=False)
    assert run.result.status == "done"
    assert "looping" not in run.notices


async def test_waiting_for_ever_is_a_loop_in_the_end(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.loop.loop_guard.ASK_AT_WHEN_WAITING", 6)
    run = await bench.run(*[calls(bash("sleep 0; echo pending"))] * 6, attended=False)
    assert "looped" in run.result.reason


@pytest.mark.parametrize("sandboxed", ["on", "off"])
def test_kept_jobs_outlive_the_run_until_they_are_stopped_as_it_says(bench, request, sandboxed):
    if sandboxed == "on":
        request.getfixturevalue("sandbox")
    server = Sleep()
    command = f"echo up; {WAITS_TO_PROCEED}; seq 30000; {server}"
    bench.server.will(calls(bash(command, background=True), job("wait", until="up")), says("Up."))
    options = "--keep-jobs", "--json", "--approval", "auto", "--sandbox", sandboxed
    ran = bench.headless(*options, "go")
    file, keeper = re.search(r"prints to (\S+)\. To stop it: kill (\d+)", ran.stderr).groups()
    try:
        assert json_lines(ran.stdout)[-1]["status"] == "done"
        bench.put("../proceed")
        wait_for(lambda: server.running and Path(file).read_text().endswith("\n30000\n"))
    finally:
        os.kill(int(keeper), signal.SIGTERM)
    wait_for(lambda: not server.running)


async def test_a_turn_gets_a_verdict_though_only_a_job_changed_files(bench, monkeypatch):
    take = Checkpoints.take

    async def take_as_in_a_large_tree(self):
        await asyncio.sleep(0.2)
        return await take(self)

    monkeypatch.setattr(Checkpoints, "take", take_as_in_a_large_tree)
    session = await bench.run(
        calls(bash("sleep 0.8; touch made.txt", background=True)),
        calls(call("job", action="wait", id="1")),
        says("Done."),
    )
    assert [file.path for file in session.result.proof.files] == ["made.txt"]
