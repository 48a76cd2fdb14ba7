import asyncio
import os
import signal
import socket
import subprocess
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest

from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.spawn import spawn_engine
from pilothouse.core.engine.engine import Engine
from pilothouse.core.host.server import SocketServer
from pilothouse.core.protocol.commands import Rewind, Submit
from pilothouse.core.protocol.questions import Answer
from support.bench import PATIENCE, Session, Sleep, eventually, wait_for
from support.script import bash, calls, check, hangs, plan, says, task, write


@asynccontextmanager
async def client(bench, **given):
    remote = await RemoteConnection.open(bench.launch(**given))
    try:
        session = Session(remote)
        await session.until("ready")
        yield session
    finally:
        await remote.close()


def listening(bench):
    return list(bench.home.glob("sockets/*"))


async def test_a_run_outlives_its_client_and_the_engine_ends_once_idle(bench):
    reply = hangs("Half")
    bench.server.will(reply, says("Done."))
    reply.calls = (write("a"),)
    async with client(bench) as first:
        first.send(Submit(text="go"))
        await first.until("delta")
    (socket,) = listening(bench)
    assert socket.parent.stat().st_mode & 0o77 == 0 and bench.status() == "running"
    async with client(bench, latest=True) as second:
        assert (await second.until("delta")).text == "Half"
        assert second.of("user_message")[0].text == "go"
    reply.hold.set()
    await eventually(lambda: not listening(bench))
    assert bench.status() == "done" and (bench.root / "a").exists()


async def test_the_last_client_to_leave_an_idle_engine_frees_the_session(bench):
    bench.server.will(says("Hi."))
    async with client(bench) as session:
        await session.turn()
    assert (await bench.run(says("Again."), latest=True)).result.text == "Again."


async def test_an_engine_that_expects_a_message_sends_nothing_and_complains_of_nothing(bench):
    bench.server.will(says("Hi."))
    remote = await RemoteConnection.open(bench.launch())
    try:
        remote.expect_message()
        session = Session(remote)
        await session.until("ready")
        await session.turn()
    finally:
        await remote.close()
    assert session.result.text == "Hi." and len(bench.server.requests) == 1
    assert [notice for notice in session.of("notice") if notice.level == "error"] == []
    assert "unknown command" not in session.notices


async def test_each_client_sees_the_question_and_the_first_answer_wins(bench):
    bench.server.will(calls(write("a")), says("OK."))
    async with client(bench, approval="ask") as one:
        one.send(Submit(text="go"))
        asked = await one.until("question_asked")
        async with client(bench, latest=True) as two:
            assert two.of("question_asked") == [asked] and bench.status() == "waiting"
            two.send(Answer(question=asked.id, choice="refuse"))
            await one.until("question_closed")
            one.send(Answer(question=asked.id, choice="once"))
            assert await one.until("result") == await two.until("result")
    assert one.outcomes == ["refused"] and "keeps the options" in two.notices


async def test_a_dead_engine_is_resumed_from_its_log_with_its_rules(bench):
    child = Sleep()
    bench.server.will(calls(bash(str(child))), calls(write("a")), says("Back."))
    async with client(bench, deny="edit(a)") as session:
        session.send(Submit(text="go"))
        await eventually(lambda: child.running)
        os.kill(session.engine._engine.process.pid, signal.SIGKILL)
        await session.until("reset")
        assert (await session.until("result")).text == "Back."
    assert session.outcomes == ["interrupted", "refused"]
    await eventually(lambda: not child.running)
    assert session.notices.count("The engine died") == 1


async def test_a_client_s_own_bug_goes_to_the_debug_log_too(bench):
    async with client(bench):
        line = report_bug(KeyError("lost"), "a pane")
    log = bench.home / "logs" / "pilothouse.log"
    assert line.endswith(str(log)) and "Unexpected error in a pane" in log.read_text()


async def test_a_fault_at_the_start_reaches_the_client(bench):
    bench.configure("mode = plan")
    with pytest.raises(UserError, match="line 1"):
        await RemoteConnection.open(bench.launch())


async def test_a_fault_at_the_start_waits_for_a_client_that_is_slow_to_ask(bench):
    bench.configure("mode = plan")
    engine = spawn_engine(bench.launch())
    engine.socket.recv(1, socket.MSG_PEEK)
    with suppress(subprocess.TimeoutExpired):
        engine.process.wait(0.5)
    bench.configure("")  # So that a second engine could not give the reason in its place.
    with pytest.raises(UserError, match=r"config\.toml"):
        await RemoteConnection.open(bench.launch(), engine)
    await eventually(lambda: engine.process.poll() is not None)


async def test_an_engine_that_ends_before_it_has_its_launch_points_to_the_log(bench, monkeypatch):
    def start_and_end(_, **options):
        process = subprocess.Popen(["false"], **options)
        process.wait()
        return process

    stand_in = SimpleNamespace(Popen=start_and_end, DEVNULL=subprocess.DEVNULL)
    monkeypatch.setattr("pilothouse.core.client.spawn.subprocess", stand_in)
    with pytest.raises(UserError, match=r"ended as it started\. To see why, read"):
        await RemoteConnection.open(bench.launch())


async def test_a_client_that_never_reads_is_dropped_and_stalls_nobody(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.host.feed.MAX_BACKLOG", 200_000)
    bench.server.will(*(calls(write("a", f"{n}" * 150_000)) for n in range(6)), says("Done."))
    bench.server.window = 10**7
    engine = Engine(bench.launch())
    server = SocketServer(engine, bench.home / "sockets", owned=True)
    await server.listen()
    with sockets.connect(bench.home / "sockets", engine.journal.session) as deaf:
        deaf.settimeout(PATIENCE)
        deaf.sendall(sockets.WATCH + b"not a command\n")
        session = Session(engine)
        await session.until("notice", lambda n: "unknown command" in n.text)
        assert (await session.turn()).status == "done"
        received = await asyncio.to_thread(deaf.makefile("rb").read)
    assert b'"turn_started"' in received and b'"result"' not in received
    await server.close()


async def test_a_rewind_reaches_present_and_later_clients(bench):
    bench.server.will(says("One."), says("Two."))
    async with client(bench) as one:
        await one.turn("first")
        await one.turn("second")
        one.send(Rewind(turn=one.of("turn_started")[1].id, files=False, conversation=True))
        await one.answer("restore")
        await one.until("reset")
        one.events.clear()
        await one.until("ready")
        async with client(bench, latest=True) as two:
            assert [[m.text for m in s.of("user_message")] for s in (one, two)] == [["first"]] * 2


def test_a_detached_run_waits_for_a_person_until_it_is_stopped(bench):
    bench.home /= "long" * 30
    bench.environ["PILOTHOUSE_HOME"] = str(bench.home)
    bench.server.will(calls(plan()))
    session = bench.detached("plan it")
    wait_for(lambda: bench.status() == "waiting")
    assert session == bench.log.parent.name
    assert "Stopped" in bench.command("stop", session).stdout and bench.status() == "interrupted"
    assert "not running" in bench.command("stop", session).stdout


def test_a_detached_run_finishes_alone_and_offers_no_review(bench):
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    bench.server.will(calls(plan(check("VC-001", "I-001", "test -e a"))), work, says("Done."))
    bench.detached("--approve-plan", "go")
    wait_for(lambda: not listening(bench))
    assert bench.status() == "done" and "question_asked" not in bench.log.read_text()


def test_a_detached_run_that_cannot_start_says_so(bench):
    done = bench.command("run", "--detach", "go")
    assert (done.returncode, done.stdout) == (2, "") and "No model" in done.stderr


def test_a_foreground_run_can_be_stopped_too(bench):
    bench.server.will(hangs())
    with bench.start("run", *bench.model_options, "go") as run:
        wait_for(lambda: bench.server.requests)
        bench.command("stop", bench.log.parent.name)
        assert run.wait() == 130
