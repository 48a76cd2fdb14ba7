import json
import shutil

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import SetMode
from support.bench import Sleep, json_lines, wait_for
from support.samples import diagonal, sample
from support.script import bash, calls, check, plan, says, task, write
from support.wires import PROVIDERS

PLAN = plan(check("VC-001", "I-001", "test -e a"))
OPENING_ENTRIES = "assistant_message", "tool_started", "question_asked", "check_started"
DAMAGES = (lambda line: line[:30] + b"\n", lambda line: b"\0" * len(line))


async def test_resuming_restores_the_transcript_the_mode_the_plan_and_the_usage(bench, each_wire):
    script = (
        calls(PLAN, input_tokens=100),
        says("Later.", thinking="Hm.", input_tokens=200, insists=True),
    )
    async with bench.open(*script, approve_plan=True) as first:
        await first.turn("make a")
        first.send(SetMode(mode="ask"))
        await first.until("mode_changed")
    script = calls(write("a"), input_tokens=300), says("OK.", input_tokens=400, insists=True)
    options = {"resume": first.result.session, "model": None, "base_url": None}
    second = await bench.run(*script, answers=["switch"], **options)
    assert second.of("assistant_message")[:5] == first.of("assistant_message")
    assert "Start I-001" in second.outputs[-1]
    assert second.result.usage.input_tokens == 100 + 4 * 200 + 300 + 4 * 400
    assert bench.server.requests[-1].messages[0].text == "make a"


@pytest.mark.parametrize(
    ("each_wire", "with_and_without_sandbox"), diagonal(PROVIDERS, ["on", "off"]), indirect=True
)
def test_after_kill_9_in_a_call_the_session_goes_on(bench, each_wire, with_and_without_sandbox):
    left = Sleep()
    waiting = Sleep()
    stuck = bash(f"touch b; setsid {left} & {waiting}")
    bench.server.will(calls(PLAN), calls(task("I-001", "in_progress"), stuck, write("never")))
    with bench.start("run", *bench.model_options, "--approval=auto", "--approve-plan", "go") as run:
        wait_for(lambda: left.running and waiting.running)
        assert bench.status() == "running"
        run.kill()
    wait_for(lambda: not (left.running or waiting.running))
    assert bench.status() == "interrupted"
    bench.server.will(calls(write("a"), task("I-001", "done")), says("Recovered."))
    done = bench.command("run", "--continue", "go on")
    assert (done.returncode, done.stdout) == (0, "Recovered.\n")
    results = [m.text for m in bench.server.requests[2].messages if m.role == "tool"]
    assert "interrupted" in results[-2]
    assert "Skipped" in results[-1]
    assert not (bench.root / "never").exists()


async def test_a_log_cut_at_any_line_resumes_with_a_valid_history(bench):
    work = calls(task("I-001", "in_progress"), write("a"), bash("ls"), task("I-001", "done"))
    await bench.run(calls(PLAN), work, says("Done."), approval="ask", answers=["approve", "once"])
    lines = bench.log.read_bytes().splitlines(keepends=True)
    types = [json.loads(line)["type"] for line in lines]
    cuts_that_leave_work_open = [types.index(type) + 1 for type in OPENING_ENTRIES]
    for count in {*cuts_that_leave_work_open, *sample(range(1, len(lines)), 6)}:
        bench.log.write_bytes(b"".join(lines[:count]) + lines[count][:20])
        run = await bench.run(says("Here."), latest=True, prompt="again")
        assert run.result.text == "Here."
        assert len(run.of("tool_started")) == len(run.of("tool_finished"))
        assert len(run.of("question_asked")) == len(run.of("question_closed"))


async def test_damage_to_any_one_line_loses_only_that_line(bench):
    await bench.run(calls(write("a"), write("b")), says("Done."), prompt="first")
    path = bench.log
    lines = bench.log.read_bytes().splitlines(keepends=True)
    for index, damage in diagonal(range(len(lines)), DAMAGES):
        path.write_bytes(b"".join([*lines[:index], damage(lines[index]), *lines[index + 1 :]]))
        run = await bench.run(says("Here."), resume=path.parent.name, prompt="again")
        assert "1 damaged line" in run.notices
        assert run.result.text == "Here."
        survivors = [json.loads(line)["id"] for line in lines if line is not lines[index]]
        assert set(survivors) <= {getattr(event, "id", None) for event in run.events}


async def test_a_second_writer_is_turned_away(bench):
    async with bench.open(says("Hi.")) as session:
        await session.turn()
        second = bench.headless("-c", "me too")
    assert second.returncode == 2
    assert "open in another Pilothouse" in second.stderr
    assert "me too" not in bench.log.read_text()


async def test_a_log_from_a_newer_version_is_refused_and_left_alone(bench):
    await bench.run(says("Hi."))
    newer = bench.log.read_text().replace('"format":1', '"format":99')
    bench.log.write_text(newer)
    with pytest.raises(UserError, match="newer Pilothouse"):
        await bench.run(latest=True)
    assert bench.log.read_text() == newer


async def test_entries_form_a_chain_in_a_private_file(bench):
    await bench.run(calls(write("a")), says("Hi."))
    entries = json_lines(bench.log.read_text())
    assert entries[0]["format"] == 1
    assert [entry["parent"] for entry in entries] == [None] + [e["id"] for e in entries[:-1]]
    assert bench.log.stat().st_mode & 0o077 == 0


async def test_continue_takes_this_folder_s_session_and_ignores_empty_ones(bench, tmp_path):
    here = await bench.run(says("Here."))
    await bench.run(says("There."), cwd=tmp_path)
    async with bench.open():
        pass
    assert (await bench.run(says("Back."), latest=True)).result.session == here.result.session


async def test_a_mode_option_beats_the_session_s_and_the_settings_do_not(bench):
    await bench.run(says("Hi."), mode="plan")
    bench.configure('mode = "ask"')
    kept = await bench.run(says("Hi."), latest=True)
    assert kept.of("mode_changed")[-1].mode == "plan"
    changed = await bench.run(says("Hi."), latest=True, mode="agent")
    assert changed.of("mode_changed")[-1].mode == "agent"


async def test_a_log_that_cannot_be_saved_stops_the_turn_and_is_saved_later(bench):
    bench.home.mkdir()
    (bench.home / "sessions").write_text("in the way")
    async with bench.open(says("Hi.")) as session:
        result = await session.turn("keep me")
        assert result.status == "failed"
        assert "Cannot save the session" in result.reason
        assert bench.server.requests == []
        shutil.move(bench.home / "sessions", bench.home / "moved")
        assert (await session.turn("keep me")).status == "done"
    assert json_lines(bench.log.read_text())[0]["type"] == "session_started"
