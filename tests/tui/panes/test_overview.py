"""The overview of a run."""

from support.screen import at_the_workbench, two_tasks
from support.script import bash, calls, says, write


async def test_the_overview_shows_the_whole_run(bench):
    async with at_the_workbench(
        bench, *two_tasks(), opening="go", approve_plan=True, offer_review=False
    ) as person:
        await person.sees("✓ Done in")
        await person.press("f3")
        await person.sees("2 files changed")
        rows = {row.split()[0]: row for row in person.screen.split("\n") if row.strip()}
        assert rows["I-001"].index("━") < rows["I-002"].index("━")
        assert "✗" in rows["Failures"]
        assert "█" in rows["Context"]
        assert "█" in rows["Spend"]
        assert "5 steps" in person.screen


async def test_a_file_that_was_put_back_is_not_listed_as_changed(bench):
    script = calls(write("kept"), write("undone")), calls(bash("rm undone")), says("OK.")
    async with at_the_workbench(bench, *script, opening="go", approval="auto") as person:
        await person.sees("Done")
        await person.press("f3")
        await person.sees("1 file changed")
        assert "kept" in person.screen
        assert "undone" not in person.screen
