from support.screen import at_the_workbench
from support.script import call, calls, child, delegate, hangs, says, write


async def test_enter_opens_a_child_s_live_transcript_and_it_can_be_stopped(bench, server):
    look = calls(call("glob", pattern="*.md"), text="Looking [red]around.")
    server.child("do docs", look, hangs("So far nothing"))
    script = calls(delegate(child("docs"))), says("Never mind.")
    async with at_the_workbench(bench, *script, opening="go") as person:
        await person.sees("▶ docs scout")
        await person.sees("context")
        await person.press("tab", "tab", "tab", "enter")
        await person.sees("Looking [red]around.")
        await person.sees("So far nothing")
        await person.sends("/agent docs stop")
        await person.sees("✓ Done")


async def test_a_child_s_question_shows_its_name(bench, server):
    server.child("do tidy", calls(write("a")), says("Made."))
    script = calls(delegate(child("tidy", "worker"))), says("OK.")
    async with at_the_workbench(bench, *script, opening="go", approval="ask") as person:
        await person.is_asked("tidy")
        await person.is_asked("this file?")
        assert any("tidy" in row and "this file?" in row for row in person.screen.split("\n"))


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
        await person.sends("/workflow 'my flow.yaml' x=plums")
        await person.sees("Plums are in season.")
