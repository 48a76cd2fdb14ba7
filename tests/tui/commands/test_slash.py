"""Finding and running slash commands."""

from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.commands.slash import COMMANDS
from support.screen import at_the_workbench
from support.script import (
    says,
)


async def test_the_palette_runs_a_command(bench):
    async with at_the_workbench(bench) as person:
        await person.press("ctrl+p", *"contxt", "enter")
        await person.sees("Tool descriptions")


async def test_modes_change_by_key_and_by_command(bench):
    async with at_the_workbench(bench) as person:
        await person.press("shift+tab")
        await person.sees(" PLAN ")
        await person.sends("/mode ask")
        await person.sees(" ASK ")


async def test_a_mistyped_command_is_kept_and_a_path_is_no_command(bench):
    async with at_the_workbench(bench, says("A file.")) as person:
        await person.sends("/compcat now")
        await person.sees("Did you mean /compact?")
        assert person.ui.prompt.text == "/compcat now"
        await person.press("ctrl+c")
        await person.sends("/etc/hosts is what?")
        await person.sees("A file.")


async def test_a_bug_in_a_command_is_one_line_and_the_workbench_goes_on(bench, monkeypatch):
    monkeypatch.setitem(COMMANDS, "status", SlashCommand("", "", lambda *_: 1 / 0))
    async with at_the_workbench(bench) as person:
        await person.sends("/status")
        await person.sees("Pilothouse hit a bug (ZeroDivisionError")
        assert person.ui.prompt.text == "/status"
    assert "Traceback" in (bench.home / "logs/pilothouse.log").read_text()
