"""Leaving one session for another, while the other's engine is slow to start."""

import asyncio
import gc
import weakref
from contextlib import asynccontextmanager

from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.engine import Engine
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from support.bench import eventually
from support.screen import Person
from support.script import bash, hangs, says


class SlowEngines:
    """Starts the first engine at once, and each later one when the test allows it."""

    def __init__(self):
        self.started = []
        self.may_start = asyncio.Event()
        self.problem = ""

    async def connect(self, launch):
        if self.started:
            await self.may_start.wait()
        if self.problem:
            raise UserError(self.problem)
        self.started.append(Engine(launch))
        return self.started[-1]


@asynccontextmanager
async def with_slow_engines(bench, *replies, **options):
    bench.server.will(*replies)
    engines = SlowEngines()
    app = Workbench(bench.launch(**options), engines.connect, load_theme("dark"), opening="go")
    async with app.run_test(size=(120, 36)) as pilot:
        yield Person(pilot), engines


async def test_a_message_sent_before_the_new_engine_is_up_goes_to_the_new_session(bench):
    async with with_slow_engines(bench, says("One."), says("Two.")) as (person, engines):
        await person.sees("✓ Done")
        await person.sends("/new")
        await person.sends("afresh")
        engines.may_start.set()
        await eventually(lambda: len(bench.server.requests) == 2)
        assert bench.server.requests[1].text == "afresh"
        await person.sees("Two.")
        assert "One." not in person.screen


async def test_a_question_leaves_with_its_session(bench):
    reply = hangs("Soon.")
    reply.calls = (bash("touch a"),)
    async with with_slow_engines(bench, reply, says("Two."), approval="ask") as (person, engines):
        await person.sees("Soon.")
        await person.sends("/new")
        reply.hold.set()
        await eventually(lambda: engines.started[0].journal.state.open_questions)
        await person.pilot.pause(0.3)
        engines.may_start.set()
        await eventually(lambda: len(engines.started) == 2)
        await person.pilot.pause(0.3)
        assert "Run this command?" not in person.screen
        await person.sends("afresh")
        await person.sees("Two.")
    assert not (bench.root / "a").exists()


async def test_a_session_that_cannot_open_leaves_the_old_one_and_the_message(bench):
    async with with_slow_engines(bench, says("One."), says("Two.")) as (person, engines):
        await person.sees("✓ Done")
        await person.sends("/new")
        await person.sends("afresh")
        engines.problem = "The settings are broken."
        engines.may_start.set()
        await person.sees("The settings are broken.")
        assert "One." in person.screen
        assert person.ui.prompt.text == "afresh"
        await person.press("enter")
        await person.sees("Two.")
        assert person.app.sessions == [person.ui]


async def test_early_messages_follow_a_second_new_to_its_session(bench):
    async with with_slow_engines(bench, says("One."), says("Two.")) as (person, engines):
        await person.sees("✓ Done")
        for text in ("/new", "/new", "afresh"):
            await person.sends(text)
        engines.may_start.set()
        await person.sees("Two.")
        assert len(engines.started) == 3


async def test_the_draft_what_was_cut_and_the_layout_move_to_the_next_session(bench):
    async with with_slow_engines(bench, says("One.")) as (person, engines):
        await person.sees("✓ Done")
        engines.may_start.set()
        await person.press("ctrl+t", *"one two", "ctrl+w")
        person.ui.run_command("new")
        await person.misses("One.")
        await person.sees("Ready")
        await person.press("ctrl+y")
        assert person.ui.prompt.text == "one two"
        assert "No plan" not in person.screen


async def test_a_session_that_was_left_frees_its_transcript(bench):
    def is_freed():
        gc.collect()
        return last_block() is None

    async with with_slow_engines(bench, says("One.")) as (person, engines):
        await person.sees("✓ Done")
        last_block = weakref.ref(person.ui.transcript.blocks[-1])
        engines.may_start.set()
        await person.sends("/new")
        await person.sees("Ready")
        await eventually(is_freed)
