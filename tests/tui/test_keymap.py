"""The keys, and the setting that changes them."""

from textual.events import Key

from pilothouse.tui.commands.actions import KeyActions
from pilothouse.tui.dialogs.line_editor import LineEditor
from pilothouse.tui.dialogs.search_menu import SearchMenu
from pilothouse.tui.keymap import ACTIONS, BY_NAME, Keymap
from support.screen import at_the_workbench
from support.script import (
    says,
)


async def test_keys_are_rebound_and_help_follows(bench):
    bench.configure('[keys]\nsend = "Ctrl+T"\nnew_line = ["enter"]\nserch = "f5"\nzoom = "ctrl-z"')
    async with at_the_workbench(bench, says("OK."), size=(120, 200)) as person:
        await person.sees("Did you mean search?")
        await person.sees("'ctrl-z' is no key")
        await person.press("a", "enter", "b", "ctrl+t")
        await person.sees("OK.")
        await person.press("f1")
        await person.sees("In the prompt")
        words = " ".join(person.screen.split())
        assert "Ctrl+T Send" in words
        assert "(no key) Show or hide the plan" in words
    assert bench.server.requests[0].text == "a\nb"


def test_help_lists_each_of_several_actions_that_have_no_key():
    rows = Keymap({"zoom": [], "grow": []}).help_rows(["zoom", "grow"])
    assert rows == {"(no key)": "Zoom the pane (zoom)\nMake the pane larger (grow)"}


def test_alt_and_a_letter_types_nothing_into_a_list_or_a_line():
    menu = SearchMenu([])
    line = LineEditor()
    for key in (Key("a", "a"), Key("alt+b", "b")):
        menu.press(key)
        line.press(key)
    assert menu.query == line.text == "a"


def test_every_default_key_can_be_written_in_the_settings():
    assert Keymap(Keymap().keys).problems == []


async def test_a_key_that_is_turned_off_does_not_fall_to_textual_s_binding(bench):
    bench.configure("[keys]\ncut_start = []")
    async with at_the_workbench(bench) as person:
        await person.press(*"abc", "ctrl+u")
        assert person.ui.prompt.text == "abc"


async def test_every_action_has_a_handler(bench):
    async with at_the_workbench(bench) as person:
        handlers = KeyActions(person.ui).handlers
    elsewhere = ACTIONS["replay"] | ACTIONS["changes"] | ACTIONS["board"]
    assert handlers.keys() == BY_NAME.keys() - elsewhere.keys()
