"""Watching a sub-agent."""

from support.screen import at_the_workbench
from support.script import (
    call,
    calls,
    child,
    delegate,
    hangs,
    says,
)


async def test_enter_opens_a_child_s_live_transcript_and_it_can_be_stopped(bench, server):
    look = calls(call("glob", pattern="*.md"), text="Looking [red]around.")
    server.child("do docs", look, hangs("So far nothing"))
    script = calls(delegate(child("docs"))), says("Never mind.")
    async with at_the_workbench(bench, *script, opening="go") as person:
        await person.sees("▶ docs scout")
        await person.sees("context")
        await person.press("tab", "tab", "enter")
        await person.sees("Looking [red]around.")
        await person.sees("So far nothing")
        await person.sends("/agent docs stop")
        await person.sees("✓ Done")
