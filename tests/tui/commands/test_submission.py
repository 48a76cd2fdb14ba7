"""What becomes of text that is sent from the prompt."""

from support.screen import at_the_workbench
from support.script import (
    Fails,
    hangs,
    says,
)


async def test_a_follow_up_is_shown_and_taken_back(bench):
    async with at_the_workbench(bench, hangs("Busy"), opening="go") as person:
        await person.sees("Busy")
        await person.press(*"then", "alt+enter")
        await person.sees("After this run: then")
        await person.press("up")
        await person.misses("After this run")
        assert person.ui.prompt.text == "then"
        assert person.ui.view.working


async def test_a_shell_command_shows_its_output(bench):
    async with at_the_workbench(bench) as person:
        await person.sends("!echo $((6 * 7))")
        await person.sees("   42")
    assert not bench.server.requests


async def test_steering_shows_as_queued_and_escape_hands_it_back(bench):
    async with at_the_workbench(bench, hangs("Thinking it over"), opening="go") as person:
        await person.sees("Thinking it over")
        await person.sends("also this")
        await person.sees("At the next step: also this")
        await person.press("escape")
        await person.sees("Interrupted")
        assert person.ui.prompt.text == "also this"
        assert "next step" not in person.screen


async def test_a_failure_is_one_message_and_the_prompt_is_kept(bench):
    async with at_the_workbench(bench, Fails(401, "bad key")) as person:
        await person.sends("my long request")
        await person.sees("compat: auth: bad key")
        assert person.ui.prompt.text == "my long request"
        bench.server.will(says("Fine."))
        await person.press("ctrl+u")
        await person.sends("another")
        await person.sees("Fine.")
    assert bench.server.requests[-1].text == "another"
