"""Deciding on a plan."""

from support.screen import at_the_workbench
from support.script import (
    calls,
    check,
    plan,
    says,
    task,
    write,
)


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
        assert "│ proof" in person.screen
        assert "AGENT" in person.screen
    assert "by day" in bench.server.requests[1].text


async def test_the_options_give_each_task_to_a_worker(bench, server):
    server.child("Your task is I-001", calls(write("a")), says("Made."))
    draft = calls(plan(check("VC-001", "I-001", "test -e a")))
    async with at_the_workbench(bench, draft, says("Done."), opening="go") as person:
        await person.is_asked("Approve plan v1?")
        await person.press("o", "w", "y")
        await person.is_asked("Review the work?")
    assert (bench.root / "a").exists()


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


async def test_a_plan_is_commented_on_edited_and_started_with_options(bench, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i.old s/false/ls/")
    draft = calls(plan(check("VC-001", "I-001", "false"), check("VC-002", "I-001")))
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    script = draft, work, says("[DONE:VC-002]")
    async with at_the_workbench(bench, *script, opening="go", approval="auto") as person:
        await person.is_asked("Approve plan v1?")
        await person.press("t", "1", *"be brief", "enter", "o", "a", "a", "escape", "ctrl+g")
        await person.is_asked("Approve plan v2?")
        assert "Changed since v1" in person.screen
        assert "› be brief" in person.screen
        await person.press("y")
        await person.is_asked("Review the work?")
        await person.press("n")
        await person.sees("1 check verified, 1 claimed")
        assert "edits" in person.screen.split("\n")[0]
        await person.sends("/report out.md")
        await person.sees("Saved")
    assert "I-001: be brief" in bench.server.requests[1].text
    assert (bench.root / "out.md").read_text() == bench.command("report").stdout
