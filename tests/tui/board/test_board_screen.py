"""The board, with real engines behind their sockets."""

from contextlib import asynccontextmanager

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.cards import SessionCard
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.protocol.questions import Answer
from pilothouse.tui.board import canvas
from pilothouse.tui.keymap import ACTIONS
from support.bench import eventually, wait_for
from support.boards import at_the_board, listing
from support.hosting import hosted
from support.screen import at_the_workbench
from support.script import calls, check, hangs, plan, says, write
from support.terminal import Terminal


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("pilothouse.tui.board.board.LOOK_SECONDS", 0.05)
    monkeypatch.setattr("pilothouse.tui.board.board.GLANCE_SECONDS", 0.05)


@asynccontextmanager
async def running(bench, *replies, **given):
    """Gives a session that is at work on a request, with nobody attached."""
    async with hosted(bench, *replies, **given) as (session, _):
        session.send(Submit(text="Add the report"))
        yield session


async def types(person, text):
    person.app.screen.paste(text)
    await person.press("enter")


async def test_a_plan_is_approved_and_its_run_steered_and_stopped_with_nobody_present(bench):
    draft = calls(plan(check("VC-001", "I-001", "test -e report")), text="One task will do.")
    replies = draft, hangs("Looking at the report now. ")
    async with running(bench, *replies, baseline=False) as session, at_the_board(bench) as person:
        await person.sees("Has a plan to approve")
        await person.press("a")
        await person.is_asked("Add the report: Approve plan v1?")
        for text in ("One task will do.", "$ test -e report", "compat/mock", "Esc closes"):
            assert text in person.screen
        await person.press("y", "space")
        await person.sees("Looking at the report now.")
        await person.sees("▶ Working")

        await person.press("s")
        await types(person, "Use tabs.")
        assert (await session.until("message_queued")).text == "Use tabs."
        await person.press("x", "n")
        assert "Stop “" not in person.screen and not session.of("result")
        await person.press("x", "y")
        assert (await session.until("result")).status == "interrupted"
        await person.sees("■ Stopped")
    assert not any(presence.watched for presence in session.of("presence"))


async def test_words_for_a_question_that_is_answered_elsewhere_are_kept_and_are_no_keys(bench):
    replies = calls(write("report")), hangs()
    async with running(bench, *replies, approval="ask") as session, at_the_board(bench) as person:
        asked = await session.until("question_asked")
        await person.sees("Asks for permission")
        await person.press("a")
        await person.is_asked("Yes, once")
        await person.press("escape")
        await person.misses("Yes, once")
        assert session.engine.journal.state.open_questions

        await person.press("a")
        await person.is_asked("Yes, once")
        await person.press("t", *"no")
        session.send(Answer(question=asked.id, choice="once"))
        await person.sees("answered elsewhere")
        await person.press(*" x")
        await person.sees("› no x")
        assert "To Add the report" in person.screen


async def test_a_key_leads_to_the_board_and_enter_to_a_session_with_each_draft_kept(bench):
    await bench.run(says("The old answer."), prompt="Old work")
    async with at_the_workbench(bench, says("The new answer."), opening="New work") as person:
        await person.sees("The new answer.")
        person.ui.prompt.type("half a thought")
        await person.press("f9")
        await person.sees("Old work")
        assert person.app.screen.handlers.keys() >= ACTIONS["board"].keys()
        await person.pilot.click(offset=person.find("Old work"), times=2)
        await person.sees("The old answer.")
        await person.sends("/board")
        await person.sees("─ Old work")
        await person.press("home", "enter")
        await person.sees("The new answer.")
        assert person.ui.prompt.text == "half a thought"


async def test_a_session_that_cannot_be_opened_leaves_the_person_on_the_board(bench):
    def refuse(*_):
        raise UserError("Its log is locked.")

    await bench.run(says("OK."), prompt="Old work")
    async with at_the_board(bench, engine=refuse) as person:
        await person.press("enter")
        await person.sees("Its log is locked.")
        await person.sees("─ Old work")
        assert not person.app.has_session


async def test_a_long_list_is_paged_and_a_key_is_refused_on_a_row_that_has_slid(bench, monkeypatch):
    cards = [SessionCard(id=f"s{number}", title=f"Job {number}.") for number in range(120)]
    drawn = set()
    cells_of = canvas.cells_of

    def note_drawn(card, *given, **more):
        drawn.add(card.id)
        return cells_of(card, *given, **more)

    monkeypatch.setattr(canvas, "cells_of", note_drawn)
    monkeypatch.setattr("pilothouse.tui.board.rows.SETTLING_SECONDS", 600)
    with listing(cards):
        async with at_the_board(bench, size=(80, 24), keys={"steer": ["w"]}) as person:
            await person.sees("w message")
            assert len(drawn) < 24
            await person.press("end")
            await eventually(lambda: len(person.app.board.rows.cards) == 100)
            await person.press("end")
            await person.sees("─ Job 99.")

            del cards[99]
            await person.sees("─ Job 100.")
            await person.press("w")
            await person.sees("The rows have just moved.")
            assert "To Job" not in person.screen


async def test_a_worktree_s_work_is_landed_after_a_yes(bench, monkeypatch):
    bench.put("README.md")
    bench.commit_all()
    await bench.use(write("report"), worktree=True)
    monkeypatch.setattr("pilothouse.tui.board.board.NEWS_SECONDS", 0.01)
    async with at_the_board(bench) as person:
        await person.sees("1 to land")
        board = person.pilot.app.board
        board.say("The run has begun.")
        await eventually(lambda: board.message is None)
        await person.press("l")
        await person.sees("in shop?")
        assert not (bench.root / "report").exists()
        await person.press("y")
        await person.sees("Landed 1 file")
        assert "“" in person.pilot.app.screen.query_one(".frame").border_title
        await person.press("escape")
        await person.sees("its work has landed")
    assert (bench.root / "report").exists()


def test_the_command_starts_no_engine_but_that_of_a_new_run_in_a_worktree(bench):
    bench.put("README.md")
    bench.commit_all()
    bench.server.will(calls(write("report")), says("Written."))
    options = *bench.model_options, "--approval", "auto", "--trust"
    with Terminal(bench, "board", *options) as terminal:
        terminal.shows("There are no sessions in")
        # It comes after --trust was given, so it must not stop the run's write.
        bench.put(".pilothouse/config.toml", 'deny = ["edit"]')
        assert not list(bench.home.glob("sockets/*"))
        terminal.type("nAdd the report\r")
        terminal.shows("↓ To land")
        terminal.shows("own worktree")
        assert not (bench.root / "report").exists()
        wait_for(lambda: not list(bench.home.glob("sockets/*")))
        terminal.type("q")
        assert terminal.exit_code() == 0
