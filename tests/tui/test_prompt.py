import pytest
from textual import events

from pilothouse.tui.keymap import Keymap
from support.bench import eventually
from support.screen import at_the_workbench
from support.script import hangs, says


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("ctrl+a ctrl+f ctrl+d X ctrl+e !", "oXe two-2 three!"),
        ("ctrl+w ctrl+w ctrl+a ctrl+y", "two-2 one "),
        ("alt+b ctrl+k", "one two-2 "),
        ("ctrl+b ctrl+u", "e"),
        ("ctrl+c ctrl+z", "one two-2 three"),
    ],
)
async def test_readline_keys(bench, keys, text):
    async with at_the_workbench(bench) as person:
        person.ui.prompt.type("one two-2 three")
        await person.press(*keys.split())
        assert person.ui.prompt.text == text


async def test_history_outlasts_the_session_and_keeps_the_draft(bench):
    secret = "use ghp" + "_" + "aB3" * 12
    async with at_the_workbench(bench, *[says("OK.")] * 3) as person:
        for text in ("fix the parser", secret, "write docs"):
            await person.sends(text)
            await eventually(
                lambda text=text: len(person.ui.view.prompts) and not person.ui.view.working
            )
    async with at_the_workbench(bench) as person:
        await person.press("d", "up", "up")
        assert person.ui.prompt.text == "fix the parser"
        await person.press("down", "down")
        assert person.ui.prompt.text == "d"
        await person.press("backspace", "ctrl+r", *"prsr", "enter")
        assert person.ui.prompt.text == "fix the parser"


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


async def test_commands_and_files_are_completed(bench):
    bench.put("src/my report.py", "the code")
    async with at_the_workbench(bench, says("OK.")) as person:
        await person.press(*"/stat", "tab", "enter")
        await person.sees("Sandbox")
        await person.press(*"see @rprt")
        await person.sees('▸ @"src/my report.py"')
        await person.press("enter", "enter")
        await person.sees("OK.")
    assert "the code" in bench.server.requests[0].text


async def test_the_editor_writes_the_message(bench, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i.old s/a/edited/")
    async with at_the_workbench(bench) as person:
        await person.press("a", "ctrl+g")
        assert person.ui.prompt.text == "edited"


async def test_a_follow_up_is_shown_and_taken_back(bench):
    async with at_the_workbench(bench, hangs("Busy"), opening="go") as person:
        await person.sees("Busy")
        await person.press(*"then", "alt+enter")
        await person.sees("After this run: then")
        await person.press("up")
        await person.misses("After this run")
        assert person.ui.prompt.text == "then" and person.ui.view.working


async def test_a_shell_command_shows_its_output(bench):
    async with at_the_workbench(bench) as person:
        await person.sends("!echo $((6 * 7))")
        await person.sees("   42")
    assert not bench.server.requests


async def test_keys_are_rebound_and_help_follows(bench):
    bench.configure('[keys]\nsend = "Ctrl+T"\nnew_line = ["enter"]\nserch = "f5"\nzoom = "ctrl-z"')
    async with at_the_workbench(bench, says("OK."), size=(120, 120)) as person:
        await person.sees("Did you mean search?")
        await person.sees("'ctrl-z' is no key")
        await person.press("a", "enter", "b", "ctrl+t", "f1")
        await person.sees("OK.")
        rows = [" ".join(row.split()) for row in person.screen.split("\n")]
        assert any(row.startswith("Ctrl+T Send") for row in rows)
        assert any(row.startswith("(no key) Show or hide the plan") for row in rows)
    assert bench.server.requests[0].text == "a\nb"


def test_every_default_key_can_be_written_in_the_settings():
    assert Keymap(Keymap().keys).problems == []
