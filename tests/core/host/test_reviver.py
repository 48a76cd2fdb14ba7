import os
import signal
import subprocess

from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.host import restart
from pilothouse.core.session.log import has_writer
from pilothouse.core.session.reviver_lock import has_reviver
from support.bench import Session, Sleep, eventually, json_lines, wait_for
from support.engines import engine_pid, kill_as_a_reboot_does, revivers_of
from support.script import bash, calls, hangs, says, write

KEY = "sk-test-0123456789abcdefghijklmn"


def arguments_and_variables(pid):
    return subprocess.check_output(["ps", "eww", "-p", str(pid)], text=True)


async def test_a_detached_run_outlives_its_engine_with_its_own_launch_and_one_successor(bench):
    child = Sleep()
    others_environ = dict(bench.environ)
    bench.environ |= {"OPENAI_API_KEY": KEY, "odd.name": "kept"}
    bench.provider = "openai"
    bench.server.key = KEY
    bench.server.will(calls(bash(f"echo once >> effects; {child}")), calls(write("a")), says("OK."))
    session = bench.detached("--deny", "edit(a)", "--approval", "auto", "go")
    await eventually(lambda: child.running)
    engine = engine_pid(bench, session)
    (reviver,) = revivers_of(engine)
    assert KEY not in arguments_and_variables(reviver)

    # This client has no key, so the run can finish only under the reviver's engine.
    remote = await RemoteConnection.open(bench.launch(resume=session, environ=others_environ))
    client = Session(remote)
    await client.until("ready")
    os.kill(reviver, signal.SIGSTOP)  # Or the time with no engine could pass unseen.
    try:
        os.kill(engine, signal.SIGKILL)
        await eventually(lambda: not has_writer(bench.log))
        assert bench.status() == "running"
    finally:
        os.kill(reviver, signal.SIGCONT)
    await client.until("reset")
    client.events.clear()
    assert (await client.until("result")).status == "done"
    await eventually(lambda: not has_reviver(bench.log.parent))
    await remote.close()

    assert client.outcomes == ["interrupted", "refused"]
    await eventually(lambda: not child.running)
    assert len(client.of("engine_restarted")) == len(client.of("turn_started")) == 1
    assert (bench.root / "effects").read_text() == "once\n"
    files = [path for path in bench.home.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)


def test_an_engine_that_is_told_to_end_takes_its_reviver_along(bench):
    bench.server.will(hangs())
    session = bench.detached("go")
    assert has_reviver(bench.log.parent)
    os.kill(engine_pid(bench, session), signal.SIGTERM)
    wait_for(lambda: bench.status() == "interrupted")
    assert not has_reviver(bench.log.parent)


def test_an_engine_that_cannot_start_again_leaves_the_reason_in_the_log(bench, monkeypatch):
    monkeypatch.setattr(restart, "PAUSES", (0,))
    bench.server.will(hangs())
    session = bench.detached("go")
    kill_as_a_reboot_does(bench, session)
    wait_for(lambda: bench.status() == "interrupted")
    bench.configure("mode = plan")
    restart.restart(bench.launch(resume=session, revived=True))
    assert "config.toml" in json_lines(bench.log.read_text())[-1]["reason"]
    listed = bench.command("sessions").stdout
    assert "failed" in listed and "gave up" in listed
