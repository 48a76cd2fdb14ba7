"""Drives the workbench, with the real engine behind it."""

from contextlib import asynccontextmanager

from pilothouse.core.engine import Engine
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from support.bench import eventually


class StillEngine(Engine):
    """Reports every time as zero, so that a picture is the same on each run."""

    async def events(self, *, past=True):
        async for event in super().events(past=past):
            fields = type(event).model_fields
            yield event.model_copy(update={name: 0 for name in ("at", "seconds") if name in fields})


def workbench(launch, *, model=None, engine=Engine, **more):
    async def connect():
        return engine(launch, model)

    return Workbench(connect, load_theme(launch.options.get("theme", "dark")), **more)


class Person:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, text):
        try:
            await eventually(lambda: text in self.screen)
        except TimeoutError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen}") from None

    async def sends(self, text):
        self.app.prompt.insert(text)
        await self.press("enter")

    async def is_asked(self, title):
        await self.sees(title)
        await eventually(lambda: getattr(self.app.screen, "armed", False))
        await self.pilot.pause()


@asynccontextmanager
async def at_the_workbench(bench, *replies, size=(120, 36), opening="", **given):
    bench.server.will(*replies)
    app = workbench(bench.launch(**given), opening=opening)
    async with app.run_test(size=size) as pilot:
        await eventually(lambda: app.view and app.view.ready)
        yield Person(pilot)
