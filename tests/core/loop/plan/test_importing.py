"""From a plan in another format to approved work."""

import json
from pathlib import Path

import pytest

from pilothouse.core.plans.outline import outline
from pilothouse.core.protocol.commands import ClosePlan, Implement, Rewind, SetMode, Submit
from support.script import call, calls, check, insists, says, task, words, write

TODO = "# Files\n- [x] Think\n- [ ] Write a\n  - with a newline at its end\n- [ ] Write b\n"
CHECKS = call("plan_write", checks=[check("VC-001", "I-002 I-003", "test -e a -a -e b")])
WORK = calls(
    task("I-002", "in_progress"),
    write("a"),
    task("I-002", "done", next="I-003"),
    write("b"),
    task("I-003", "done"),
)


def test_a_file_outside_the_project_waits_for_approval_and_is_left_as_it_is(bench, tmp_path):
    file = tmp_path / "elsewhere.md"
    file.write_bytes(TODO.encode("utf-16"))
    listed = json.loads(bench.command("plan", "check", str(file), "--json").stdout)
    assert [task["title"] for task in listed["tasks"]] == ["Write a", "Write b"]

    bench.server.will(calls(write("a")), calls(CHECKS), WORK, says("Done."))
    assert bench.headless("--plan", str(file), "--approval", "auto").returncode == 3
    assert "3 I-002| - [ ] Write a" in bench.server.requests[0].text
    assert not (bench.root / "a").exists()
    again = bench.headless("-c", "--plan", str(file), "--approve-plan", "--approval", "auto")
    assert again.returncode == 0
    assert file.read_bytes() == TODO.encode("utf-16")


async def test_only_the_persons_word_lets_a_task_go_and_then_it_is_named(bench):
    bench.put("todo.md", TODO)
    shorter = {"title": "Mine", "tasks": [{"id": "I-002", "title": "Do less", "detail": "Hurry."}]}
    drop = call("plan_write", remove=["I-003"])
    script = calls(drop), calls(call("plan_write", **shorter)), calls(drop)
    async with bench.open(*script) as session:
        session.send(Implement(file="todo.md"))
        first = await session.answer("send_back", "Leave b out.")
        second = await session.answer("save")
    assert "I-003 must stay" in bench.server.requests[1].text
    assert [task.title for task in first.plan.tasks] == ["Write a", "Write b"]
    assert first.plan.tasks[0].detail == "- with a newline at its end\n\nHurry."
    assert "Left out, as ticked in todo.md: 1 task." in first.warnings
    assert "Dropped from todo.md: I-003 Write b." in second.warnings


async def test_a_task_gives_its_detail_when_it_starts_and_to_a_summary(bench):
    bench.put("todo.md", TODO)
    script = calls(CHECKS), calls(task("I-002", "in_progress"))
    async with bench.open(*script, max_steps=2) as session:
        session.send(Implement(file="todo.md"))
        await session.answer("approve")
        started = await session.until("tool_finished")
        assert "with a newline at its end" in started.output
        assert "with a newline at its end" in outline(session.engine.journal.state.plan_state)


async def test_with_no_draft_nothing_changes_in_any_mode_until_it_is_discarded(bench):
    bench.put("idea.md", "Make it faster somehow.\n")
    stops = says("Hm."), says("No.")
    script = *stops, calls(write("a")), *stops, calls(write("b")), says("Done.")
    async with bench.open(*script) as session:
        session.send(Implement(file="idea.md"))
        assert "no draft of idea.md" in (await session.until("result")).reason
        session.send(SetMode(mode="agent"))
        session.send(Submit(text="go"))
        await session.until("result")
        session.send(ClosePlan(outcome="discarded"))
        session.send(Submit(text="just write b"))
        await session.until("result")
    assert not (bench.root / "a").exists()
    assert (bench.root / "b").exists()


@pytest.mark.parametrize("revises", [True, False])
async def test_approval_in_advance_first_asks_once_about_a_part_left_out(bench, revises):
    bench.put("idea.md", "# Idea\n## Why\nSpeed.\n## First\nWrite a.\n## Second\nWrite b.\n")
    first = {"id": "I-001", "title": "Write a", "detail": "Lines 4-5."}
    second = {"id": "I-002", "title": "Write b", "detail": "Lines 6-7."}
    draft = calls(call("plan_write", title="Idea", tasks=[first]))
    answer = calls(call("plan_write", revise=True, tasks=[second])) if revises else says("No work.")
    given = {"plan": Path("idea.md"), "approve_plan": True, "attended": False, "max_steps": 2}
    session = await bench.run(draft, answer, prompt="", **given)
    assert "Second (line 7)" in bench.server.requests[1].messages[-1].text
    assert [event.version for event in session.of("plan_approved")] == [2 if revises else 1]


@pytest.mark.parametrize("is_named_first", [True, False])
async def test_after_a_rewind_the_file_can_be_drafted_again(bench, is_named_first):
    bench.put("todo.md", TODO)
    given = {"plan": Path("todo.md")} if is_named_first else {}
    script = [calls(CHECKS)] if is_named_first else [says("Hello."), calls(CHECKS)]
    async with bench.open(*script, calls(CHECKS), **given) as session:
        if is_named_first:
            session.send(Submit(text="hello"))
        else:
            await session.turn("hello")
            session.send(Implement(file="todo.md"))
        await session.answer("save")
        await session.until("result")
        session.send(Rewind(turn=session.of("turn_started")[0].id, files=False, conversation=True))
        await session.answer("restore")
        await session.until("messages_returned")
        session.send(Implement(file="todo.md"))
        question = await session.answer("save")
    assert [task.title for task in question.plan.tasks] == ["Write a", "Write b"]
    assert bench.server.requests[-1].text.count("3 I-002| - [ ] Write a") == 1


IN_ADVANCE = {"plan": Path("todo.md"), "approve_plan": True, "attended": False, "baseline": False}


async def test_the_current_task_keeps_its_detail_through_a_compaction(bench):
    bench.put("todo.md", TODO)
    bench.server.window = 16_000
    reads = []
    for number in range(8):
        bench.put(f"{number}.txt", f"{words(20)} {number}\n" * 110)
        reads.append(calls(call("read", path=f"{number}.txt")))
    script = calls(CHECKS), calls(task("I-002", "in_progress")), *reads
    session = await bench.run(*script, prompt="", max_steps=len(script), **IN_ADVANCE)
    assert session.of("compacted")
    assert "with a newline at its end" in bench.server.requests[-1].text


async def test_a_worker_is_given_the_words_of_the_file(bench):
    bench.put("todo.md", TODO)
    bench.server.child("Your task is I-002", calls(write("a")), says("Wrote a."))
    bench.server.child("Your task is I-003", calls(write("b")), says("Wrote b."))
    script = calls(CHECKS), insists("Done."), says("Done.")
    session = await bench.run(*script, prompt="", plan_workers=True, **IN_ADVANCE)
    assert session.result.status == "done"
    assert "with a newline at its end" in bench.server.child_requests["Your task is I-002"][0].text
