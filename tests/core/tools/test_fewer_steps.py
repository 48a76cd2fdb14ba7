"""Plans, tasks, questions and batches cost the model no more steps than they must."""

import pytest

from pilothouse.core.plans.document import parse_plan, write_plan
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.protocol.plans import Plan, Task
from support.script import bash, call, calls, check, hangs, plan, says, task, write

TASKS = ("I-001", "I-002", "I-003")


def draft():
    checks = [check("VC-001", "I-001 I-002", "test -f a"), check("VC-002", "I-003", "test -f b")]
    return plan(*checks, tasks=TASKS)


async def test_a_revision_sends_only_what_changes(bench):
    revision = call(
        "plan_write",
        revise=True,
        remove=["I-002"],
        tasks=[{"id": "I-004", "title": "Add c", "detail": "In `c`.\n\n- one"}],
        checks=[{"id": "VC-002", "covers": ["I-003", "I-004"], "condition": "b is there"}],
    )
    answers = [("send_back", "Drop the second."), "save"]
    run = await bench.run(calls(draft()), calls(revision), answers=answers)
    first, second = (entry.plan for entry in run.of("plan_drafted"))
    assert second.title == first.title
    assert [one.id for one in second.tasks] == ["I-001", "I-003", "I-004"]
    assert second.tasks[-1].detail == "In `c`.\n\n- one"
    assert [(one.covers, one.run) for one in second.checks] == [
        (("I-001",), "test -f a"),
        (("I-003", "I-004"), "test -f b"),
    ]


async def test_a_revision_of_nothing_says_what_to_send(bench):
    run = await bench.use(call("plan_write", revise=True, remove=["I-001"]))
    assert "Send a whole one" in run.outputs[0]


@pytest.mark.parametrize(
    "detail", ["One.", "## Tasks\n- `I-009`: no task\n\n```\n> code", "a\n    indented\n<!--"]
)
def test_a_task_s_detail_survives_the_plan_file(detail):
    tasks = (Task(id="I-001", title="First", detail=detail), Task(id="I-002", title="Second"))
    assert parse_plan(write_plan(Plan(title="T", tasks=tasks)), "").plan.tasks == tasks


async def test_closing_a_task_starts_the_next_unless_its_check_fails(bench):
    first = calls(
        task("I-001", "in_progress"),
        task("I-001", "done", next="I-002"),
        task("I-002", "done", next="I-003"),
    )
    second = calls(write("a"), task("I-002", "done", next="i-003"), write("b"))
    script = calls(draft()), first, second, calls(task("I-003", "done", next="I-009"))
    run = await bench.run(*script, says("Done."), approve_plan=True)
    assert run.outcomes == ["ok", "ok", "ok", "failed", "ok", "ok", "ok", "ok"]
    assert "There is no task I-009" in run.outputs[-1]
    assert run.result.status == "done"


async def test_a_blocked_model_may_fail_a_task_that_it_has_not_started(bench):
    failing = calls(task("I-002", "failed", note="No access."))
    async with bench.open(calls(draft()), failing, hangs(), approve_plan=True) as session:
        session.send(Submit(text="go"))
        moved = await session.until("task_moved")
    assert (moved.task, moved.state) == ("I-002", "failed")


async def test_several_questions_are_asked_in_one_call(bench):
    options = [{"label": "CSV", "description": "flat"}, {"label": "JSON"}]
    questions = [
        {"question": "Format?", "header": "Format", "multiSelect": False, "options": options},
        {"question": "Header?", "options": ["yes", "no"], "recommended": "no"},
        {"question": "Zip?", "options": ["yes", "no"]},
    ]
    asking = calls(call("ask_user", questions=questions))
    run = await bench.run(asking, says("OK."), answers=[("answer", "JSON"), "recommend_the_rest"])
    assert [(one.number, one.count, one.recommended) for one in run.questions] == [
        (1, 3, "CSV: flat"),
        (2, 3, "no"),
    ]
    assert [entry.answer for entry in run.of("decided")] == ["JSON", "no", "yes"]
    assert "Format?\nThe person answered: JSON" in run.outputs[0]


async def test_after_a_failure_reads_still_run_and_changes_do_not(bench):
    bench.put("a", "contents")
    run = await bench.use(bash("touch b; exit 1"), write("c"), call("read", path="a"), write("d"))
    assert run.outcomes == ["failed", "skipped", "ok", "skipped"]
    assert "contents" in run.outputs[2]
