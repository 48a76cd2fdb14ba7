"""A stored session, played back in the workbench."""

from pilothouse.core.session.replay import Replay
from pilothouse.core.settings.schema import Settings
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from support.screen import Person
from support.script import (
    calls,
    says,
    write,
)


async def test_a_replay_plays_pauses_and_seeks(bench):
    await bench.run(calls(write("a")), says("The end."), approval="ask", answers=["once"])
    before = bench.log.read_bytes()
    replay = Replay(bench.log, Settings())
    replay.toggle_pause()

    async def connect(_):
        return replay

    app = Workbench(bench.launch(), connect, load_theme("dark"), replay=replay)
    async with app.run_test(size=(120, 36)) as pilot:
        person = Person(pilot)
        await person.sees("REPLAY")
        await person.press("end")
        await person.sees("The end.")
        await person.press("home", "plus")
        await person.misses("The end.")
        await person.sees("‖ 2×")
        await person.press("space")
        await person.sees("The end.")
    assert bench.log.read_bytes() == before
