"""Suggestions for commands and files."""

from support.screen import at_the_workbench
from support.script import (
    says,
)


async def test_commands_and_files_are_completed(bench):
    bench.put("src/my report.py", "the code")
    async with at_the_workbench(bench, says("OK.")) as person:
        await person.press(*"/stat", "tab", "enter")
        await person.sees("Sandbox")
        await person.press(*"see @rprt")
        await person.sees('▸ @"src/my report.py"')
        await person.press("enter", "enter")
        await person.sees("OK.")
    assert "the code" in bench.server.requests[0].text
