"""The commands for budgets, goals and workflows."""

from support.screen import at_the_workbench
from support.script import (
    call,
    calls,
    says,
    write,
)


async def test_the_budget_is_shown_changed_and_extended(bench):
    script = calls(call("glob", pattern="*")), says("Finished.")
    async with at_the_workbench(bench, *script) as person:
        await person.sends("/budget steps 1 time 2h")
        await person.sees("of 1 step")
        await person.sends("/budget colour 3")
        await person.sees("Write it like /budget")
        person.ui.prompt.clear()
        await person.sends("go")
        await person.is_asked("The budget has run out")
        await person.press("e")
        await person.sees("Finished.")


async def test_a_goal_shows_its_journal_and_spend(bench, server):
    server.child("Your task", calls(write("a")), says("Wrote the file."))
    async with at_the_workbench(bench) as person:
        await person.sends("/goal Make a file --until 'ls a'")
        await person.sees("(verified)")
        await person.sees("Goal: Make a file")
        await person.sees("1 cycle · ")
        await person.sees("Wrote the file.")


async def test_a_workflow_runs_from_the_prompt(bench, server):
    bench.put(
        "my flow.yaml", "inputs: [x]\nsteps: [{id: a, agent: scout, prompt: 'do {inputs.x}'}]"
    )
    server.child("do plums", says("Plums are in season."))
    async with at_the_workbench(bench) as person:
        await person.sends("/workflow @'my flow.yaml' x=plums")
        await person.sees("Plums are in season.")
