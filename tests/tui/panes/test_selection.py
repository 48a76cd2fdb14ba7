"""Selecting and copying with the mouse."""

from support.screen import at_the_workbench
from support.script import (
    says,
)


async def test_a_selection_is_copied_without_margins_or_wrapping(bench):
    prose = "Start " + "word " * 30 + "語 end."
    code = "def f():\n    return '" + "x" * 90 + "'"
    async with at_the_workbench(
        bench, says(f"{prose}\n\n```py\n{code}\n```\nLast"), opening="go"
    ) as person:
        await person.sees("✓ Done")
        await person.sees("Last")
        x, y = person.find("Last")
        await person.drags(person.find("Start"), (x + 1, y))
        assert person.app.clipboard == f"{prose}\n\n{code}\nLa"
        await person.pilot.click(offset=(x, y))
        await person.sends("/copy")
        assert "```py" in person.app.clipboard
