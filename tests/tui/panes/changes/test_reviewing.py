"""Reviewing in the Changes pane, by keys and by the mouse, with the real engine."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

from textual.events import AppFocus, Key, MouseScrollDown, MouseScrollUp
from textual.keys import _character_to_key

from pilothouse.core.changes.scopes import Scopes
from pilothouse.core.protocol.commands import Submit
from pilothouse.tui.commands.changes.keys import ChangesKeys
from pilothouse.tui.keymap import ACTIONS
from support.bench import eventually
from support.screen import at_the_workbench, two_tasks
from support.script import bash, call, calls, hangs, says, write

LINES = [f"value_{number} = {number}" for number in range(1, 61)]
BEFORE = "\n".join(LINES) + "\n"


def edit(number, to):
    return call("edit", path="a.py", old=f"value_{number} = {number}\n", new=f"{to}\n")


WORK = calls(edit(10, "value_10 = 'ten'"), edit(50, "value_50 = 'fifty'"), write("b.txt", "new\n"))


@asynccontextmanager
async def reviewing(bench, *later, work=WORK, size=(80, 24)):
    bench.put("a.py", BEFORE)
    bench.commit_all()
    replies = calls(call("read", path="a.py")), work, says("Done."), *later
    async with at_the_workbench(bench, *replies, opening="go", size=size) as person:
        await eventually(lambda: person.ui.view.result)
        await types(person, "f6")
        await person.sees("file 1/")
        yield person


async def types(person, *keys):
    """Gives keys with no pause between them. One with a space in it is text."""
    for key in keys:
        for name in key if " " in key else [key]:
            character = name if len(name) == 1 else None
            await person.ui.keyboard.handle(
                Key(_character_to_key(name) if character else name, character)
            )


def at_cursor(person):
    return [
        " ".join(row.partition("▌")[2].split()) for row in person.screen.split("\n") if "▌" in row
    ]


async def is_at(person, *rows):
    try:
        await eventually(lambda: at_cursor(person) == list(rows))
    except TimeoutError:
        raise AssertionError(person.screen) from None


async def test_keys_go_through_hunks_and_files_and_unfold_context(bench):
    async with reviewing(bench) as person:
        handlers = ChangesKeys(person.ui, person.ui.screen.changes.page).handlers
        assert handlers.keys() == ACTIONS["changes"].keys()
        await is_at(person, "10 - value_10 = 10")
        await types(person, "n")
        await is_at(person, "50 - value_50 = 50")
        await types(person, "n")
        await is_at(person, "1 + new")
        await types(person, "p", "up", "up", "up", "up")
        await is_at(person, "⋯ 33 unchanged lines")
        await types(person, "enter")
        await is_at(person, "⋯ 13 unchanged lines")
        await types(person, "/", *"value_30", "enter")
        await is_at(person, "30 value_30 = 30")
        await types(person, "t")
        await is_at(person, "30 value_30 = 30 │ 30 value_30 = 30")
        await types(person, "v")
        await person.sees("1/2 viewed")
        await is_at(person, "1 + new")
        await types(person, "z", "q")
        await person.misses("1/2 viewed")
        assert person.ui.prompt.text == ""


async def test_comments_go_as_one_review_and_then_only_the_answer_shows(bench):
    answer = calls(call("edit", path="a.py", old="'ten'", new="'TEN'")), says("Mended.")
    async with reviewing(bench, *answer) as person:
        await types(person, "down", " ", "down", "c", "Say it ", "escape")
        await person.sees("Not saved")
        await types(person, "c", "louder [b]now", "enter")
        await person.sees("You · lines 10–11 · not sent yet")
        await types(person, "right", "c", "Why is this here?", "enter", "s", "s")
        await person.sees("The agent: Mended.")
        await person.sees("+ value_10 = 'TEN'")
        await person.sees("- value_10 = 'ten'")
        await person.sees("Say it louder [b]now")
        assert "fifty" not in person.screen
        assert "b.txt" not in person.screen
    review = bench.server.requests[3].text
    assert re.search(r"a\.py:10-11.*Say it louder.*b\.txt:1.*Why is this here", review, re.DOTALL)


async def test_findings_are_gone_through_and_dismissed_or_sent_on(bench):
    evidence = "a.py:50 A string.", "b.txt:1 No use.", "gone.py:4 Lost."
    findings = [{"severity": "high", "evidence": one, "fix": "Mend it."} for one in evidence]
    async with reviewing(bench, says(json.dumps({"findings": findings})), says("OK.")) as person:
        await types(person, "r")
        await person.sees("3 to send")
        assert "file 1/2" in person.screen
        await types(person, ".", "d", ".")
        await person.sees("Reviewer, high · line 1")
        await types(person, ".")
        await person.sees("Lost.")
        await types(person, ",", "s", "o")
        await person.sees("The agent: OK.")
    review = bench.server.requests[-1].messages[-1].text
    assert [words in review for words in ("A string", "No use", "Lost")] == [False, True, False]


async def test_a_hunk_and_a_file_are_reverted_and_that_is_undone(bench):
    async with reviewing(bench) as person:
        await types(person, "n", "x")
        await person.sees("The hunk at line 50 (+1 −1)")
        await types(person, "enter")
        await person.misses("fifty")
        await person.sees("u undoes that")
        assert (bench.root / "a.py").read_text() == BEFORE.replace("= 10", "= 'ten'")
        await types(person, "u")
        await person.sees("fifty")
        await types(person, "right", "x", "f")
        await person.sees("1 file +2 −2")
        assert not (bench.root / "b.txt").exists()

        bench.put("a.py", "mine\n")
        await types(person, "x", "f")
        await eventually(lambda: "a.py" in "".join(person.screen.split("\n")[-6:-3]))
        assert (bench.root / "a.py").read_text() == "mine\n"


async def test_a_task_is_a_scope_and_can_be_reverted(bench):
    async with at_the_workbench(bench, *two_tasks(), opening="go", approve_plan=True) as person:
        await person.is_asked("Review the work?")
        await person.press("n")
        await person.misses("Review the work?")
        await person.sends("/diff I-001")
        await person.sees("1 + evidence")
        await types(person, "x", "t")
        await person.sees("No file has changed")
    assert [(bench.root / name).exists() for name in "ab"] == [False, True]


async def test_the_pane_follows_a_run_and_the_cursor_keeps_its_line_and_its_row(bench):
    above = call("edit", path="a.py", old="value_2 = 2\n", new="value_2 = 2\nx = 1\ny = 2\n")
    async with reviewing(bench, calls(above, write("0.txt")), hangs()) as person:
        await types(person, "n", "down")
        await is_at(person, "50 + value_50 = 'fifty'")
        await types(person, "tab", "go on", "enter", "f6")
        await is_at(person, "52 + value_50 = 'fifty'")
        await person.sees("hunk 3/3 · file 2/3")
        assert person.ui.view.working


async def test_other_scopes_mark_what_is_not_the_agent_s_and_odd_files_are_described(bench):
    odd = "git mv a.py moved.py; printf '\\0\\1' > image.bin; echo pinned > uv.lock; chmod +x run"
    bench.put("run", "echo\n")
    work = calls(bash(odd.replace("git mv", "mv")))
    async with reviewing(bench, work=work, size=(120, 30)) as person:
        for shown in ("A binary file", "a.py → moved.py", "It is now executable", "it is folded"):
            await person.sees(shown)
            await types(person, "right")
        assert "pinned" not in person.screen
        await types(person, "enter")
        await person.sees("1 + pinned")

        bench.put("mine.txt", "by hand\n")
        await types(person, "o")
        await person.sees("Which changes?")
        await types(person, "down", "enter")
        await person.sees("mine.txt *")
        await person.pilot.click(offset=person.find("mine.txt"))
        await person.sees("The agent did not make this change")


async def test_the_mouse_unfolds_and_selects_and_the_editor_opens_at_the_line(bench, monkeypatch):
    editor = bench.root.parent / "editor"
    editor.write_text('#!/bin/sh\necho "$@" > "$0.arguments"\n')
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(editor))
    async with reviewing(bench, size=(120, 40)) as person:
        await person.sees("6 unchanged lines")
        await person.pilot.click(offset=person.find("6 unchanged lines"))
        await person.sees("value_2 = 2")
        await person.drags(person.find("value_2 = 2"), person.find("value_3 = 3"))
        await is_at(person, "2 value_2 = 2", "3 value_3 = 3")
        await types(person, "e")
    assert editor.with_suffix(".arguments").read_text() == f"+3 {bench.root / 'a.py'}\n"


async def test_the_wheel_scrolls_what_it_is_over(bench):
    work = calls(write("a.txt", BEFORE), *(write(f"b{number}.txt") for number in range(6)))

    async def turn(kind, text):
        x, y = person.find(text)
        await person.app.on_event(kind(None, x, y, 0, 0, 0, shift=False, meta=False, ctrl=False))

    async with reviewing(bench, work=work) as person:
        await person.sees("value_1 = 1")
        await turn(MouseScrollDown, "value_5 = 5")
        await person.misses("value_1 = 1")
        assert "b3.txt" not in person.screen
        await turn(MouseScrollDown, "b0.txt")
        await person.sees("b3.txt")
        assert "file 1/7" in person.screen
        await turn(MouseScrollUp, "value_5 = 5")
        await person.sees("value_1 = 1")


async def test_edits_from_elsewhere_show_when_the_person_comes_back(bench):
    async with reviewing(bench) as person:
        await person.sees("'ten'")
        bench.put("a.py", BEFORE.replace("= 10\n", "= 'window'\n"))
        person.app.post_message(AppFocus())
        await person.sees("'window'")
        bench.put("a.py", BEFORE.replace("= 10\n", "= 'editor'\n"))
        person.app.app_resume_signal.publish(person.app)
        await person.sees("'editor'")


async def test_unfinished_comments_outlast_the_workbench(bench):
    async with reviewing(bench) as person:
        await types(person, "c", "left behind", "escape")
        await person.sees("Not saved")
        person.ui.keeper.typed.left_comments.append("still open")
        await types(person, "c", " here")
        await person.sees("still open here")
        session = person.ui.view.ready.session
    async with at_the_workbench(bench, resume=session) as person:
        await person.sees("Kept 2 unfinished comments")
        assert not person.ui.prompt.text
        await types(person, "f6")
        await person.sees("file 1/")
        for text in ("still open here", "left behind"):
            await types(person, "c")
            await person.sees(f"┃ {text}")
            await types(person, "enter")
            await person.misses("Enter saves")
        await eventually(lambda: len(person.ui.view.comments.waiting) == 2)
    assert not list(bench.home.glob("drafts/*"))


async def test_a_question_waits_for_an_open_comment(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.tui.dialogs.presenter.TYPING_PAUSE_SECONDS", 0)
    async with reviewing(bench, calls(call("bash", command="true", access="full"))) as person:
        await types(person, "c", "let me think")
        await person.sees("let me think")
        person.ui.send(Submit(text="more"))
        await person.sees("A question waits until")
        assert not person.ui.top_dialog
        await types(person, "enter")
        await person.sees("Run this command?")
        await types(person, "f6")
        await person.sees("A question waits: Tab")


async def test_keys_work_within_a_file_before_the_whole_list_has_come(bench, monkeypatch):
    may_list_all = asyncio.Event()
    resolve = Scopes.resolve

    async def resolve_slowly(scopes, state, scope, first=None):
        if not first:
            await may_list_all.wait()
        return await resolve(scopes, state, scope, first)

    monkeypatch.setattr(Scopes, "resolve", resolve_slowly)
    many = bash("for n in $(seq 40); do echo $n > z$n.txt; done")
    work = calls(edit(10, "value_10 = 'ten'"), edit(50, "value_50 = 'fifty'"), many)
    async with reviewing(bench, work=work) as person:
        await is_at(person, "10 - value_10 = 10")
        await types(person, "n", "x")
        await is_at(person, "50 - value_50 = 50")
        assert "counting…" in person.screen
        assert "Revert what?" not in person.screen
        may_list_all.set()
        await person.sees("Revert what?")
