"""Editing, pasting and selecting in the prompt."""

import pytest
from textual import events

from support.screen import at_the_workbench
from support.script import (
    says,
)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("ctrl+a ctrl+f ctrl+d X ctrl+e !", "oXe two-2 three!"),
        ("ctrl+w ctrl+w ctrl+a ctrl+y", "two-2 one "),
        ("alt+b ctrl+k", "one two-2 "),
        ("ctrl+b ctrl+u", "e"),
        ("ctrl+c ctrl+underscore", "one two-2 three"),
    ],
)
async def test_readline_keys(bench, keys, text):
    async with at_the_workbench(bench) as person:
        person.ui.prompt.type("one two-2 three")
        await person.press(*keys.split())
        assert person.ui.prompt.text == text


async def test_a_large_paste_is_folded_and_sent_whole(bench):
    pasted = "\n".join(f"\tline {n}" for n in range(500))
    async with at_the_workbench(bench, says("OK.")) as person:
        await person.press("a")
        for _ in "12":
            person.app.post_message(events.Paste(pasted))
        await person.sees("a[Pasted #1: 500 lines][Pasted #2")
        await person.press("backspace", "enter")
        await person.sees("OK.")
    assert bench.server.requests[0].text == f"a{pasted}"


async def test_the_editor_writes_the_message(bench, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i.old s/a/edited/")
    async with at_the_workbench(bench) as person:
        await person.press("a", "ctrl+g")
        assert person.ui.prompt.text == "edited"


async def test_a_paste_is_one_draft_and_there_are_three_ways_to_add_a_line(bench):
    async with at_the_workbench(bench, says("Got it.")) as person:
        person.app.post_message(events.Paste("one\r\ntwo\rthree"))
        await person.sees("three")
        await person.press("ctrl+j", "4", "shift+enter", "5", "backslash", "enter", "6", "enter")
        await person.sees("Got it.")
    assert bench.server.requests[0].text == "one\ntwo\nthree\n4\n5\n6"


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("shift+left shift+left X", "one tX"),
        ("ctrl+shift+left backspace", "one "),
        ("shift+home X", "X"),
        ("alt+shift+left X", "one X"),
        ("ctrl+shift+left ctrl+x home ctrl+v", "twoone "),
        ("ctrl+x", "one two"),
        ("ctrl+w alt+u alt+z", "one "),
        ("ctrl+w ctrl+underscore ctrl+shift+z", "one "),
    ],
)
async def test_text_is_selected_cut_and_redone(bench, keys, text):
    async with at_the_workbench(bench) as person:
        person.ui.prompt.type("one two")
        # All at once, as quick keys arrive. They must keep their order.
        for key in keys.split():
            person.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await person.pilot.pause()
        assert person.ui.prompt.text == text


async def test_the_prompt_s_selection_is_copied_and_a_copied_code_stays_text(bench):
    async with at_the_workbench(bench) as person:
        await person.press(*"abc", "shift+left", "alt+c")
        assert person.app.clipboard == "c"
        person.app.copy_to_clipboard("\x1b[2J")
        await person.press("ctrl+v")
        assert person.ui.prompt.text == "ab␛[2J"
