"""What the transcript shows, and how it scrolls."""

from support.screen import at_the_workbench
from support.script import (
    bash,
    call,
    calls,
    hangs,
    plan,
    says,
    task,
)

LONG = "\n\n".join(f"Paragraph {number}." for number in range(60))


async def test_a_retry_takes_back_the_half_reply(bench, quick_retries):
    async with at_the_workbench(bench, says("Halfway", cut=True), says("Whole.")) as person:
        await person.sends("go")
        await person.sees("Whole.")
        assert "Halfway" not in person.screen
        assert "Retry 1" in person.screen


async def test_outside_text_is_never_markup_or_a_terminal_code(bench):
    odd = "[b [/] [red]x \x1b[2J"
    script = calls(plan(title=odd), text=f"`{odd}`"), calls(task("I-001", "in_progress"), bash(odd))
    async with at_the_workbench(bench, *script, approval="ask", opening=odd) as person:
        await person.is_asked("Approve plan")
        await person.press("y")
        await person.is_asked("Run this command?")
        assert "\x1b" not in person.screen
        assert person.screen.count("[b [/] [red]x ␛[2J") >= 4


async def test_new_output_leaves_a_scrolled_view_where_it_is(bench):
    first = hangs(LONG)
    first.calls = (bash("echo later"),)
    async with at_the_workbench(bench, first, says("The end."), opening="go") as person:
        await person.sees("Paragraph 59.")
        await person.press("pageup")
        before = [row[:70] for row in person.screen.split("\n")[2:24]]
        first.hold.set()
        await person.sees("✓ Done")
        assert [row[:70] for row in person.screen.split("\n")[2:24]] == before
        await person.press("ctrl+end")
        await person.sees("The end.")


async def test_thinking_and_results_are_folded_until_asked_for(bench):
    bench.put("a", "the file's text")
    script = calls(call("read", path="a"), thinking="Start. " * 20 + "Finish."), says("Read.")
    async with at_the_workbench(bench, *script, opening="go") as person:
        await person.sees("✓ Done")
        assert "Finish." not in person.screen
        assert "file's text" not in person.screen
        await person.press("f2")
        await person.sees("Finish.")
        await person.press("tab", "up", "space")
        await person.misses("file's text")
