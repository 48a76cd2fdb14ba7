import pytest

from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.commands import SetGoal
from support.bench import Sleep, eventually, json_lines
from support.script import Fails, bash, calls, check, plan, says, write

WORK = "Your task in this cycle"
CHOOSE = "choose up to"
JUDGE = "Judge that"
UNTIL = "ls a b"


def makes(name, said="Made it."):
    return calls(write(name)), says(said)


def pursue(bench, *argv):
    done = bench.command("goal", *bench.model_options, "--approval", "auto", "--json", *argv)
    events = json_lines(done.stdout)
    result = events[-1] if events else {"reason": done.stderr}
    return done.returncode, result


def test_only_the_command_completes_a_goal(bench, server):
    server.child(WORK, *makes("a", "Made a. [GOAL_COMPLETE]"), *makes("b"))
    code, result = pursue(bench, "Make both", "--until", UNTIL)
    assert code == 0
    assert "after 2 cycles (verified)" in result["text"]
    first, _, second, _ = server.child_requests[WORK]
    assert "cannot access 'a'" in first.text or "a: No such" in first.text
    assert len(second.messages) == 1
    assert "Make both" in second.text
    assert "Made a." in second.text


def test_a_goal_that_is_met_already_costs_nothing(bench):
    code, result = pursue(bench, "Nothing", "--until", "true")
    assert code == 0
    assert "passes already" in result["text"]


def test_slots_work_apart_and_the_user_s_own_work_stays(bench, server):
    bench.put("mine", "old\n")
    bench.commit_all()
    bench.put("mine", "new\n")
    server.child(CHOOSE, says('["make a", "make b", "one too many"]'))
    for name in "ab":
        server.child(f"cycle: make {name}", *makes(name))
    assert pursue(bench, "Both", "--until", UNTIL, "--slots", "2")[0] == 0
    assert (bench.root / "mine").read_text() == "new\n"


def test_without_a_command_it_is_judged_and_says_so(bench, server):
    server.child(CHOOSE, says('["make a"]'), says('["make b"]'))
    server.child(WORK, *makes("a", "[GOAL_COMPLETE]"), *makes("b", "[GOAL_COMPLETE]"))
    server.child(JUDGE, *(says(f'{{"met": {met}, "reason": "Seen"}}') for met in ("false", "true")))
    code, result = pursue(bench, "Make both")
    assert code == 0
    assert "2 cycles (judged by a reviewer, not verified)" in result["text"]


def test_three_cycles_without_progress_end_a_headless_goal_and_it_can_go_on(bench, server):
    server.child(WORK, *makes("x"), *makes("y"), says("[GOAL_COMPLETE]"))
    code, result = pursue(bench, "Both", "--until", UNTIL)
    assert code == 4
    assert "no progress in 3 cycles" in result["reason"]
    server.child(WORK, calls(write("a"), write("b")), says("Made."))
    assert "after 4 cycles" in pursue(bench, "--continue")[1]["text"]


def test_a_goal_s_budget_outlasts_a_restart(bench, server):
    server.child(WORK, *makes("a"), *makes("b"))
    assert pursue(bench, "Both", "--until", UNTIL, "--max-steps", "2")[0] == 5
    assert pursue(bench, "--continue")[0] == 5
    assert len(server.child_requests[WORK]) == 2
    assert pursue(bench, "--continue", "--max-steps", "2")[0] == 0


@pytest.mark.parametrize(
    "argv",
    [
        [],
        ["x", "--slots", "17"],
        ["x", "--until", " "],
        ["x", "--mode", "plan"],
        ["x", "--timeout", "soon"],
    ],
)
def test_a_faulty_goal_is_refused(bench, argv):
    assert pursue(bench, *argv)[0] == 2


async def test_a_stalled_goal_asks_and_takes_a_hint(bench, server):
    server.child(WORK, *[says("I cannot.")] * 3, *makes("a"))
    async with bench.open() as session:
        session.send(SetGoal(goal=Goal(text="Make a", until="ls a")))
        assert "I cannot." in (await session.answer("go_on", "Use the write tool.")).journal
        assert (await session.until("result")).status == "done"
    assert "Use the write tool." in server.child_requests[WORK][-1].text
    assert [event.limits for event in session.of("budget_changed")] == [{"steps": 500}, {}]


async def test_a_provider_s_trouble_is_waited_out_and_is_no_cycle(bench, server, monkeypatch):
    monkeypatch.setattr("pilothouse.core.agents.goals.FIRST_BACK_OFF", 0.01)
    server.child(WORK, *[Fails(503)] * 4, *makes("a"))
    async with bench.open(max_retries=0) as session:
        session.send(SetGoal(goal=Goal(text="Make a", until="ls a")))
        assert "after 1 cycle " in (await session.until("result")).text
    assert "again in 0.01 s" in session.notices
    assert "again in 0.08 s" in session.notices


async def test_a_goal_is_paused_and_resumed_after_a_restart(bench, server):
    sleep = Sleep()
    server.child(WORK, calls(bash(str(sleep))), *makes("a"))
    async with bench.open() as session:
        session.send(SetGoal(goal=Goal(text="Make a", until="ls a")))
        await eventually(lambda: sleep.running)
        session.send(SetGoal(goal="pause"))
        assert (await session.until("result")).status == "interrupted"
        await eventually(lambda: not sleep.running)
    async with bench.open(latest=True) as session:
        session.send(SetGoal(goal="resume"))
        assert (await session.until("result")).status == "done"


async def test_open_plan_tasks_come_first_and_close_by_their_checks(bench, server):
    made = plan(
        check("VC-001", "I-001", "ls a"), check("VC-002", "I-002", "ls b"), tasks=("I-001", "I-002")
    )
    server.child("Do I-001", *makes("a"))
    server.child("Do I-002", *makes("b"))
    async with bench.open(calls(made), Fails(402), mode="plan", approve_plan=True) as session:
        await session.turn()
        session.send(SetGoal(goal=Goal(text="Both", until=UNTIL)))
        assert (await session.until("result")).status == "done"
    assert [e.task for e in session.of("task_moved") if e.state == "done"] == ["I-001", "I-002"]
    assert [closed.outcome for closed in session.of("plan_closed")] == ["finished"]
