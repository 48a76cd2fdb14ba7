"""A side question and the session's cost, as pictures."""

import pytest

from pilothouse.core.protocol.agents import AgentSpent
from pilothouse.core.protocol.budgets import BudgetChanged
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.protocol.side_questions import SideAnswer
from support.screen import Person, Puppet, workbench

ANSWER = "It rounds **after** the discount, in `total()`."
USAGE = Usage(input_tokens=40_000, cache_read_tokens=36_000, output_tokens=200)


@pytest.mark.parametrize("name", ["side-question", "cost"])
def test_screen(bench, snap_compare, name):
    puppet = Puppet(sandbox="on")

    async def reach(pilot):
        person = Person(pilot)
        await person.sees("Ready")
        await person.sends("/btw where does it round?")
        puppet.plays(
            BudgetChanged(limits={"cost": 5}),
            AgentSpent(agent="scout-1", usage=USAGE, cost_usd=1.25),
            AgentSpent(agent="side question", usage=USAGE, cost_usd=0.0258),
            SideAnswer(text=ANSWER, is_whole=True, ticket=puppet.commands[-1].ticket),
        )
        await person.sees("It rounds")
        if name == "cost":
            await person.press("escape")
            await person.sends("/cost")
            await person.sees("$0.0258 · 40.0k in (90% cached)")
            await person.sees("$1.28 of $5")
        pilot.app.screen.refresh()  # Reading a dialog's text caches it with nothing behind it.
        await pilot.pause(0.1)

    app = workbench(bench.launch(), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=(80, 24), run_before=reach)
