"""What people who come from other agents type without thinking: /clear, /cost, /btw and Ctrl+Z."""

import pytest

from pilothouse.core.protocol.entries import TurnStarted, UserMessage
from pilothouse.tui.keymap import Keymap
from support.bench import eventually
from support.screen import at_the_workbench, with_a_puppet
from support.script import hangs, says
from support.terminal import Terminal


async def test_clear_keeps_the_session_and_the_person_s_own_command(bench):
    bench.put(".pilothouse/commands/clear.md", "Clear the caches.")
    async with at_the_workbench(bench, says("First."), says("Emptied."), trust=True) as person:
        await person.sends("one")
        await person.sees("Done")
        first = person.ui.view.ready.session
        await person.sends("/clear")
        await person.sees("Yours is /my:clear.")
        assert first in person.screen
        await person.sends("/my:clear ")
        await person.sees("Emptied.")
        await person.sends(f"/resume {first}")
        await person.sees("First.")
    assert bench.server.requests[1].text == "Clear the caches."


async def test_clear_during_a_run_gives_all_its_notices(bench):
    async with with_a_puppet(bench, commands={"clear": ("", "Mine.")}) as (person, puppet):
        puppet.outlives_us = True
        puppet.plays(TurnStarted(), UserMessage(text="go"))
        await person.sees("Steer the run")
        notices = []
        person.ui.switch_session = lambda _launch, notice: notices.append(notice)
        await person.sends("/clear")
        await eventually(lambda: notices)
    for words in ("cleared, and kept", "Yours is /my:clear.", "goes on in the background"):
        assert words in notices[0]


async def test_a_side_answer_shows_during_a_run_and_in_the_cost(bench):
    late = hangs("Late answer")
    async with at_the_workbench(bench, hangs("Working"), says("Because **so**."), late) as person:
        await person.sends("go")
        await person.sees("Working")
        await eventually(lambda: bench.server.held)
        await person.sends("/btw why?")
        await person.sees("Because so.")
        await person.press("escape")
        await person.sees("┊ Because so.")
        await person.sends("/btw and?")
        await person.sees("Copy the answer")
        await person.press("escape")
        late.hold.set()
        await person.sees("┊ Late answer")
        await person.sends("/cost")
        await person.sees("Side questions")
        assert person.ui.view.working


@pytest.mark.parametrize(
    ("setting", "action"),
    [({}, "suspend"), ({"undo": ["ctrl+z"]}, "undo"), ({"suspend": []}, None)],
)
def test_the_person_s_own_keys_decide_what_ctrl_z_does(setting, action):
    assert Keymap(setting).find("ctrl+z", "prompt", "anywhere") == action


def test_ctrl_z_with_no_shell_to_go_to_leaves_the_workbench_working(bench):
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("Ready")
        terminal.type("\x1a")
        terminal.shows("no shell to go back to")
        terminal.type("/exit\r")
        assert terminal.exit_code() == 0
