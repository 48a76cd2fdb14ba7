"""Pictures of the board, in the smallest window and in a large one."""

import pytest

from support.boards import board_window, busy_day
from support.screen import Person

SCREENS = {
    "80x24-dark": ((80, 24), "dark", [], "Has a plan"),
    "200x50-light": ((200, 50), "light", ["down", "down", "space"], "6 passed"),
}


@pytest.mark.parametrize("name", SCREENS)
def test_board(bench, snap_compare, name):
    size, theme, keys, text = SCREENS[name]

    async def reach(pilot):
        person = Person(pilot)
        await person.sees("Add CSV export")
        await person.press(*keys)
        await person.sees(text)
        pilot.app.screen.refresh()
        await pilot.pause()

    with busy_day():
        app = board_window(bench.launch(theme=theme))
        assert snap_compare(app, terminal_size=size, run_before=reach)
