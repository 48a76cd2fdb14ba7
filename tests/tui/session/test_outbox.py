"""What was sent comes back, once, if the log never gets it."""

import os
import signal
from contextlib import asynccontextmanager

from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.base.redaction import Redactor
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from pilothouse.tui.prompt.typed_text import Receipt, SentText
from pilothouse.tui.session.receipts import is_logged_as, not_in_log
from support.bench import eventually, wait_for
from support.screen import Person, at_the_workbench
from support.script import Fails, bash, calls, hangs, plan, says
from support.terminal import Terminal

SECRET = "ghp" + "_" + "aB3" * 12


@asynccontextmanager
async def with_an_engine_process(bench, *replies, **given):
    bench.server.will(*replies)
    app = Workbench(bench.launch(**given), RemoteConnection.open, load_theme("dark"))
    async with app.run_test(size=(120, 36)) as pilot:
        await eventually(lambda: app.session.view and app.session.view.ready)
        yield Person(pilot)


async def test_what_a_dead_engine_never_read_comes_back_and_nothing_else(bench):
    async with with_an_engine_process(bench, says("One."), says("Two.")) as person:
        await person.sends("again")
        await person.sees("✓ Done")
        engine = person.ui.view.ready.pid
        os.kill(engine, signal.SIGSTOP)
        for text in ("again", "!touch a", "/plan it"):
            await person.sends(text)
        await person.press(*"new")
        os.kill(engine, signal.SIGKILL)
        await eventually(lambda: person.ui._controller.connection._unsent is not None)
        person.ui.submit("for the next engine")
        await person.sees("Two.")
        await person.sees("It is back in the prompt")
        assert person.ui.prompt.text == "again\n!touch a\n/plan it\nnew"
        assert person.ui.keeper.typed.sent == []
    assert not (bench.root / "a").exists()


async def test_a_reason_and_a_steer_outlast_the_engine_that_asked(bench):
    reply = hangs("Soon.")
    reply.calls = (bash("touch a"),)
    async with with_an_engine_process(bench, reply, says("Steered."), approval="ask") as person:
        await person.sends("go")
        await person.sees("Soon.")
        await person.sends(f"use {SECRET}")
        await person.sees("At the next step")
        reply.hold.set()
        await person.is_asked("Run this command?")
        engine = person.ui.view.ready.pid
        os.kill(engine, signal.SIGSTOP)
        await person.press("t", *"too risky", "enter", "enter")
        os.kill(engine, signal.SIGKILL)
        await person.sees("It is back in the prompt")
        await person.sees("Steered.")
        assert person.ui.prompt.text == "too risky"
        assert "use " in bench.server.requests[-1].messages[-1].text


async def test_a_half_typed_reason_outlasts_escape_and_the_question(bench):
    script = [calls(bash("touch a"))]
    async with at_the_workbench(bench, *script, approval="ask", opening="go") as person:
        await person.is_asked("Run this command?")
        await person.press("t", *"too", "escape", "t", *" risky")
        await eventually(lambda: person.ui.keeper.typed.answers == ["too risky"])
        await person.press("escape", "escape")
        await person.sees("Interrupted")
        assert person.ui.prompt.text == "too risky"


async def test_an_invalid_edit_and_the_comments_on_a_plan_are_not_lost(bench, monkeypatch):
    async with at_the_workbench(bench, calls(plan()), opening="plan it") as person:
        await person.is_asked("Approve plan v1?")
        asked = person.ui.view.question
        monkeypatch.setenv("EDITOR", "echo no plan >")
        await person.press("t", "1", *"be brief", "enter", "e")
        await eventually(lambda: person.ui.view.question not in (None, asked))
        await person.is_asked("Approve plan v1?")
        monkeypatch.setenv("EDITOR", f"sh -c 'cp $0 {bench.root}/seen'")
        asked = person.ui.view.question
        await person.press("e")
        await eventually(lambda: person.ui.view.question not in (None, asked))
        assert (bench.root / "seen").read_text() == "no plan\n"
        await person.is_asked("Approve plan v1?")
        await person.press("escape")
        await person.sees("Interrupted")
        assert person.ui.prompt.text == "I-001: be brief"


async def test_what_is_refused_comes_back_once_and_as_it_was_typed(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.engine.commands.turns.LONGEST_MESSAGE", 5)
    async with at_the_workbench(bench) as person:
        for text in ("/replan with care", "/plan all of it"):
            await person.sends(text)
            await eventually(lambda: not person.ui.keeper.typed.sent)
            await person.pilot.pause()
            assert person.ui.prompt.text == text
            await person.press("ctrl+u")


async def test_a_message_that_cannot_be_saved_comes_back_once(bench):
    bench.home.mkdir()
    (bench.home / "sessions").write_text("in the way")
    async with at_the_workbench(bench) as person:
        await person.sends("my request")
        await person.sees("Cannot save the session")
        await eventually(lambda: not person.ui.keeper.typed.sent)
        assert person.ui.prompt.text == "my request"


async def test_a_retry_and_a_custom_command_are_known_to_be_logged(bench):
    bench.home.joinpath("commands").mkdir(parents=True)
    bench.home.joinpath("commands/hi.md").write_text("Greet $ARGUMENTS")
    async with at_the_workbench(bench, Fails(401, "bad key"), says("One."), says("Two.")) as person:
        await person.sends("go")
        await eventually(lambda: person.ui.prompt.text == "go")
        await person.press("enter")
        await person.sees("One.")
        await eventually(lambda: not person.ui.view.working)
        await person.sends("/hi Ann")
        await person.sees("Two.")
        await eventually(lambda: not person.ui.view.working)
        assert person.ui.prompt.text == ""
        assert person.ui.keeper.typed.sent == []


def test_text_outlasts_a_workbench_that_is_killed_with_its_editor_open(bench):
    bench.server.will(says("One."))
    bench.environ["EDITOR"] = "f() { echo ' and more' >> $1; kill -9 $PPID; }; f"
    with Terminal(bench, *bench.model_options, "go") as terminal:
        terminal.shows("✓ Done")
        terminal.type("my draft\x07")
        assert terminal.exit_code() == -signal.SIGKILL
    wait_for(lambda: not list(bench.home.glob("sockets/*")))
    with Terminal(bench, *bench.model_options) as terminal:
        terminal.shows("› my draft and more")
        terminal.type(f" {SECRET}\x03\x03")
        assert terminal.exit_code() == 0
    printed = terminal.raw.rpartition(b"\x1b[?1049l")[2].decode()
    assert "Not sent:\r\nmy draft and more [REDACTED" in printed


def test_one_entry_is_the_receipt_for_one_message_even_if_asked_twice(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text('{"type":"user_message","text":"yes"}\n{"type":"user_message","text":"ye')
    sent = [SentText("yes", ticket, Receipt(("user_message",), "yes"), 0) for ticket in (1, 2)]
    assert [text.ticket for text in not_in_log(not_in_log(sent, log), log)] == [2]


@given(st.lists(st.text("ab .*\n") | st.just(f" {SECRET} ")))
def test_a_message_is_recognised_however_it_was_redacted(parts):
    typed = "".join(["<", *parts, ">"])
    logged = Redactor().redact(typed)
    assert is_logged_as(typed, logged)
    assert not is_logged_as(f"{typed}!", logged)
