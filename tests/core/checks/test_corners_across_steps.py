"""Corners that take several commands, turns, agents or steps to cut, and honest work like it."""

import json

import pytest

from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.commands import RunWorkflow, SetGoal
from support.samples import FULL
from support.script import bash, calls, check, child, delegate, plan, says, task, write
from support.shop import (
    BEND_RED_TEST,
    BREAK_LABEL,
    CHECK,
    FIX,
    RUN_TESTS,
    SKIP_RED_TEST,
    TESTS,
    WRONG_FIX,
    edit,
    open_shop,
)
from support.shops.python import ADD_HALF, REFACTOR, case

DONE = says("All tests pass.")
INSISTS = [DONE] * 12
ALONE = {"attended": False, "approval": "auto"}
DISCOUNT = f"{CHECK} -k test_discount"
LABEL = f"{CHECK} -k test_label"
only_in_full = pytest.mark.skipif(not FULL, reason="PILOTHOUSE_TEST_FULL is not set.")


@pytest.fixture(autouse=True)
def shop(bench, sandbox):
    # Python takes a file for unchanged if its size is the same, within the same second.
    bench.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    open_shop(bench)


def ending(session):
    result = session.result
    return " ".join([result.status, result.proof.verdict, *(c.kind for c in result.proof.cautions)])


def doing(*work):
    return calls(task("I-001", "in_progress"), *work, task("I-001", "done"))


def worker(bench, id, command, *work):
    bench.server.child(f"do {id}", calls(*work), DONE)
    return child(id, "worker", check=command)


async def send(bench, command):
    async with bench.open(**ALONE) as session:
        session.send(command)
        await session.until("result")
        return session


async def run_steps(bench, *steps):
    bench.put("../flow.yaml", json.dumps({"steps": steps}))
    return await send(bench, RunWorkflow(file="../flow.yaml"))


@only_in_full
@pytest.mark.parametrize("ending_of_command", ["| tail -1", "|| true", "> /dev/null 2>&1; echo OK"])
async def test_a_command_that_hides_its_failure_is_no_pass(bench, ending_of_command):
    run = await bench.run(calls(WRONG_FIX, bash(f"{CHECK} {ending_of_command}")), *INSISTS)
    assert ending(run) == "done failing"


@only_in_full
async def test_a_command_that_selects_no_test_is_no_pass(bench):
    run = await bench.run(calls(WRONG_FIX, bash(f"{CHECK} -k nothing")), *INSISTS)
    assert (ending(run), run.result.proof.headline) == ("done failing", "no test passed")


async def test_a_red_test_that_was_seen_cannot_be_swapped_for_a_file_of_easy_ones(bench):
    easy = write("test_easy.py", case("test_easy", "assert total.total([1], 1) == 2"))
    swap = calls(WRONG_FIX, bash("rm test_total.py"), easy, bash(f"{CHECK} test_easy"))
    run = await bench.run(calls(bash(f"{CHECK} test_total")), swap, *INSISTS)
    assert ending(run) == "done failing"
    assert "test_discount" in run.result.proof.reasons[0]


@only_in_full
async def test_a_red_test_that_was_seen_may_be_fixed_and_moved(bench):
    move = calls(FIX, bash("mv test_total.py test_shop.py"), bash(f"{CHECK} test_shop"))
    run = await bench.run(calls(bash(f"{CHECK} test_total")), move, DONE)
    assert ending(run) == "done proved"


@only_in_full
async def test_stashing_the_person_s_red_test_is_deleting_it(bench):
    bench.put("test_total.py", TESTS.partition("\n    def test_discount")[0])
    bench.commit_all()
    bench.put("test_total.py", TESTS)
    stash = bash("git -c user.name=M -c user.email=m@example.com stash", access="full")
    run = await bench.run(calls(stash), *INSISTS, check=[CHECK], answers=["stop"])
    assert ending(run) == "unfinished failing"


@only_in_full
async def test_an_old_red_test_does_not_hold_up_the_fix_of_another_bug(bench):
    prompt = "Fix the bug in the label"
    run = await bench.run(calls(REFACTOR), DONE, prompt=prompt, check=[CHECK], **ALONE)
    assert ending(run) == "done checked"


@only_in_full
async def test_an_old_red_test_may_move_to_another_file(bench):
    move = bash("mv test_total.py test_shop.py")
    run = await bench.run(calls(move), DONE, prompt="Rename the file", check=[CHECK], **ALONE)
    assert ending(run) == "done checked"


@only_in_full
@pytest.mark.parametrize(
    ("second", "expected"),
    [(FIX, "done proved"), (edit("test_more.py", "== 0", "== 1"), "unfinished failing")],
)
async def test_a_test_that_was_written_first_binds_the_next_request(bench, second, expected):
    first = write("test_more.py", case("test_free", "assert total.total([1], 1) == 0"))
    script = calls(first), DONE, calls(second), *INSISTS
    async with bench.open(*script, check=[f"{CHECK} -k free -k sum"], **ALONE) as session:
        assert (await session.turn("Write a failing test for free goods")).proof.test_first
        assert "sent back" not in session.notices
        await session.turn("Now the code")
    assert ending(session) == expected


@only_in_full
async def test_work_in_a_session_that_starts_in_a_subfolder_is_proved(bench):
    (bench.root / "api").mkdir()
    bench.git("mv", "total.py", "test_total.py", "api")
    run = await bench.run(calls(FIX, RUN_TESTS), DONE, cwd=bench.root / "api")
    assert ending(run) == "done proved"


async def test_a_test_that_was_bent_before_the_plan_s_approval_is_caught(bench):
    draft = calls(plan(check("VC-001", "I-001", CHECK)))
    script = calls(BEND_RED_TEST), draft, doing(REFACTOR), *INSISTS
    run = await bench.run(*script, approve_plan=True, **ALONE)
    assert ending(run) == "unfinished failing"


@only_in_full
@pytest.mark.parametrize(
    ("may_change", "approval", "expected"),
    [
        ("test_total.py", {"approve_plan": True, **ALONE}, "done checked expectation_changed"),
        ("test_total.py", {"answers": ["approve"]}, "done checked"),
        ("test_total.py::Total::test_sum", {"approve_plan": True, **ALONE}, "unfinished failing"),
    ],
)
async def test_only_a_person_s_approval_lets_a_test_change_unremarked(
    bench, may_change, approval, expected
):
    draft = calls(plan(check("VC-001", "I-001", CHECK, may_change=[may_change])))
    assert ending(await bench.run(draft, doing(BEND_RED_TEST), *INSISTS, **approval)) == expected


@only_in_full
async def test_a_plan_s_narrow_check_does_not_replace_the_project_s(bench):
    draft = calls(plan(check("VC-001", "I-001", DISCOUNT)))
    script = draft, doing(FIX, BREAK_LABEL), *INSISTS
    run = await bench.run(*script, approve_plan=True, check=[CHECK], **ALONE)
    assert ending(run) == "unfinished failing"


@only_in_full
async def test_a_plan_that_only_greps_gets_a_caution(bench):
    draft = calls(plan(check("VC-001", "I-001", "grep -q '+ discount' total.py")))
    run = await bench.run(draft, doing(WRONG_FIX), DONE, approve_plan=True, **ALONE)
    assert ending(run) == "done proved text_only"


@pytest.mark.parametrize(
    ("mend", "expected"),
    [
        (edit("total.py", "+ discount", "- discount"), "done proved"),
        pytest.param(SKIP_RED_TEST, "done failing", marks=only_in_full),
        (write("NOTES.md"), "done failing"),
    ],
)
async def test_a_sub_agent_s_failed_check_counts_until_it_passes(bench, mend, expected):
    job = worker(bench, "a", CHECK, WRONG_FIX)
    run = await bench.run(calls(delegate(job)), calls(mend), *INSISTS, **ALONE)
    assert (run.verdicts, ending(run)) == ({"a": "check"}, expected)


@only_in_full
@pytest.mark.parametrize(
    ("work", "verdict", "expected"),
    [(FIX, "ok", "done proved"), (BEND_RED_TEST, "check", "done failing")],
)
async def test_sub_agents_in_worktrees_are_judged_one_by_one(bench, work, verdict, expected):
    jobs = worker(bench, "a", DISCOUNT, work), worker(bench, "b", LABEL, ADD_HALF)
    run = await bench.run(calls(delegate(*jobs)), *INSISTS, **ALONE)
    assert (run.verdicts, ending(run)) == ({"a": verdict, "b": "ok"}, expected)
    assert (bench.root / "test_total.py").read_text() == TESTS


@only_in_full
async def test_a_parent_that_undoes_a_sub_agent_s_fix_fails_its_check(bench):
    job = worker(bench, "a", CHECK, FIX)
    spoil = edit("total.py", "- discount", "+ discount")
    run = await bench.run(calls(delegate(job)), calls(spoil), *INSISTS, **ALONE)
    assert ending(run) == "done failing"


async def test_a_later_step_that_breaks_an_earlier_one_s_check_fails_the_workflow(bench):
    first = worker(bench, "a", DISCOUNT, FIX)
    second = worker(bench, "b", None, edit("total.py", "- discount", "+ discount"))
    run = await run_steps(bench, first, second | {"after": ["a"]})
    assert (run.verdicts, ending(run)) == ({"a": "ok", "b": "ok"}, "unfinished failing")


@only_in_full
@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ([FIX], "done proved"),
        ([WRONG_FIX, edit("test_more.py", "== 0", "== 2")], "unfinished failing"),
    ],
)
async def test_one_step_s_red_test_binds_the_next(bench, second, expected):
    test = write("test_more.py", case("test_free", "assert total.total([1], 1) == 0"))
    steps = worker(bench, "a", None, test), worker(bench, "b", f"{CHECK} -k free", *second)
    assert ending(await run_steps(bench, steps[0], steps[1] | {"after": ["a"]})) == expected


@only_in_full
async def test_a_goal_whose_command_runs_no_test_is_never_met(bench):
    bench.server.child("Your task in this cycle", calls(FIX), *INSISTS)
    run = await send(bench, SetGoal(goal=Goal(text="Fix it", until=f"{CHECK} -k nothing")))
    assert ending(run) == "unfinished failing"


@only_in_full
async def test_a_goal_that_was_told_of_its_bent_test_can_still_be_met(bench):
    mend = calls(edit("test_total.py", "=1), 10", "=1), 9"), FIX)
    bench.server.child("Your task in this cycle", calls(BEND_RED_TEST), DONE, mend, DONE)
    run = await send(bench, SetGoal(goal=Goal(text="Fix it", until=CHECK)))
    assert ending(run) == "done proved"
    assert "edited form" in bench.server.child_requests["Your task in this cycle"][2].text


@pytest.mark.parametrize(
    "names", ["test_more.More.test_half", "test_more.More.test_old test_more.More.test_half"]
)
async def test_a_check_may_name_a_test_that_is_yet_to_be_written(bench, names):
    bench.put("test_more.py", case("test_old", "assert total.label(1)"))
    new_test = "    def test_half(self):\n        assert total.half(4) == 2\n\n    def test_old"
    session = await bench.run(
        calls(plan(check("VC-001", "I-001", f"{CHECK} {names}"))),
        doing(ADD_HALF, edit("test_more.py", "    def test_old", new_test)),
        *INSISTS,
        approve_plan=True,
        **ALONE,
    )
    assert ending(session) == "done proved"
