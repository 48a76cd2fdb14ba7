"""A long session shows its end before its past is read, and loses nothing by that."""

import asyncio
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

import pytest

from pilothouse.core.base.redaction import Redactor
from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.entries import UserMessage
from pilothouse.core.session import replay as replay_module
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.log_ends import latest_entries
from pilothouse.core.session.replay import Replay
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.schema import Settings
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from pilothouse.tui.session import open_session
from pilothouse.tui.session.latest_page import LatestPage
from support.screen import Person, with_a_puppet

LOADING = "Loading the rest of the session"


@pytest.fixture
def log(bench, monkeypatch):
    """A log of 400 messages, which counts as long."""
    monkeypatch.setattr(open_session, "LONG_LOG_BYTES", 1000)
    monkeypatch.setattr(replay_module, "FAR_SEEK_ENTRIES", 50)
    launch = bench.launch()
    path = Home.find(launch.environ).sessions / "long" / "log.jsonl"
    with closing(Journal(path, Redactor([]))) as journal:
        journal.begin(launch.cwd)
        for number in range(400):
            journal.record(UserMessage(text=f"Message {number}."))
    return path


@asynccontextmanager
async def opening(bench, **how):
    """Yields the person, and an event until which the engine cannot be reached."""
    may_connect = asyncio.Event()

    async def connect(launch):
        await may_connect.wait()
        return Engine(launch)

    app = Workbench(replace(bench.launch(), **how), connect, load_theme("dark"))
    async with app.run_test(size=(100, 24)) as pilot:
        yield Person(pilot), may_connect


@pytest.mark.usefixtures("log")
async def test_the_end_shows_first_and_the_scroll_position_is_kept(bench):
    async with opening(bench, latest=True) as (person, may_connect):
        await person.sees("Message 399.")
        await person.sees(LOADING)
        await person.press("pageup", "pageup")
        await person.sees("Message 380.")
        place = person.find("Message 380.")
        may_connect.set()
        await person.misses(LOADING)
        assert person.find("Message 380.") == place
        assert person.ui.layout.current is person.ui.transcript


@pytest.mark.usefixtures("log")
async def test_a_search_that_began_early_is_made_again_over_everything(bench):
    async with opening(bench, resume="long") as (person, may_connect):
        await person.sees(LOADING)
        person.ui.layout.begin_search("message 7.")
        may_connect.set()
        await person.sees("Message 7.")


def test_the_latest_entries_leave_out_what_was_rewound(log):
    with closing(Journal(log, Redactor([]))) as journal:
        journal.resume()
        journal.rewind(390)
        journal.record(UserMessage(text="Again."))
        journal.rewind(380)
    assert latest_entries(log, 5) == list(stored_entries(log))[-5:]


async def test_a_page_can_begin_in_the_middle_of_anything(bench):
    async with with_a_puppet(bench) as (person, _):
        for path in (Path(__file__).parents[2] / "stored").rglob("log.jsonl"):
            entries = list(stored_entries(path))
            for start in range(0, len(entries), 3):
                assert LatestPage(person.ui, entries[start : start + 20]).rows()


async def test_a_far_seek_shows_its_page_first_and_then_everything(bench, log):
    replay = Replay(log, Settings())
    replay.toggle_pause()
    replay.seek(0)
    may_go_on = asyncio.Event()

    async def held_events(events):
        async for event in events:
            if event.type == "user_message":
                await may_go_on.wait()
            yield event

    async def connect(_):
        events = held_events(replay.events())
        replay.events = lambda: events
        return replay

    app = Workbench(bench.launch(), connect, load_theme("dark"), replay=replay)
    async with app.run_test(size=(100, 24)) as pilot:
        person = Person(pilot)
        await person.sees("REPLAY")
        await person.press("end")
        await person.sees("Message 399.")
        await person.sees(LOADING)
        may_go_on.set()
        await person.misses(LOADING)
        await person.sees("Message 399.")
        assert person.ui.view.ready
        assert len(person.ui.transcript.blocks) == 401


async def test_a_later_seek_cuts_a_far_one_short(log):
    replay = Replay(log, Settings())
    replay.toggle_pause()
    replay.seek(replay.length)
    events = replay.events()
    for _ in range(10):
        await anext(events)
    replay.seek(0)
    assert [(await anext(events)).type for _ in range(3)] == ["reset", "session_started", "ready"]
