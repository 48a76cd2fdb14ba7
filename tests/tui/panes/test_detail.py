"""Opening a task or a call."""

from support.screen import at_the_workbench, two_tasks
from support.script import (
    bash,
    calls,
    says,
)


async def test_a_task_leads_to_its_place_its_diff_and_its_evidence(bench):
    async with at_the_workbench(
        bench, *two_tasks(), opening="go", approve_plan=True, offer_review=False
    ) as person:
        await person.sees("✓ Done in")
        await person.press("tab", "tab", "enter")
        await person.sees("1 + evidence")
        assert "▾ ✓ I-001 Do I-001" in person.screen
        assert "$ cat a" in person.screen
        assert "VC-001 holds  verified" in person.screen
        assert "End." not in person.screen


async def test_a_call_shows_its_whole_output(bench):
    async with at_the_workbench(
        bench, calls(bash("seq 100000")), says("End."), opening="go"
    ) as person:
        await person.sees("✓ Done")
        await person.pilot.click(offset=person.find("bash seq"))
        await person.sees("Call: bash")
        await person.press("f4", "ctrl+s", *"54321")
        await person.sees(" 54322")
        await person.press("escape", "escape")
        await person.sees("End.")
