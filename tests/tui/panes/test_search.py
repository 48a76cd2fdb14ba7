"""Searching a pane."""

from support.screen import FILLER, at_the_workbench
from support.script import (
    call,
    calls,
    says,
)


async def test_search_finds_folded_text_and_goes_from_match_to_match(bench):
    bench.put("a", "a Needle here")
    script = calls(call("read", path="a"), text="First needle."), says(FILLER)
    async with at_the_workbench(bench, *script, opening="go") as person:
        await person.sees("✓ Done")
        await person.press("ctrl+s", *"needle")
        await person.sees("a Needle here")
        await person.press("enter")
        await person.sees("1 of 2")
        await person.press("s")
        await person.sees("no match")
        assert person.ui.prompt.text == ""
