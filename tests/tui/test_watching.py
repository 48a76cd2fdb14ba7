import time

import pytest
from textual import events

from pilothouse.tui.panes.layout import PaneLayout
from pilothouse.tui.session import notifications
from pilothouse.tui.terminal import desktop
from support.bench import Sleep, eventually
from support.screen import at_the_workbench
from support.script import Fails, bash, call, calls, check, hangs, plan, says, task, write

FILLER = "\n\n".join(f"Paragraph {number}." for number in range(40))


def two_tasks():
    checks = check("VC-001", "I-001", "cat a"), check("VC-002", "I-002", "test -e b")
    first = task("I-001", "in_progress"), bash("echo evidence > a"), task("I-001", "done")
    second = task("I-002", "in_progress"), write("b"), task("I-002", "done")
    draft = calls(plan(*checks, tasks=("I-001", "I-002")))
    return (
        draft,
        calls(*first),
        calls(bash("cat missing")),
        calls(*second, text=FILLER),
        says("End."),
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
            PaneLayout, "refresh", lambda *_, **__: pytest.fail("the panes repainted")
        )
        for glyph in "◐◑":
            await person.sees(glyph)
        monkeypatch.undo()


async def test_a_task_leads_to_its_place_its_diff_and_its_evidence(bench):
    async with at_the_workbench(
        bench, *two_tasks(), opening="go", approve_plan=True, offer_review=False
    ) as person:
        await person.sees("✓ Done in")
        await person.press("tab", "tab", "enter")
        await person.sees("1 + evidence")
        assert "task_update I-001 in_progress" in person.screen and "$ cat a" in person.screen
        assert "VC-001 holds  verified" in person.screen and "End." not in person.screen


async def test_a_call_shows_its_whole_output(bench):
    async with at_the_workbench(
        bench, calls(bash("seq 100000")), says("End."), opening="go"
    ) as person:
        await person.sees("✓ Done")
        await person.pilot.click(offset=person.find("bash seq"))
        await person.sees("Call: bash")
        await person.press("f4", "ctrl+s", *"54321")
        await person.sees(" 54322")
        await person.press("escape", "escape")
        await person.sees("End.")


async def test_parallel_calls_and_jobs_each_have_a_live_view(bench):
    job = bash(rf"printf '\e[31mserv%s\n' ing; {Sleep()}", background=True)
    both = [bash(f"echo {name} | rev; {Sleep()}") for name in ("tfel", "thgir")]
    async with at_the_workbench(bench, calls(job, *both), opening="go") as person:
        for text in ("3 running", "│ serving", "│ left", "│ right"):
            await person.sees(text)
        colours = [
            person.app.screen.get_style_at(*person.find(t)).color for t in ("serving", "left")
        ]
        assert colours[0] != colours[1]


async def test_the_overview_shows_the_whole_run(bench):
    async with at_the_workbench(
        bench, *two_tasks(), opening="go", approve_plan=True, offer_review=False
    ) as person:
        await person.sees("✓ Done in")
        await person.press("f3")
        await person.sees("2 files changed")
        rows = {row.split()[0]: row for row in person.screen.split("\n") if row.strip()}
        assert rows["I-001"].index("━") < rows["I-002"].index("━") and "✗" in rows["Failures"]
        assert "█" in rows["Context"] and "█" in rows["Spend"] and "5 steps" in person.screen


async def test_an_absent_person_is_called_and_gets_a_digest(bench, monkeypatch):
    written = []
    monkeypatch.setattr(desktop, "write_to_terminal", lambda _, codes: written.append(codes))
    async with at_the_workbench(
        bench, says("Quick."), *two_tasks(), approve_plan=True, offer_review=False
    ) as person:
        await person.sends("/rename a\x1b]0;b")
        await person.sends("hello")
        await person.sees("✓ Done")
        assert written[-1] == "\x1b]2;✓ Done · a␛]0,b · pilothouse\x07"
        assert not any(codes.startswith("\a") for codes in written)
        monkeypatch.setattr(notifications, "NOTIFY_AFTER_SECONDS", 0)
        await person.sends("go")
        await person.sees("✓ Done in")
        assert written[-1].startswith("\a\x1b]9;Pilothouse: ✓ Done")
        monkeypatch.setattr(notifications, "DIGEST_AFTER_SECONDS", 0)
        person.app.post_message(events.AppFocus())
        await person.sees("5 steps, I-001, I-002 done, 1 file")


async def test_search_finds_folded_text_and_goes_from_match_to_match(bench):
    bench.put("a", "a Needle here")
    script = calls(call("read", path="a"), text="First needle."), says(FILLER)
    async with at_the_workbench(bench, *script, opening="go") as person:
        await person.sees("✓ Done")
        await person.press("ctrl+s", *"needle")
        await person.sees("a Needle here")
        await person.press("enter")
        await person.sees("1 of 2")
        await person.press("s")
        await person.sees("no match")
        assert person.ui.prompt.text == ""


async def test_a_selection_is_copied_without_margins_or_wrapping(bench):
    prose, code = "Start " + "word " * 30 + "語 end.", "def f():\n    return '" + "x" * 90 + "'"
    async with at_the_workbench(
        bench, says(f"{prose}\n\n```py\n{code}\n```\nLast"), opening="go"
    ) as person:
        await person.sees("✓ Done")
        await person.sees("Last")
        x, y = person.find("Last")
        await person.drags(person.find("Start"), (x + 1, y))
        assert person.app.clipboard == f"{prose}\n\n{code}\nLa"
        await person.pilot.click(offset=(x, y))
        await person.sends("/copy")
        assert "```py" in person.app.clipboard


async def test_panes_are_resized_hidden_and_zoomed(bench):
    async with at_the_workbench(bench) as person:
        await person.sees("┬")
        x, y = person.find("┬")
        await person.press("f8")
        await eventually(lambda: person.find("┬")[0] == x + 4)
        await person.drags((x + 4, y + 3), (50, y + 3))
        await eventually(lambda: person.find("┬")[0] == 50)
        await person.press("ctrl+t")
        await person.misses("No plan")
        await person.press("tab", "tab", "f4")
        await person.misses("Type @")
        assert "Commands and checks" in person.screen


async def test_at_80_by_24_the_panes_are_tabs(bench):
    async with at_the_workbench(
        bench, *two_tasks(), opening="go", approve_plan=True, offer_review=False, size=(80, 24)
    ) as person:
        await person.sees("Plan 2/2")
        await person.press("ctrl+t")
        await person.sees("✓ I-001 Do I-001")
        await person.pilot.click(offset=person.find("Transcript"))
        await person.sees("End.")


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
