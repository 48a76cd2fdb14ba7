"""Several sessions in one workbench. Their engines run in this process, behind real sockets."""

import asyncio
import gc
import weakref
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from textual.screen import Screen

from pilothouse.core.client import sockets
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.spawn import EngineSocket
from pilothouse.core.engine.engine import Engine
from pilothouse.core.host import absent_clients
from pilothouse.core.host.server import SocketServer
from pilothouse.core.settings.home import Home
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from pilothouse.tui.session import switcher
from support.bench import eventually
from support.screen import FILLER, Person
from support.script import bash, calls, hangs, says


class Hosts:
    """Starts a served engine for each launch that has none, as `connect_or_spawn` does."""

    def __init__(self):
        self.engines = {}
        self.tasks = {}

    async def connect(self, launch):
        session = launch.resume
        folder = Home.find(launch.environ).sockets
        if not (session and (folder / session).exists()):
            await eventually(lambda: not self.is_running(session))
            engine = Engine(launch)
            session = engine.journal.session
            server = SocketServer(engine, folder)
            await server.listen()
            self.engines[session] = engine
            self.tasks[session] = asyncio.create_task(self._serve(server))
        connection = sockets.connect(folder, session)

        return await RemoteConnection.open(
            replace(launch, options={}), EngineSocket(connection, None)
        )

    def is_running(self, session):
        return session in self.tasks and not self.tasks[session].done()

    def state(self, session):
        return self.engines[session].journal.state

    async def _serve(self, server):
        try:
            await server.finished.wait()
        finally:
            await server.close()


@asynccontextmanager
async def with_served_engines(bench, *replies, **options):
    bench.server.will(*replies)
    hosts = Hosts()
    app = Workbench(bench.launch(**options), hosts.connect, load_theme("dark"), opening="go")
    try:
        async with app.run_test(size=(100, 30)) as pilot:
            yield Person(pilot), hosts
    finally:
        for task in hosts.tasks.values():
            task.cancel()
        await asyncio.gather(*hosts.tasks.values(), return_exceptions=True)


async def opens_another(person, bench, message, reply):
    person.app.show_session(bench.launch())
    person.ui.submit(message)
    await person.sees(reply)
    await person.sees("✓ Done")
    return person.ui.id


def goes_to(person, session_id):
    person.ui.run_command(f"resume {session_id}")


def is_freed(reference):
    gc.collect()
    return reference() is None


def top_of(person):
    return [line[:40] for line in person.screen.splitlines()[2:8]]


@pytest.mark.parametrize("how", ["kept open", "shelved", "its engine ended"])
async def test_each_session_keeps_its_draft_and_its_scroll_position(bench, monkeypatch, how):
    if how == "shelved":
        monkeypatch.setattr(switcher, "MOST_OUT_OF_SIGHT", 0)
    if how == "its engine ended":
        monkeypatch.setattr(absent_clients, "LINGER_SECONDS", 0)
    replies = says("Short."), says(FILLER), says("Two.")
    async with with_served_engines(bench, *replies) as (person, hosts):
        await person.sees("✓ Done")
        first = person.ui.id
        person.ui.transcript.add_notice("This is not in the log.")
        person.ui.submit("more")
        await person.sees("Paragraph 39.")
        await person.sees("✓ Done")
        person.ui.prompt.type("first draft")
        await person.press("pageup")
        await person.misses("Paragraph 39.")
        top = top_of(person)
        person.ui.submit("/resume")
        await person.sees("No other session yet")
        await person.press("escape")

        second = await opens_another(person, bench, "second", "Two.")
        assert person.ui.prompt.text == ""
        person.ui.prompt.type("second draft")
        if how != "kept open":
            await eventually(lambda: not hosts.is_running(first))

        goes_to(person, first)
        await eventually(lambda: top_of(person) == top)
        assert person.ui.prompt.text == "first draft"
        await eventually(lambda: person.ui.view and person.ui.view.ready)
        left = weakref.ref(person.ui)
        goes_to(person, second)
        await person.sees("Two.")
        await eventually(lambda: person.ui.prompt.text == "second draft")
        if how == "shelved":
            await eventually(lambda: is_freed(left))


async def test_a_question_out_of_sight_is_counted_and_waits_in_its_own_session(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.tui.session.waiting_count.INTERVAL_SECONDS", 0.05)
    reply = hangs("Soon.")
    reply.calls = (bash("touch a"),)
    async with with_served_engines(bench, reply, says("Two."), approval="ask") as (person, hosts):
        await person.sees("Soon.")
        first = person.ui.id
        await opens_another(person, bench, "second", "Two.")
        assert not hosts.state(first).watched
        reply.hold.set()
        await person.sees("1 other waiting: F9")
        assert "Run this command?" not in person.screen

        goes_to(person, first)
        await person.sees("Run this command?")
        assert "other waiting" not in person.screen
        await eventually(lambda: hosts.state(first).watched)

        person.app.switcher.show_cover(Screen())
        await eventually(lambda: not hosts.state(first).watched)
        person.app.leave_cover()
        await person.sees("Run this command?")


@pytest.mark.parametrize("most_open", [0, 4])
async def test_an_engine_out_of_sight_stays_for_its_job_and_no_longer(
    bench, monkeypatch, most_open
):
    monkeypatch.setattr(switcher, "MOST_OUT_OF_SIGHT", most_open)
    monkeypatch.setattr(absent_clients, "LINGER_SECONDS", 0)
    job = bash("until [ -e stop ]; do sleep 0.05; done; touch ended", background=True)
    replies = calls(job), says("One."), says("Two.")
    async with with_served_engines(bench, *replies, approval="auto", offer_review=False) as (
        person,
        hosts,
    ):
        await person.sees("One.")
        first = person.ui.id
        await eventually(lambda: not hosts.state(first).in_turn)
        await opens_another(person, bench, "second", "Two.")
        assert len(person.app.sessions) == (2 if most_open else 1)
        assert hosts.state(first).running_jobs
        (bench.root / "stop").touch()
        await eventually(lambda: not hosts.is_running(first))
        assert (bench.root / "ended").exists()
        assert person.app.is_running
