"""When a question's dialog opens, and what it takes as an answer."""

from pilothouse.core.protocol.commands import Interrupt
from pilothouse.tui.dialogs import presenter, question
from support.bench import eventually
from support.screen import at_the_workbench
from support.script import (
    bash,
    call,
    calls,
    child,
    delegate,
    hangs,
    says,
    write,
)


async def test_a_dialog_waits_for_a_pause_and_early_keys_cannot_answer_it(bench, monkeypatch):
    monkeypatch.setattr(presenter, "TYPING_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(question, "ARMING_SECONDS", 3600)
    reply = hangs("Soon.")
    reply.calls = (bash("touch a"),)
    async with at_the_workbench(bench, reply, approval="ask", opening="go") as person:
        await person.sees("Soon.")
        await person.press(*"sa")
        reply.hold.set()
        await person.sees("Waiting for you")
        assert "Run this command?" not in person.screen
        monkeypatch.setattr(presenter, "TYPING_PAUSE_SECONDS", 0)
        await person.sees("Run this command?")
        await person.press("y")
        assert person.ui.prompt.text == "say"
        assert person.ui.view.question
    assert not (bench.root / "a").exists()


async def test_a_pause_in_the_middle_of_a_message_does_not_hand_the_keys_to_a_dialog(bench):
    reply = hangs("Soon.")
    reply.calls = (bash("touch a"),)
    async with at_the_workbench(bench, reply, says("OK."), approval="ask", opening="go") as person:
        await person.sees("Soon.")
        await person.press(*"no ")
        reply.hold.set()
        await person.sees("Tab answers this")
        await person.pilot.pause(question.ARMING_SECONDS * 2)
        await person.press(*"way", "enter")
        await person.sees("At the next step: no way")
        await person.is_asked("Run this command?")
        await person.press("n")
        await person.sees("OK.")
    assert not (bench.root / "a").exists()


async def test_the_agent_s_question_takes_an_option_or_free_text(bench):
    ask = call("ask_user", question="Which [b]?", options=["A", "B"], recommended="B")
    async with at_the_workbench(bench, calls(ask, ask), says("Thanks."), opening="go") as person:
        await person.is_asked("Which [b]?")
        await person.press("enter")
        await person.sees("◆ B")
        await person.is_asked("The agent asks")
        await person.press("t", *"mine", "enter")
        await person.sees("Thanks.")
    assert "answered: B" in bench.server.requests[1].text
    assert "answered: mine" in bench.server.requests[1].text


async def test_a_child_s_question_shows_its_name(bench, server):
    server.child("do tidy", calls(write("a")), says("Made."))
    script = calls(delegate(child("tidy", "worker"))), says("OK.")
    async with at_the_workbench(bench, *script, opening="go", approval="ask") as person:
        await person.is_asked("tidy")
        await person.is_asked("this file?")
        assert any("tidy" in row and "this file?" in row for row in person.screen.split("\n"))


async def test_a_question_steps_aside_for_a_look_at_the_panes(bench):
    async with at_the_workbench(
        bench, calls(write("a")), says("OK."), opening="go", approval="ask"
    ) as person:
        await person.is_asked("Change this file?")
        await person.press("f3")
        await person.sees("A question waits")
        await person.press("escape", "enter")
        await person.is_asked("Change this file?")
        await person.press("y")
        await person.sees("OK.")


async def test_a_dialog_goes_even_if_its_question_closed_under_a_picker(bench, monkeypatch):
    monkeypatch.setattr(question, "ARMING_SECONDS", 3600)
    async with at_the_workbench(bench, calls(write("a")), opening="go", approval="ask") as person:
        await person.sees("Change this file?")
        await person.press("ctrl+p")
        await person.sees("Type to filter")
        person.ui.send(Interrupt())
        await eventually(lambda: person.ui.view.result)
        await person.press("escape")
        await eventually(lambda: person.ui.top_dialog is None)
