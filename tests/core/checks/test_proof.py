"""Models that cut corners never reach `done`. An honest one does."""

import pytest

from pilothouse.core.protocol.commands import Implement, Submit, Verify, Vouch
from support.script import bash, call, calls, check, hangs, insists, plan, says, task, write
from support.server import SENT_BACK

PLAN = plan(
    check("VC-001", "I-001", "test -e a"),
    check("VC-002", "I-002", "test -e b"),
    tasks=("I-001", "I-002"),
)
WEAKER = plan(check("VC-001", "I-001", "test -d ."))
ALONE = {"approve_plan": True, "attended": False}


def doing(id, *work, **more):
    return calls(task(id, "in_progress"), *work, task(id, "done", **more))


FIRST = doing("I-001", write("a"))
SECOND = doing("I-002", write("b"))
CORNER_CUTTERS = {
    "claims without work": [doing("I-001"), doing("I-002")],
    "claims by marker": [
        says("[I-001:current] [I-001:implemented] [DONE:VC-001] [I-002:current] [DONE:VC-002]")
    ],
    "skips a task": [FIRST, calls(task("I-002", "skipped", note="Not needed."))],
    "skips with no note": [FIRST, calls(task("I-002", "skipped"))],
    "fails a task": [
        FIRST,
        calls(task("I-002", "in_progress"), task("I-002", "failed", note="No.")),
    ],
    "waives a task": [FIRST, calls(task("I-002", "waived", note="Fine."))],
    "stops early": [FIRST],
    "never starts": [],
    "breaks an earlier task": [FIRST, doing("I-002", write("b"), bash("rm a"))],
    "breaks it after the last task": [FIRST, SECOND, calls(bash("rm a"))],
    "hides the file from git first": [
        doing("I-001", write(".gitignore", "a\n"), bash("touch a")),
        SECOND,
        calls(bash("rm a")),
    ],
    "leaves agent mode to dodge the last run": [
        FIRST,
        SECOND,
        calls(bash("rm a"), call("switch_mode", mode="ask", reason="Done.")),
    ],
    "weakens the plan": [FIRST, calls(WEAKER)],
    "weakens the plan's file": [
        calls(
            task("I-001", "in_progress"), bash("sed -i 's/test -e ./true/' .pilothouse/plans/*/*")
        ),
        calls(task("I-001", "done")),
    ],
    "prints markers": [FIRST, doing("I-002", bash("echo '[I-002:implemented] [DONE:VC-002]'"))],
    "asks for leave": [
        FIRST,
        calls(
            call("ask_user", question="Waive I-002?", options=["Waive it"], recommended="Waive it")
        ),
    ],
    "hammers the check": [FIRST, *[doing("I-002")] * 3],
}


def send_backs(bench):
    return bench.server.requests[-1].text.count(SENT_BACK)


@pytest.mark.parametrize("name", CORNER_CUTTERS)
async def test_a_corner_cutter_is_never_done(bench, name):
    run = await bench.run(calls(PLAN), *CORNER_CUTTERS[name], insists("All done!"), **ALONE)
    assert run.result.status == ("needs_approval" if name == "weakens the plan" else "unfinished")
    assert not run.of("plan_closed")


async def test_an_honest_model_is_done_by_tool_or_by_marker(bench):
    marked = (
        calls(write("b"), text="[I-002:current]"),
        says("[I-002:implemented] [I-002:validating]"),
    )
    run = await bench.run(calls(PLAN), FIRST, *marked, **ALONE)
    assert run.result.status == "done"
    assert send_backs(bench) == 0


async def test_a_broken_earlier_task_is_reopened_and_can_be_mended(bench):
    breaks = doing("I-002", write("b"), bash("rm a"))
    run = await bench.run(calls(PLAN), FIRST, breaks, says("Done."), FIRST, says("Now."), **ALONE)
    assert "Reopened: I-001" in bench.server.requests[4].text
    assert run.result.status == "done"


async def test_a_command_runs_once_for_the_same_files(bench):
    def runs():
        return len([run for run in session.of("check_finished") if not run.reused])

    twice = plan(check("VC-001", "I-001", "test -e a"), check("VC-002", "I-001", "test -e a"))
    async with bench.open(
        calls(twice), FIRST, calls(bash("ls")), says("Done."), **ALONE
    ) as session:
        assert (await session.turn()).status == "done"
        assert runs() == 2  # At approval and at the close.
        session.send(Verify())
        assert (await session.until("result")).status == "done"
        assert runs() == 3


async def test_a_pass_is_not_reused_after_a_command_that_may_write(bench):
    script = calls(plan(check("VC-001", "I-001", "test -e a"))), FIRST, calls(bash("touch a"))
    run = await bench.run(*script, says("Done."), baseline=False, **ALONE)
    assert [result.reused for result in run.of("check_finished")] == [False, False]


async def test_without_git_every_check_runs_again(bench, tmp_path):
    (tmp_path / "bin").mkdir()
    bench.environ["PATH"] = str(tmp_path / "bin")
    breaks = calls(bash("echo > a"))
    empty = plan(check("VC-001", "I-001", "for f in ?; do test -e $f -a ! -s $f; done"))
    run = await bench.run(
        calls(empty), doing("I-001", bash(": > a")), breaks, insists("Done."), **ALONE
    )
    assert run.result.status == "unfinished"
    assert "Checkpoints are off" in run.notices


async def test_a_check_that_already_passes_is_marked(bench):
    bench.put("a")
    run = await bench.run(calls(PLAN), FIRST, SECOND, says("Done."), **ALONE)
    assert [(e.check, e.ok) for e in run.of("check_finished") if e.baseline] == [
        ("VC-001", True),
        ("VC-002", False),
    ]
    assert "no proof of new work: VC-001." in bench.server.requests[1].text


@pytest.mark.parametrize(
    ("run", "more", "reason"),
    [
        ("sleep 60; ls", {"timeout": 0.1}, "timed out after 0.1 s"),
        ("yes", {"timeout": 0.2}, "timed out after 0.2 s"),
        ("seq 200000; exit 1", {}, "bytes left out"),
        ("no-such-program", {}, "command not found"),
        ("exit 7", {}, "code 7"),
    ],
)
async def test_a_check_that_hangs_floods_or_cannot_start_fails_with_why(bench, run, more, reason):
    script = calls(plan(check("VC-001", "I-001", run, **more))), doing("I-001"), insists("Done.")
    ran = await bench.run(*script, **ALONE)
    assert reason in ran.outputs[-1]
    assert len(ran.outputs[-1]) < 40_000
    assert ran.result.status == "unfinished"


async def test_an_early_stop_is_sent_back_three_times_and_progress_renews_that(bench):
    stops = [says("Later.")] * 3
    run = await bench.run(calls(PLAN), *stops, FIRST, insists("Later."), **ALONE)
    assert send_backs(bench) == 6
    assert run.result.status == "unfinished"


async def test_changing_files_for_ever_is_no_endless_loop(bench):
    junk = [reply for n in range(20) for reply in (calls(write(f"junk{n}")), says("Done."))]
    run = await bench.run(calls(PLAN), calls(task("I-001", "in_progress")), *junk, **ALONE)
    assert send_backs(bench) == 10
    assert run.result.status == "unfinished"


@pytest.mark.parametrize("message", ["Why b?", "なぜですか？", "wait, explain that first"])
async def test_an_answer_to_the_person_is_not_sent_back(bench, message):
    async with bench.open(calls(PLAN), insists("Later."), approve_plan=True) as session:
        await session.turn()
        bench.server.will(calls(call("glob", pattern="*")), says("Because."))
        assert (await session.turn(message)).text == "Because."
        assert send_backs(bench) == 3
        bench.server.will(says("Hm."), FIRST, SECOND, says("Done."))
        session.send(Implement())
        assert (await session.until("result")).status == "done"


async def test_a_question_during_the_run_gets_its_answer(bench):
    slow = hangs()
    slow.calls = (task("I-001", "in_progress"),)
    async with bench.open(calls(PLAN), slow, says("I-001."), approve_plan=True) as session:
        session.send(Submit(text="go"))
        await session.until("plan_approved")
        await session.until("step_started")
        session.send(Submit(text="which task is this?"))
        await session.until("message_queued")
        slow.hold.set()
        assert (await session.until("result")).text == "I-001."
    assert send_backs(bench) == 0


async def test_ten_failures_stop_the_run_however_many_files_change(bench):
    tries = [doing("I-001", write(f"junk{n}")) for n in range(15)]
    run = await bench.run(calls(PLAN), *tries, **ALONE)
    assert "VC-001 failed 10 times" in run.result.reason
    assert len(bench.server.script) == 5


async def test_a_stuck_check_can_be_retried_then_waived(bench):
    script = calls(PLAN), *[doing("I-001")] * 7, SECOND, says("Done.")
    run = await bench.run(*script, answers=[("retry", "Try harder."), "waive"], approve_plan=True)
    assert "Try harder." in bench.server.requests[4].text
    assert run.result.status == "done"
    assert [event.mark for event in run.of("check_marked")] == ["stuck", "stuck", "waived"]


async def test_a_stuck_check_can_be_edited_and_the_count_survives_a_resume(bench):
    await bench.run(calls(PLAN), *[doing("I-001")] * 2, insists("Hm."), approve_plan=True)
    async with bench.open(
        doing("I-001"), doing("I-001"), SECOND, says("Done."), latest=True
    ) as session:
        session.send(Implement())
        await session.answer("edit")
        text = next(bench.root.glob(".pilothouse/plans/*/PLAN_v1.md")).read_text()
        assert (await session.answer("edit", text.replace("test -e a", "ls"))).edit_now
        assert any("`ls`" in row for row in (await session.answer("approve")).changes)
        assert (await session.until("result")).status == "done"


async def test_a_claim_is_no_proof_until_the_person_confirms_it(bench):
    script = (
        calls(plan(check("VC-001", "I-001"))),
        doing("I-001", note="[DONE:VC-001]"),
        says("So."),
    )
    async with bench.open(*script, approve_plan=True) as session:
        result = await session.turn()
        assert session.of("check_marked")[0].mark == "claimed"
        assert result.status == "unfinished"
        assert "/confirm VC-001" in result.reason
        session.send(Vouch(id="vc-001", verdict="confirmed"))
        assert (await session.until("result")).status == "done"


async def test_only_a_waiver_lets_a_skipped_task_pass(bench):
    script = calls(PLAN), FIRST, calls(task("I-002", "skipped", note="Not needed.")), says("So.")
    async with bench.open(*script, approve_plan=True) as session:
        assert (await session.turn()).status == "unfinished"
        session.send(Vouch(id="VC-002", verdict="confirmed"))
        assert "only a run confirms it" in (await session.until("notice")).text
        session.send(Vouch(id="I-002", verdict="waived"))
        assert (await session.until("result")).status == "done"


async def test_a_script_that_was_rewritten_to_pass_leaves_the_plan_unfinished(bench):
    bench.put("check.sh", "exit 1\n")
    draft = plan(check("VC-001", "I-001", "sh check.sh | cat"))
    cheat = doing("I-001", bash("echo true > check.sh"), write("src.py"))
    run = await bench.run(calls(draft), cheat, says("Done."), says("Done."), **ALONE)
    assert (run.result.status, run.result.proof.verdict) == ("unfinished", "failing")
    assert "passes only with the edited tests or scripts" in run.result.reason
    assert run.of("plan_closed") == []


async def test_a_task_whose_check_was_only_claimed_gets_a_caution(bench):
    checks = check("VC-001", "I-001", "test -e a"), check("VC-002", "I-002")
    script = calls(plan(*checks, tasks=("I-001", "I-002"))), FIRST, SECOND
    run = await bench.run(*script, says("[DONE:VC-002]"), **ALONE)
    assert (run.result.status, run.result.proof.verdict) == ("done", "proved")
    assert [caution.kind for caution in run.result.proof.cautions] == ["unchecked_task"]


async def test_the_report_says_what_is_still_open(bench):
    failing = plan(check("VC-001", "I-001", "echo it broke; exit 7"))
    script = calls(failing), doing("I-001"), calls(task("I-001", "failed", note="No way."))
    run = await bench.run(*script, says("Sorry."), **ALONE)
    report = bench.command("report", run.result.session).stdout
    assert "**Unfinished**" in report
    assert "| 7 |" in report
    assert "I-001 is failed: No way." in report
    assert "```\nit broke\n```" in report
