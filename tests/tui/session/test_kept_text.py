"""Drafts that outlast their workbench."""

import json
import os
import stat

import pytest
from textual import events

from support.bench import eventually
from support.screen import at_the_workbench
from support.script import says

PASTE = "\n".join(f"\tline {number} \udcff" for number in range(500))
SECRET = "ghp" + "_" + "aB3" * 12


def stored(bench):
    return "".join(path.read_text() for path in bench.home.glob("drafts/*/typed.json"))


def leave_file(bench, name, contents=None, **fields):
    """Leaves what a dead workbench would."""
    path = bench.home / "drafts" / name / "typed.json"
    path.parent.mkdir(parents=True)
    path.write_text(contents or json.dumps({"version": 1, "cwd": str(bench.root), **fields}))
    return path


async def test_a_draft_is_saved_privately_as_typed_and_comes_back_once_with_its_paste(bench):
    async with at_the_workbench(bench) as person:
        person.ui.prompt.type(f"use {SECRET} on @a.txt ")
        person.app.post_message(events.Paste(PASTE))
        await eventually(lambda: "line 499" in stored(bench))
        for path in (bench.home / "drafts", *bench.home.glob("drafts/**/*")):
            assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    async with at_the_workbench(bench, says("OK.")) as person:
        assert person.ui.prompt.text == f"use {SECRET} on @a.txt [Pasted #1: 500 lines]"
        assert person.ui.prompt.message.endswith(PASTE)
        await person.press("enter")
        await person.sees("OK.")
        await eventually(lambda: not stored(bench))
    assert not list(bench.home.glob("drafts/*"))
    assert not any(SECRET in path.read_text() for path in bench.home.glob("**/*.json*"))


async def test_after_quitting_the_draft_waits_for_its_own_session(bench):
    async with at_the_workbench(bench, says("One."), opening="go") as person:
        await person.sees("✓ Done")
        await person.press(*"later", "ctrl+c", "ctrl+c")
    async with at_the_workbench(bench) as person:
        assert person.ui.prompt.text == ""
        await person.press(*"now")
        person.ui.run_command(f"resume {bench.log.parent.name}")
        await person.sees("back in the prompt")
        assert person.ui.prompt.text == "later\nnow"


async def test_a_start_takes_the_latest_draft_of_its_own_project_and_no_live_one(bench):
    os.utime(leave_file(bench, "a", draft={"text": "older"}), (1e9, bench.root.stat().st_mtime - 9))
    leave_file(bench, "b", draft={"text": "newer"})
    leave_file(bench, "c", draft={"text": "elsewhere"}, cwd=str(bench.home))
    async with at_the_workbench(bench) as first:
        assert first.ui.prompt.text == "newer"
        async with at_the_workbench(bench) as second:
            assert second.ui.prompt.text == "older"
    assert [stored(bench).count(text) for text in ("older", "newer", "elsewhere")] == [1, 1, 1]


async def test_old_drafts_are_removed_damaged_ones_named_and_a_later_format_left(bench):
    old = leave_file(bench, "old", draft={"text": "stale"})
    later = leave_file(bench, "later", version=2, draft="unknown")
    for path in (old, later):
        os.utime(path, (1e9, 1e9))
    for name, contents in enumerate(['{"draft": {"text": "half', "[]", '{"cwd": 1}']):
        leave_file(bench, str(name), contents)
    leave_file(bench, "sound", draft={"text": "whole"})
    async with at_the_workbench(bench) as person:
        await person.sees("A kept draft is damaged")
        assert person.ui.prompt.text == "whole"
    assert not old.parent.exists()
    assert later.exists()
    assert "half" in (bench.home / "drafts/0/damaged.txt").read_text()


async def test_a_disk_that_takes_no_copy_costs_no_typing_and_is_tried_again(bench):
    bench.home.mkdir()
    (bench.home / "drafts").write_text("in the way")
    async with at_the_workbench(bench, says("OK.")) as person:
        await person.sends("go")
        await person.sees("OK.")
        await person.sees("Cannot keep a copy of what you type")
        (bench.home / "drafts").unlink()
        await person.press(*"more")
        await eventually(lambda: "more" in stored(bench))


@pytest.mark.parametrize("keys", ["ctrl+c", "up X ctrl+u", "up enter"])
async def test_a_draft_that_is_cleared_or_displaced_is_in_the_history(bench, keys):
    async with at_the_workbench(bench) as person:
        await person.sends("!true")
        await person.press(*"mine", *keys.split())
    assert "mine" not in stored(bench)
    assert '"mine"' in (bench.home / "history.jsonl").read_text()


async def test_text_that_comes_back_leaves_the_draft_and_the_cursor_alone(bench):
    async with at_the_workbench(bench) as person:
        await person.sends("!true")
        await person.press(*"ac", "up")
        person.ui.prompt.give_back(["first"])
        await person.press("left")
        person.ui.prompt.give_back(["two\nlines", "first"])
        await person.press("b")
        assert person.ui.prompt.text == "two\nlines\nfirst\nabc"


async def test_a_first_message_that_is_given_again_does_not_come_back_too(bench):
    leave_file(bench, "a", early_messages=["go"])
    async with at_the_workbench(bench, says("OK."), opening="go") as person:
        await person.sees("OK.")
        assert person.ui.prompt.text == ""
