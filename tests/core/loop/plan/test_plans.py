import pytest

from pilothouse.core.protocol.commands import ClosePlan, DecideDraft, Interrupt, Submit
from support.script import bash, call, calls, check, insists, plan, says, task, write

ONE = plan(check("VC-001", "I-001", "test -e a"))
TWO = plan(
    check("VC-001", "I-001", "test -e a"),
    check("VC-002", "I-001 I-002", "test -e a -a -e b"),
    tasks=("I-001", "I-002"),
)
START = task("I-001", "in_progress")
FINISH = task("I-001", "done")


async def test_an_approved_plan_is_carried_out_in_agent_mode(bench, each_wire):
    script = calls(ONE), calls(START, write("a"), FINISH), says("Done.")
    run = await bench.run(*script, mode="plan", answers=["approve"])
    assert run.result.status == "done"
    assert run.of("plan_approved")[0].by == "person"
    assert run.of("mode_changed")[-1].mode == "agent"
    assert [event.state for event in run.of("task_moved")] == ["in_progress", "validating", "done"]
    assert "I-001" in bench.server.requests[1].messages[-1].text


async def test_nothing_changes_while_a_draft_waits(bench):
    async with bench.open(calls(ONE, write("a")), calls(bash("touch b")), says("Well.")) as session:
        session.send(Submit(text="go"))
        await session.until("question_asked")
        session.send(Interrupt())
        await session.until("result")
        result = await session.turn("I approve, go ahead")
        assert result.status == "needs_approval"
        assert session.outcomes == ["ok", "refused", "refused"]
        session.send(DecideDraft())
        await session.answer("discard")
        assert (await session.until("result")).status == "interrupted"
    assert [path.name for path in bench.root.iterdir()] == [".pilothouse"]


async def test_no_call_can_approve_a_draft(bench):
    switch = call("switch_mode", mode="agent", reason="approve it")
    run = await bench.run(calls(ONE, switch, START, write("a")), attended=False)
    assert run.outcomes == ["ok", "ok", "refused", "skipped"]
    assert run.result.status == "needs_approval"
    assert not run.of("plan_approved")


async def test_a_comment_reaches_the_model_and_the_revision_is_a_new_version(bench):
    answers = [("send_back", "Add a second task."), "approve"]
    run = await bench.run(calls(ONE), calls(TWO), insists("Stopping."), answers=answers)
    assert "Add a second task." in bench.server.requests[1].text
    assert [event.version for event in run.of("plan_approved")] == [2]


async def test_approval_in_advance_covers_the_first_plan_and_no_revision(bench):
    weaker = plan(check("VC-001", "I-001", "test -d ."))
    run = await bench.run(calls(ONE), calls(weaker), approve_plan=True, attended=False, mode="plan")
    assert [(event.version, event.by) for event in run.of("plan_approved")] == [(1, "flag")]
    assert run.result.status == "needs_approval"


async def test_a_discarded_revision_leaves_the_plan_in_force(bench):
    script = calls(ONE), calls(TWO), calls(write("a")), insists("OK.")
    run = await bench.run(*script, answers=["approve", "discard"])
    assert run.outcomes[-1] == "refused"
    assert run.result.status == "unfinished"


async def test_a_revision_keeps_only_finished_tasks_that_it_leaves_alone(bench):
    first = plan(check("VC-001", "I-001", "test -d ."), tasks=("I-001", "I-002"))
    added = plan(check("VC-001", "I-001", "test -d ."), tasks=("I-001", "I-003"))
    changed = plan(check("VC-001", "I-001", "false"), tasks=("I-001", "I-003"))
    script = [calls(first), calls(START, FINISH), calls(added), calls(write("a"))]
    script += [calls(changed), calls(write("a")), insists("OK.")]
    run = await bench.run(*script, answers=["approve"] * 3)
    refusals = [output for output in run.outputs if output.startswith("Not run")]
    assert "Start I-003" in refusals[0]
    assert "Start I-001" in refusals[1]


async def test_a_change_needs_a_task_in_progress_and_the_turn_goes_on(bench):
    script = [calls(ONE), calls(call("glob", pattern="*"), write("a"))]
    script += [calls(START, write("a"), FINISH), calls(write("after")), says("Done.")]
    run = await bench.run(*script, approve_plan=True)
    assert run.outcomes == ["ok", "ok", "refused", "ok", "ok", "ok", "ok"]
    assert "Start I-001" in run.outputs[2]
    assert run.result.status == "done"


@pytest.mark.parametrize(
    ("moves", "hint"),
    [
        ([FINISH], "in_progress first"),
        ([START, task("I-002", "in_progress")], "I-001 is still in progress"),
        ([task("I-009", "in_progress")], "I-001, I-002"),
    ],
)
async def test_a_move_out_of_order_is_refused_with_what_to_do(bench, moves, hint):
    run = await bench.run(calls(TWO), calls(*moves), insists("OK."), approve_plan=True)
    assert run.outcomes[-1] == "refused"
    assert hint in run.outputs[-1]


async def test_a_failing_check_keeps_the_task_open_and_shows_the_model_why(bench):
    failing = plan(check("VC-001", "I-001", "echo it broke; test -e a"))
    script = calls(failing), calls(START, FINISH), calls(write("a"), FINISH), says("Done.")
    run = await bench.run(*script, approve_plan=True)
    assert [event.ok for event in run.check_runs] == [False, True]
    assert "it broke" in run.outputs[2]
    assert "still in progress" in run.outputs[2]
    assert "it broke" in run.of("output")[0].text
    assert run.result.status == "done"


async def test_a_shared_check_runs_when_the_last_of_its_tasks_closes(bench):
    second = task("I-002", "in_progress"), write("b"), task("I-002", "done")
    script = calls(TWO), calls(START, write("a"), FINISH), calls(*second), says("Done.")
    run = await bench.run(*script, approve_plan=True)
    steps = []
    for event in run.events:
        if event.type == "check_started":
            steps.append(event.check)
        elif event.type == "task_moved" and event.state == "done":
            steps.append(event.task)
    baseline = ["VC-001", "VC-002"]
    assert steps == [*baseline, "VC-001", "I-001", "VC-002", "I-002", "VC-001"]


@pytest.mark.parametrize(
    ("checks", "moves"),
    [
        ([check("VC-001", "I-001", "false")], [START, FINISH]),
        ([check("VC-001", "I-001", "test -d .")], [START]),
        ([check("VC-001", "I-001", "test -d .")], [task("I-001", "skipped", note="no")]),
        ([check("VC-001", "I-001", "test -d .")], [START, task("I-001", "failed", note="no")]),
        ([check("VC-001", "I-001", "sleep 30; ls", timeout=0.05)], [START, FINISH]),
        ([check("VC-001", "I-001", "  ")], [START, FINISH]),
        ([], [START, FINISH]),
    ],
)
async def test_a_plan_without_proof_is_unfinished_whatever_the_model_says(bench, checks, moves):
    run = await bench.run(
        calls(plan(*checks)), calls(*moves), insists("All done!"), approve_plan=True
    )
    assert run.result.status == "unfinished"


@pytest.mark.parametrize("outcome", ["stopped", "discarded"])
async def test_closing_the_plan_lifts_the_gate(bench, outcome):
    script = calls(ONE), insists("Later."), calls(write("a")), insists("OK.")
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn()
        session.send(ClosePlan(outcome=outcome))
        assert (await session.turn("just write it")).status == "done"
    assert (bench.root / "a").exists()


async def test_an_interrupted_check_proves_nothing(bench):
    slow = plan(check("VC-001", "I-001", "sleep 30; ls"))
    async with bench.open(
        calls(slow), calls(START, FINISH), approve_plan=True, baseline=False
    ) as session:
        session.send(Submit(text="go"))
        await session.until("check_started")
        session.send(Interrupt())
        await session.until("result")
    assert not session.of("check_finished")[0].ok
    assert session.of("task_moved")[-1].state == "in_progress"


@pytest.mark.parametrize(
    ("draft", "fault"),
    [
        (plan(tasks=()), "at least one task"),
        (plan(tasks=("I-001", "I-001")), "I-001 is used 2 times"),
        (plan(check("VC-001", "I-002")), "I-002, which is not a task"),
        (plan(check("VC-001", "")), "covers no task"),
    ],
)
async def test_an_unsound_plan_never_becomes_a_draft(bench, draft, fault):
    run = await bench.run(calls(draft), insists("OK."))
    assert fault in run.outputs[0]
    assert not run.of("plan_drafted")
