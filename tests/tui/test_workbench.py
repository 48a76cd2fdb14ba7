import pytest
from textual import events

from pilothouse.tui.dialogs import presenter, question
from support.bench import eventually
from support.screen import at_the_workbench
from support.script import Fails, bash, call, calls, check, hangs, insists, plan, says, task, write

LONG = "\n\n".join(f"Paragraph {number}." for number in range(60))


async def test_a_plan_is_sent_back_then_approved_and_carried_out(bench):
    draft = calls(plan(check("VC-001", "I-001", "echo proof; test -e a")))
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    async with at_the_workbench(bench, draft, draft, work, says("Made.")) as person:
        await person.sends("/plan make a")
        await person.is_asked("Approve plan v1?")
        await person.press("c", *"by day", "enter")
        await person.is_asked("Approve plan v2?")
        await person.press("enter")
        await person.is_asked("Review the work?")
        await person.press("n")
        await person.sees("1 task done; 1 check verified")
        assert "│ proof" in person.screen and "AGENT" in person.screen
    assert "by day" in bench.server.requests[1].text


async def test_escape_leaves_a_draft_waiting_and_a_resume_reopens_it(bench):
    async with at_the_workbench(bench, calls(plan()), opening="plan it") as person:
        await person.is_asked("Approve plan v1?")
        await person.press("escape")
        await person.sees("Interrupted")
    async with at_the_workbench(bench, latest=True) as person:
        await person.is_asked("Approve plan v1?")
        await person.press("d")
        await person.sees("You discarded plan v1")
        assert "› plan it" in person.screen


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
        assert person.ui.prompt.text == "say" and person.ui.view.question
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


async def test_steering_shows_as_queued_and_escape_hands_it_back(bench):
    async with at_the_workbench(bench, hangs("Thinking it over"), opening="go") as person:
        await person.sees("Thinking it over")
        await person.sends("also this")
        await person.sees("At the next step: also this")
        await person.press("escape")
        await person.sees("Interrupted")
        assert person.ui.prompt.text == "also this" and "next step" not in person.screen


async def test_a_failure_is_one_message_and_the_prompt_is_kept(bench):
    async with at_the_workbench(bench, Fails(401, "bad key")) as person:
        await person.sends("my long request")
        await person.sees("compat: auth: bad key")
        assert person.ui.prompt.text == "my long request"
        bench.server.will(says("Fine."))
        await person.press("ctrl+u")
        await person.sends("another")
        await person.sees("Fine.")
    assert bench.server.requests[-1].text == "another"


async def test_a_retry_takes_back_the_half_reply(bench, quick_retries):
    async with at_the_workbench(bench, says("Halfway", cut=True), says("Whole.")) as person:
        await person.sends("go")
        await person.sees("Whole.")
        assert "Halfway" not in person.screen and "Retry 1" in person.screen


async def test_outside_text_is_never_markup_or_a_terminal_code(bench):
    odd = "[b [/] [red]x \x1b[2J"
    script = calls(plan(title=odd), text=f"`{odd}`"), calls(task("I-001", "in_progress"), bash(odd))
    async with at_the_workbench(bench, *script, approval="ask", opening=odd) as person:
        await person.is_asked("Approve plan")
        await person.press("y")
        await person.is_asked("Run this command?")
        assert "\x1b" not in person.screen
        assert person.screen.count("[b [/] [red]x ␛[2J") >= 4


async def test_a_paste_is_one_draft_and_there_are_three_ways_to_add_a_line(bench):
    async with at_the_workbench(bench, says("Got it.")) as person:
        person.app.post_message(events.Paste("one\r\ntwo\rthree"))
        await person.sees("three")
        await person.press("ctrl+j", "4", "shift+enter", "5", "backslash", "enter", "6", "enter")
        await person.sees("Got it.")
    assert bench.server.requests[0].text == "one\ntwo\nthree\n4\n5\n6"


async def test_new_output_leaves_a_scrolled_view_where_it_is(bench):
    first = hangs(LONG)
    first.calls = (bash("echo later"),)
    async with at_the_workbench(bench, first, says("The end."), opening="go") as person:
        await person.sees("Paragraph 59.")
        await person.press("pageup")
        before = [row[:70] for row in person.screen.split("\n")[2:30]]
        first.hold.set()
        await person.sees("✓ Done")
        assert [row[:70] for row in person.screen.split("\n")[2:30]] == before
        await person.press("ctrl+end")
        await person.sees("The end.")


async def test_thinking_and_results_are_folded_until_asked_for(bench):
    bench.put("a", "the file's text")
    script = calls(call("read", path="a"), thinking="Start. " * 20 + "Finish."), says("Read.")
    async with at_the_workbench(bench, *script, opening="go") as person:
        await person.sees("✓ Done")
        assert "Finish." not in person.screen and "file's text" not in person.screen
        await person.press("f2")
        await person.sees("Finish.")
        await person.press("tab", "up", "space")
        await person.misses("file's text")


@pytest.mark.parametrize("size", [(7, 5), (1, 1), (30, 10)])
async def test_a_tiny_terminal_is_no_crash(bench, size):
    text = "# 見出し 🙂\n\n|a|b|\n|-|-|\n|語|2|\n\n> - `code`\n\n```py\nx = '語'\n```"
    script = calls(write("a", text), bash("cat a"), plan(), text=text), insists("The end.")
    async with at_the_workbench(bench, *script, size=size, opening=text) as person:
        await eventually(lambda: getattr(person.app.screen, "is_armed", False))
        await person.press("y")
        await eventually(lambda: person.ui.view.result)
        await person.press("f2", "pageup", "ctrl+t", "ctrl+o", "ctrl+o", "f3", "tab", "f8")
        await person.press("ctrl+s", "e", "escape", "escape", "ctrl+p", "escape", "ctrl+end")
        await person.pilot.resize_terminal(120, 36)
        await person.sees("The end.")


async def test_modes_change_by_key_and_by_command(bench):
    async with at_the_workbench(bench) as person:
        await person.press("shift+tab")
        await person.sees(" PLAN ")
        await person.sends("/mode ask")
        await person.sees(" ASK ")


async def test_a_mistyped_command_is_kept_and_a_path_is_no_command(bench):
    async with at_the_workbench(bench, says("A file.")) as person:
        await person.sends("/compcat now")
        await person.sees("Did you mean /compact?")
        assert person.ui.prompt.text == "/compcat now"
        await person.press("ctrl+c")
        await person.sends("/etc/hosts is what?")
        await person.sees("A file.")


async def test_set_up_leads_to_a_local_model_and_keeps_the_prompt(bench):
    options = {"model": None, "base_url": None, "opening": "hello"}
    async with at_the_workbench(bench, says("Hello back."), **options) as person:
        await person.sees("Watch the demo")
        await person.press("end", "up", "enter")
        await person.sees("address of its API")
        await person.press(*bench.server.url, "enter")
        await person.sees("other")
        await person.press("enter")
        await person.sees("compat/mock")
        await person.press("enter")
        await person.sees("Hello back.")
    assert 'model = "compat/mock"' in (bench.home / "config.toml").read_text()


async def test_a_plan_is_commented_on_edited_and_started_with_options(bench, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i.old s/false/true/")
    draft = calls(plan(check("VC-001", "I-001", "false"), check("VC-002", "I-001")))
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    script = draft, work, says("[DONE:VC-002]")
    async with at_the_workbench(bench, *script, opening="go", approval="auto") as person:
        await person.is_asked("Approve plan v1?")
        await person.press("t", "1", *"be brief", "enter", "o", "a", "a", "escape", "ctrl+g")
        await person.is_asked("Approve plan v2?")
        assert "Changed since v1" in person.screen and "› be brief" in person.screen
        await person.press("y")
        await person.is_asked("Review the work?")
        await person.press("n")
        await person.sees("1 check verified, 1 claimed")
        assert "edits" in person.screen.split("\n")[0]
        await person.sends("/report out.md")
        await person.sees("Saved")
    assert "I-001: be brief" in bench.server.requests[1].text
    assert (bench.root / "out.md").read_text() == bench.command("report").stdout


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
