"""Starting a session in a worktree from the workbench, and what `/worktree` does with it."""

import asyncio

from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from support.bench import eventually
from support.screen import Person, at_the_workbench


async def test_a_key_starts_a_worktree_that_opens_in_the_editor_and_outlasts_clear(
    bench, monkeypatch
):
    monkeypatch.setenv("VISUAL", "touch opened-here --")
    async with at_the_workbench(bench, size=(80, 24)) as person:
        await person.press("alt+w")
        await person.sees("A worktree needs a git repository")

        bench.commit_all()
        await person.press("alt+w")
        await person.sees("worktree pilothouse/")
        first = person.ui.view.ready
        await person.sends("/worktree open")
        await eventually((first.folder / "opened-here").exists)

        await person.sends("/clear")

        def next_ready():
            ready = person.ui.view and person.ui.view.ready
            return ready if ready and ready.session != first.session else None

        assert (await eventually(next_ready)).worktree == first.worktree


async def test_the_screen_says_what_it_waits_for_while_the_worktree_is_made(bench):
    async def never_connects(_launch):
        await asyncio.Event().wait()

    app = Workbench(bench.launch(worktree=True), never_connects, load_theme("dark"))
    async with app.run_test() as pilot:
        await Person(pilot).sees("Making a worktree")
