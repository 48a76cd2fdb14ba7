"""What becomes of the question "Quit?" when the run ends while it is open."""

from pilothouse.core.protocol.entries import MessageQueued, Result, TurnStarted, UserMessage
from pilothouse.core.protocol.replies import Usage
from support.bench import eventually
from support.screen import with_a_puppet

DONE = Result(status="done", session="s", text="", usage=Usage(), cost_usd=0)


async def quit_during_a_run(person, puppet, *more_events):
    puppet.outlives_us = True
    puppet.plays(TurnStarted(), UserMessage(text="go"), *more_events)
    await person.sees("Steer the run")
    await person.sends("/quit")
    await person.is_asked("The run is not finished.")


async def test_the_workbench_quits_as_asked_once_the_run_has_ended(bench):
    async with with_a_puppet(bench) as (person, puppet):
        await quit_during_a_run(person, puppet)
        puppet.plays(DONE)
        await eventually(lambda: person.app.return_code == 0)
    assert not puppet.commands


async def test_the_question_stays_while_a_follow_up_is_to_come(bench):
    async with with_a_puppet(bench) as (person, puppet):
        await quit_during_a_run(person, puppet, MessageQueued(text="later", follow_up=True))
        puppet.plays(DONE)
        await eventually(lambda: person.ui.view.result)
        assert person.app.return_code is None
        puppet.plays(TurnStarted(), UserMessage(text="later"), DONE)
        await eventually(lambda: person.app.return_code == 0)


async def test_a_session_that_could_not_be_saved_meanwhile_is_not_left(bench):
    async with with_a_puppet(bench) as (person, puppet):
        await quit_during_a_run(person, puppet)
        puppet.plays(person.ui.view.ready.model_copy(update={"unsaved": "The disk is full."}), DONE)
        await person.sees("If you quit now, the latest part of this session is lost.")
        assert person.app.return_code is None
        await person.press("n")
        await eventually(lambda: person.ui.top_dialog is None)


async def test_the_run_may_end_before_the_question_is_drawn(bench):
    async with with_a_puppet(bench) as (person, puppet):
        puppet.outlives_us = True
        puppet.plays(TurnStarted(), UserMessage(text="go"))
        await person.sees("Steer the run")
        puppet.plays(DONE)
        person.ui.run_command("quit")
        assert person.ui.top_dialog
        await eventually(lambda: person.app.return_code == 0)
