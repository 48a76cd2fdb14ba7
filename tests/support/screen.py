"""Drives the workbench, with the real engine behind it."""

import asyncio
from contextlib import asynccontextmanager

from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.base import Entry
from pilothouse.core.protocol.commands import SetOutputWidth
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.project import ShowProject
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from support.bench import eventually
from support.script import bash, calls, check, plan, says, task, write

FILLER = "\n\n".join(f"Paragraph {number}." for number in range(40))
"""A reply that is longer than the screen."""


class StillEngine(Engine):
    """Reports every time as zero, so that a picture is the same on each run."""

    async def events(self, *, past=True):
        async for event in super().events(past=past):
            fields = type(event).model_fields
            yield event.model_copy(update={name: 0 for name in ("at", "seconds") if name in fields})


class Puppet:
    """Stands where an engine would: a test gives the events, and reads the commands."""

    outlives_us = False

    def __init__(self, **ready):
        self.commands = []
        self._events = asyncio.Queue()
        self._last_id = 0
        fields = {"session": "s", "cwd": "/shop", "branch": None, "approval": "edits", "keys": {}}
        self.plays(Ready(**fields, theme="dark", model="compat/test", **ready))

    def plays(self, *events):
        for event in events:
            self._last_id += 1
            number = {"id": self._last_id} if isinstance(event, Entry) else {}
            self._events.put_nowait(event.model_copy(update=number))

    def send(self, command):
        # The screen sends these, and not the person.
        if not isinstance(command, SetOutputWidth | ShowProject):
            self.commands.append(command)

    async def events(self, *, past=True):
        while True:
            yield await self._events.get()

    async def close(self):
        pass


def workbench(launch, *, model=None, engine=Engine, **more):
    async def connect(launch):
        return engine(launch, model)

    return Workbench(launch, connect, load_theme(launch.options.get("theme", "dark")), **more)


class Person:
    """Someone at the workbench, who presses keys and waits for text to show."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.press = pilot.press

    @property
    def ui(self):
        """The session that is shown."""
        return self.app.session

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, text):
        try:
            await eventually(lambda: text in self.screen)
        except TimeoutError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen}") from None

    async def sends(self, text):
        self.ui.prompt.type(text)
        await self.press("enter")

    async def misses(self, text):
        await eventually(lambda: text not in self.screen)

    def find(self, text):
        """Returns the column and the row at which the text first shows."""
        rows = enumerate(self.screen.split("\n"))
        return next((row.index(text), y) for y, row in rows if text in row)

    def colour_of(self, text):
        """Returns the colour of the last thing on the screen that holds the text."""
        strips = self.app.screen._compositor.render_strips()
        segments = [segment for strip in strips for segment in strip if text in segment.text]
        return segments[-1].style.color

    async def drags(self, start, end):
        await self.pilot.mouse_down(offset=start)
        await self.pilot.hover(offset=end)
        await self.pilot.mouse_up(offset=end)

    async def is_asked(self, title):
        """Waits until a question's dialog shows, and takes answers."""
        await self.sees(title)
        await eventually(lambda: getattr(self.app.screen, "is_armed", False))
        await self.pilot.pause()


@asynccontextmanager
async def at_the_workbench(bench, *replies, size=(120, 36), opening="", **given):
    bench.server.will(*replies)
    app = workbench(bench.launch(**given), opening=opening)
    async with app.run_test(size=size) as pilot:
        await eventually(lambda: app.session.view and app.session.view.ready)
        yield Person(pilot)


@asynccontextmanager
async def with_a_puppet(bench, *, size=(120, 36), **ready):
    puppet = Puppet(**ready)
    app = workbench(bench.launch(), engine=lambda *_: puppet)
    async with app.run_test(size=size) as pilot:
        await eventually(lambda: app.session.view and app.session.view.ready)
        yield Person(pilot), puppet


def two_tasks():
    """Returns the replies of a model that drafts a plan of two tasks, and carries it out."""
    checks = check("VC-001", "I-001", "cat a"), check("VC-002", "I-002", "test -e b")
    first = task("I-001", "in_progress"), bash("echo evidence > a"), task("I-001", "done")
    second = task("I-002", "in_progress"), write("b"), task("I-002", "done")
    draft = calls(plan(*checks, tasks=("I-001", "I-002")))
    return (
        draft,
        calls(*first),
        calls(bash("cat missing")),
        calls(*second, text=FILLER),
        says("End."),
    )
