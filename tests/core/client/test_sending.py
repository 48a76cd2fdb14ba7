"""Each client waits for the answer to its own command, while another client's commands fail."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from pilothouse.core import Notice, UserError, open_session
from pilothouse.core.client import sockets
from pilothouse.core.client.background import add_workflow_steps, start_detached
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.sending import send_when_ready
from pilothouse.core.engine.engine import Engine
from pilothouse.core.host.server import SocketServer
from pilothouse.core.protocol.base import new_ticket
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.commands import DirectAgent, RunWorkflow, Submit
from pilothouse.core.protocol.live import Reset
from pilothouse.tui.cli.headless import run_headless
from support.bench import eventually
from support.script import hangs, says

THEIR_ERROR = "There is no agent 'nobody'"


def failing_command():
    return DirectAgent(agent="nobody", action="stop", ticket=new_ticket())


@pytest.fixture
def rival(monkeypatch):
    """Puts a command that fails, as if from another client, just ahead of each piece of work."""

    def let_in(connection_class):
        send = connection_class.send

        def send_behind_rival(connection, command):
            if isinstance(command, Submit | RunWorkflow):
                send(connection, failing_command())
            send(connection, command)

        monkeypatch.setattr(connection_class, "send", send_behind_rival)

    return let_in


async def events_until_answer(engine, command, events=None):
    sending = send_when_ready(engine.send, events or engine.events(past=False), command)
    return [event async for event in sending]


async def test_only_a_command_s_own_failure_is_raised(bench, rival):
    rival(Engine)
    async with bench.open(hangs()) as session:
        with pytest.raises(UserError, match="nothing to go on with"):
            await events_until_answer(session.engine, Submit(text=""))
        events = await events_until_answer(session.engine, Submit(text="go"))
    assert any(event.type == "notice" and THEIR_ERROR in event.text for event in events)


@pytest.mark.parametrize(("after_ready", "problem"), [([Reset()], "rewound"), ([], "ended")])
async def test_an_answer_that_cannot_come_is_an_error_and_not_a_wait(bench, after_ready, problem):
    async with bench.open() as session:

        async def events():
            for event in (session.of("ready")[0], *after_ready):
                yield event

        with pytest.raises(UserError, match=problem):
            await events_until_answer(session.engine, failing_command(), events())


async def test_a_headless_run_goes_on_when_another_client_fails(bench, rival, capsys):
    rival(Engine)
    bench.server.will(says("Done."))
    assert await run_headless(bench.launch(attended=False), Submit(text="go"), as_json=False) == 0
    printed = capsys.readouterr()
    assert printed.out == "Done.\n" and THEIR_ERROR in printed.err


async def test_a_detached_run_starts_when_another_client_fails(bench, rival):
    rival(RemoteConnection)
    bench.server.will(hangs())
    notices = []
    session = await start_detached(bench.launch(), Submit(text="go"), notices.append)
    assert session == bench.log.parent.name and bench.status() == "running"
    assert any(THEIR_ERROR in notice.text for notice in notices)


async def test_a_script_gets_its_own_failure_once_and_another_s_as_a_notice(bench, rival):
    rival(Engine)
    bench.server.will(says("Done."))
    options = bench.launch().options
    async with open_session(bench.root, environ=bench.environ, settings=options) as session:
        session.send(" ")
        with pytest.raises(UserError, match="nothing to go on with"):
            await session.result()
        session.send("go")
        events = [event async for event in session.events()]
    (error,) = [event for event in events if isinstance(event, Notice) and event.level == "error"]
    assert THEIR_ERROR in error.text and events[-1].text == "Done."


@asynccontextmanager
async def running_workflow(bench):
    bench.put("flow.yaml", "steps: [{id: a, agent: scout, prompt: do a}]")
    bench.put("more.yaml", "steps: [{id: b, agent: scout, prompt: 'do b with {outputs.a}'}]")
    bench.server.child("do a", hangs())
    engine = Engine(bench.launch())
    server = SocketServer(engine, bench.home / "sockets", owned=True)
    try:
        await server.listen()
        engine.send(RunWorkflow(file="flow.yaml"))
        await eventually(lambda: bench.server.held)
        yield engine
    finally:
        await server.close()


@pytest.mark.parametrize("engine_answers", [True, False], ids=["this release", "0.1.0"])
async def test_steps_are_added_when_another_client_fails(bench, rival, monkeypatch, engine_answers):
    async with running_workflow(bench) as engine:
        if not engine_answers:
            publish = engine.journal.publish

            def publish_all_but_answers(event):
                if event.type != "command_handled":
                    publish(event)

            monkeypatch.setattr(engine.journal, "publish", publish_all_but_answers)
        rival(Engine)
        command = RunWorkflow(file="more.yaml", add=True)
        assert await add_workflow_steps(bench.launch(), command) == ["b"]
        with pytest.raises(UserError, match="used twice"):
            await add_workflow_steps(bench.launch(), command)


async def test_a_program_that_reads_notices_still_gets_them_and_an_unknown_command_its_answer(
    bench,
):
    async with running_workflow(bench) as engine:
        connection = sockets.connect(bench.home / "sockets", engine.journal.session)
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        writer.write(sockets.WATCH + b'{"type": "from_the_future", "ticket": 7}\n')
        writer.write(encode(DirectAgent(agent="nobody", action="stop")))
        events = [json.loads(await reader.readline())]
        while THEIR_ERROR not in events[-1].get("text", ""):
            events.append(json.loads(await reader.readline()))
        writer.close()
    (answer,) = [event for event in events if event["type"] == "command_handled"]
    assert answer["ticket"] == 7 and "unknown command" in answer["error"]
    assert (events[-1]["type"], events[-1]["level"]) == ("notice", "error")
