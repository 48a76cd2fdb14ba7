"""The status bar."""

import threading
import time

import pytest

from pilothouse.core.protocol.entries import AssistantMessage, QuestionAsked, TurnStarted
from pilothouse.core.protocol.live import StepStarted
from pilothouse.core.protocol.questions import ProjectCheckQuestion
from pilothouse.core.protocol.replies import Text
from support.bench import eventually
from support.screen import (
    FILLER,
    at_the_workbench,
    with_a_puppet,
)
from support.script import (
    Fails,
    bash,
    calls,
    hangs,
    says,
    write,
)


async def test_the_status_bar_tells_the_states_apart(bench, monkeypatch):
    retry = Fails(429, headers={"retry-after": "100"})
    async with at_the_workbench(bench, retry, calls(bash("ls")), hangs(), opening="go") as person:
        await person.sees("↻ Retry 1 in 1:")
        await person.press("escape")
        await person.sees("■ Interrupted")
        await person.sends("again")
        await person.sees("Waiting on model  step 2")
        monkeypatch.setattr("pilothouse.tui.state.view.now", lambda: time.time() + 120)
        await person.sees("Quiet for 2:")


async def test_the_status_bar_counts_the_lines_of_a_call_that_is_being_written(bench):
    hold = threading.Event()
    long_call = calls(write("src/big.py", "value = 12345\n" * 400), hold_in_call=hold)
    async with at_the_workbench(bench, long_call, hangs(), opening="go") as person:
        await person.sees("src/big.py · 212 lines")
        hold.set()
        await person.sees("Waiting on model  step 2")


async def test_a_question_after_a_reply_is_not_counted_as_a_step(bench):
    reply = AssistantMessage(model="compat/test", parts=(Text(text="Fixed."),), stop="end")
    async with with_a_puppet(bench) as (person, puppet):
        puppet.plays(TurnStarted(), StepStarted(model="compat/test"), reply)
        puppet.plays(QuestionAsked(question=ProjectCheckQuestion(offers=())))
        await person.sees("Waiting for you")
        assert "step 1" in person.screen


async def test_a_spinner_over_a_long_transcript_repaints_only_itself(bench, monkeypatch):
    async with at_the_workbench(bench, says(FILLER), hangs(), opening="go") as person:
        await person.sees("✓ Done")
        await person.sends("more")
        await eventually(
            lambda: len(bench.server.requests) == 2 and person.ui.view.ready.sandbox != "testing"
        )
        await person.sees("› more")
        await person.pilot.pause(0.2)
        monkeypatch.setattr(
            "pilothouse.tui.panes.canvas.show_rows_now",
            lambda *_, **__: pytest.fail("repainted"),
        )
        for glyph in "◐◑":
            await person.sees(glyph)
        monkeypatch.undo()


async def test_the_status_bar_says_that_checkpoints_are_off_for_as_long_as_they_are(bench):
    in_the_way = bench.put(bench.home / "checkpoints")
    script = calls(bash("touch a")), says("First."), calls(bash("touch b")), says("Second.")
    async with at_the_workbench(bench, *script, opening="go", approval="auto") as person:
        await person.sees("First.")
        await person.sees("Done  checkpoints off")
        in_the_way.unlink()
        await person.sends("again")
        await person.sees("Checkpoints are back on")
        await person.misses("checkpoints off")


async def test_a_narrow_bar_shows_the_end_of_the_path_and_the_lines_so_far(bench):
    hold = threading.Event()
    call = write("src/some/deep/folder/of/the/shop/totals.py", "line\n" * 3000)
    bench.server.will(calls(call, hold_in_call=hold), says("Written."))
    async with at_the_workbench(bench, size=(60, 24)) as person:
        await person.press("g", "enter")
        await person.sees("shop/totals.py · ")
        await person.sees(" lines")
        hold.set()
        await person.sees("Written.")
