"""Recalling earlier messages."""

from support.bench import eventually
from support.screen import at_the_workbench
from support.script import (
    says,
)


async def test_history_outlasts_the_session_and_keeps_the_draft(bench):
    secret = "use ghp" + "_" + "aB3" * 12
    async with at_the_workbench(bench, *[says("OK.")] * 3) as person:
        for text in ("fix the parser", secret, "write docs"):
            await person.sends(text)
            await eventually(
                lambda text=text: len(person.ui.view.prompts) and not person.ui.view.working
            )
    async with at_the_workbench(bench) as person:
        await person.press("d", "up", "up")
        assert person.ui.prompt.text == "fix the parser"
        await person.press("down", "down")
        assert person.ui.prompt.text == "d"
        await person.press("backspace", "ctrl+r", *"prsr", "enter")
        assert person.ui.prompt.text == "fix the parser"
