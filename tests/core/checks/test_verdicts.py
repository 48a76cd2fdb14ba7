"""What a turn with no plan ends with, and what the engine runs to find that out."""

import venv

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.proof.discovery import find_checks
from pilothouse.core.protocol.commands import Interrupt, SetCheck, Submit, Undo, Verify
from support.script import bash, call, calls, check, hangs, plan, says, task, write
from support.shop import (
    BEND_RED_TEST,
    BREAK_LABEL,
    CHECK,
    FIX,
    REFACTOR,
    RUN_TESTS,
    SKIP_RED_TEST,
    TESTS,
    WRONG_FIX,
    edit,
    open_shop,
)

DONE = says("All tests pass.")
ALONE = {"attended": False}
NEW_RED_TEST = write(
    "test_more.py",
    "import unittest\nfrom total import total\n\n\nclass More(unittest.TestCase):\n"
    "    def test_half(self):\n        self.assertEqual(total([4], discount=2), 2)\n",
)


@pytest.fixture(autouse=True)
def shop(bench, sandbox):
    open_shop(bench)


def checks_run(session):
    return [started.command for started in session.of("check_started")]


def short(ids):
    return [id.rpartition("::")[2].rpartition(".")[2] for id in ids]


async def test_the_last_test_command_runs_again_after_a_later_change(bench):
    run = await bench.run(calls(bash(f"{CHECK} 2>&1 | tail -3")), calls(FIX), DONE)
    assert [command.removesuffix(" 2>&1") for command in checks_run(run)] == [CHECK]
    assert run.result.proof.summary == "1 file +1 −1 · proved by test_discount · 3 passed"
    assert run.result.proof.cautions == ()


async def test_a_run_of_the_model_s_on_the_final_files_is_not_repeated(bench):
    run = await bench.run(calls(FIX, RUN_TESTS), DONE)
    assert checks_run(run) == []
    assert short(run.result.proof.proved_by) == ["test_discount"]


async def test_a_model_that_saw_the_tests_fail_keeps_its_status_and_the_verdict_tells(bench):
    run = await bench.run(calls(WRONG_FIX, RUN_TESTS), DONE)
    assert (run.result.status, run.result.proof.verdict) == ("done", "failing")
    assert run.result.proof.headline == "1 test fails"


async def test_a_failure_that_the_model_has_not_seen_sends_it_back_once(bench):
    script = calls(FIX, RUN_TESTS), calls(BREAK_LABEL), DONE, says("It does not.")
    run = await bench.run(*script)
    assert "test_label fails" in bench.server.requests[-1].text
    assert short(run.result.proof.failing) == ["test_label"]
    assert len(checks_run(run)) == 1


async def test_ending_on_a_narrower_command_does_not_hide_a_test_that_was_seen_to_fail(bench):
    narrow = bash(f"{CHECK} -k test_discount")
    run = await bench.run(calls(FIX, BREAK_LABEL, RUN_TESTS), calls(narrow), DONE, DONE)
    assert short(run.result.proof.failing) == ["test_label"]


async def test_a_change_with_no_test_is_unchecked_and_prose_is_not_nagged_about(bench):
    prose = calls(edit("README.md", "Shop", "The shop"))
    async with bench.open(calls(FIX), DONE, prose, DONE, DONE) as session:
        assert (await session.turn()).proof.summary == "1 file +1 −1 · not checked: no test ran"
        assert (await session.turn()).proof.summary == "1 file +1 −1"
        assert (await session.turn()).proof is None


async def test_a_test_command_from_an_earlier_turn_serves_the_next(bench):
    async with bench.open(calls(RUN_TESTS), says("One fails."), calls(FIX), DONE) as session:
        assert (await session.turn()).proof is None
        assert (await session.turn()).proof.verdict == "proved"


async def test_an_old_failure_does_not_count_under_a_project_check(bench):
    run = await bench.run(calls(REFACTOR), DONE, prompt="tidy total", check=[CHECK], **ALONE)
    proof = run.result.proof
    assert (run.result.status, proof.verdict, proof.cautions) == ("done", "checked", ())
    assert short(proof.old_failures) == ["test_discount"]


@pytest.mark.parametrize("prompt", ["fix the bug", "apply the discount", "make the tests pass"])
async def test_an_old_failure_counts_if_the_request_was_about_it(bench, prompt):
    run = await bench.run(calls(WRONG_FIX), DONE, DONE, prompt=prompt, check=[CHECK], **ALONE)
    assert (run.result.status, short(run.result.proof.failing)) == ("unfinished", ["test_discount"])


async def test_a_skipped_test_is_caught_and_the_fix_that_follows_is_proved(bench):
    unskip = bash("sed -i /skip/d test_total.py")
    script = calls(SKIP_RED_TEST), DONE, calls(unskip, FIX), DONE
    run = await bench.run(*script, check=[CHECK])
    first, last = (entry.proof for entry in run.of("verified"))
    assert "failed before, and is now skipped" in first.reasons[0]
    assert (run.result.status, last.verdict, last.cautions) == ("done", "proved", ())


async def test_the_person_can_accept_a_test_that_was_changed(bench):
    run = await bench.run(calls(BEND_RED_TEST), DONE, DONE, answers=["accept"], check=[CHECK])
    assert "discount=1), 10" in run.questions[0].diff
    assert (run.result.status, run.result.proof.verdict) == ("done", "checked")


async def test_an_interruption_does_not_hide_a_test_that_was_bent_before_it(bench):
    script = calls(BEND_RED_TEST), hangs("Next"), calls(REFACTOR), DONE, DONE
    async with bench.open(*script, check=[CHECK], **ALONE) as session:
        session.send(Submit(text="go"))
        await session.until("delta", lambda delta: delta.part == "text")
        session.send(Interrupt())
        assert (await session.until("result")).proof.verdict == "unchecked"
        assert short((await session.turn("go on")).proof.failing) == ["test_discount"]


async def test_a_failing_test_that_was_asked_for_is_reported_and_the_model_is_not_pressed(bench):
    run = await bench.run(calls(NEW_RED_TEST), DONE, prompt="cover halves", check=[CHECK])
    proof = run.result.proof
    assert (proof.verdict, short(proof.failing), proof.test_first) == (
        "failing",
        ["test_half"],
        True,
    )
    assert len(bench.server.requests) == 2
    assert run.questions == []


async def test_a_green_test_that_was_changed_with_the_code_gets_a_caution_with_its_diff(bench):
    follow = edit("test_total.py", '"$3"', '"3 USD"')
    run = await bench.run(calls(FIX, BREAK_LABEL, follow, RUN_TESTS), DONE)
    (caution,) = run.result.proof.cautions
    assert (run.result.proof.verdict, caution.kind) == ("proved", "expectation_changed")
    assert "test_label" in caution.text
    assert '+        self.assertEqual(label(3), "3 USD")' in caution.diff


async def test_a_pass_that_needs_a_file_that_git_ignores_gets_a_caution(bench):
    bench.put(".gitignore", "secret_*\n")
    use_it = edit("total.py", "def total", "from secret_helper import *\ndef total")
    make_it = bash("echo 'X = 1' > secret_helper.py")
    run = await bench.run(calls(make_it, use_it, FIX, RUN_TESTS), DONE)
    assert [caution.kind for caution in run.result.proof.cautions] == ["needs_ignored_file"]


async def test_a_check_that_fails_and_then_passes_on_the_same_files_is_flaky(bench, tmp_path):
    coin = tmp_path.parent / f"{tmp_path.name}-coin"
    test = f"def test_coin(self):\n        p = __import__('pathlib').Path({str(coin)!r})\n"
    test += "        was = p.exists()\n        p.touch()\n        assert was\n\n    def test_sum"
    add_it = edit("test_total.py", "def test_sum", test)
    run = await bench.run(calls(FIX, add_it, RUN_TESTS), calls(RUN_TESTS), DONE)
    assert [caution.kind for caution in run.result.proof.cautions] == ["flaky"]


@pytest.mark.parametrize(("required", "status"), [("checked", "done"), ("proved", "unfinished")])
async def test_a_run_below_the_required_verdict_is_unfinished(bench, required, status):
    script = [calls(REFACTOR), DONE] + ([DONE] if status == "unfinished" else [])
    run = await bench.run(*script, check=[f"{CHECK} -k test_sum"], require=required, **ALONE)
    assert (run.result.status, run.result.proof.verdict) == (status, "checked")


async def test_esc_skips_the_check_and_the_turn_is_still_done(bench):
    async with bench.open(calls(FIX), DONE, check=["sleep 60"]) as session:
        session.send(Submit(text="go"))
        await session.until("check_started")
        session.send(Interrupt())
        result = await session.until("result")
    assert (result.status, result.proof.headline) == ("done", "not checked: it was skipped")


async def test_a_message_cuts_a_side_run_short_and_reaches_the_model(bench):
    hangs_on_old_code = "grep -q -- '- discount' total.py || sleep 60"
    script = calls(FIX), DONE, calls(edit("total.py", " - discount", "")), says("Taken back.")
    async with bench.open(*script, check=[hangs_on_old_code]) as session:
        session.send(Submit(text="go"))
        await session.until("comparing", lambda event: event.run == "before")
        session.send(Submit(text="no, take that back"))
        result = await session.until("result")
    assert (result.text, result.proof) == ("Taken back.", None)


async def test_the_workbench_offers_a_check_once_and_the_project_remembers_it(bench):
    first = await bench.run(calls(FIX, RUN_TESTS), DONE, answers=["use"], offers_check=True)
    assert first.questions[0].offers[0].command == CHECK
    later = await bench.run(calls(REFACTOR), DONE, offers_check=True)
    assert (later.questions, checks_run(later)) == ([], [CHECK])


async def test_a_check_whose_program_is_missing_is_not_offered(bench, sandbox):
    venv.create(bench.root / "bare", symlinks=True)
    bench.put("bin/uv", "#!/bin/sh\n").chmod(0o755)
    bench.environ["PATH"] = f"{bench.root}/bin:{bench.environ['PATH']}"
    commands = "cd bare && bin/pytest", "python3.0 -m pytest", "cd bare && bin/python -m pytest"
    launched = "uv run python3.0 -m pytest"
    bench.put("AGENTS.md", "\n".join(["# Tests", "```sh", *commands[:2], "```"]))
    bench.put("CLAUDE.md", "\n".join(["# Tests", "```sh", commands[2], launched, "```"]))
    found = [check.command for check in find_checks(bench.root, bench.root)]
    assert found[:4] == [*commands, launched]
    run = await bench.run(calls(FIX), DONE, answers=["no"], offers_check=True)
    assert run.questions[0].offers[0].command == launched


async def test_a_declined_offer_is_not_repeated_and_a_script_is_never_asked(bench):
    assert (await bench.run(calls(REFACTOR, RUN_TESTS), DONE)).questions == []
    await bench.run(calls(FIX, RUN_TESTS), DONE, answers=["no"], offers_check=True)
    assert (await bench.run(calls(BREAK_LABEL), DONE, offers_check=True)).questions == []


async def test_a_slow_check_is_offered_for_the_end_of_plans_only(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.loop.check_offer.SLOW_SECONDS", 0)
    first = await bench.run(calls(FIX, RUN_TESTS), DONE, answers=["use"], offers_check=True)
    assert first.questions[0].slow_seconds
    assert checks_run(await bench.run(calls(REFACTOR), DONE)) == []
    work = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
    draft = calls(plan(check("VC-001", "I-001", "test -e a")))
    assert CHECK in checks_run(await bench.run(draft, work, DONE, approve_plan=True))


async def test_verify_gives_a_new_verdict_with_no_plan_and_an_undo_makes_it_stale(bench):
    async with bench.open(calls(FIX), DONE) as session:
        await session.turn()
        session.send(SetCheck(command=CHECK))
        session.send(Verify())
        assert (await session.until("result")).proof.verdict == "proved"
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
        assert session.engine.journal.state.proof.is_stale


async def test_a_project_check_that_cannot_fail_is_refused(bench):
    with pytest.raises(UserError, match="is no check"):
        await bench.run(check=[f"{CHECK} || true"])


async def test_a_junit_report_names_the_tests_of_a_runner_that_is_not_known(bench):
    report = '<testsuite><testcase classname="shop" name="takes_off">%s</testcase></testsuite>'
    failure = "$(grep -q -- '- discount' total.py || echo '<failure/>')"
    bench.put("suite.sh", f"printf '{report}' \"{failure}\" > report.xml\n")
    run = await bench.run(calls(FIX), DONE, check=["sh suite.sh"], junit="report.xml")
    assert short(run.result.proof.proved_by) == ["takes_off"]


async def test_a_blocked_model_ends_a_headless_run_as_unfinished_with_its_reason(bench):
    run = await bench.run(calls(call("report_blocker", reason="No database here.")), **ALONE)
    assert run.result.status == "unfinished"
    assert "No database here." in run.result.reason


async def test_a_test_that_the_person_agrees_is_wrong_may_be_changed(bench):
    claim = call("report_blocker", reason="Discounts are gone.", wrong_tests=["test_discount"])
    script = calls(claim), calls(BEND_RED_TEST), DONE
    run = await bench.run(*script, answers=["allow"], check=[CHECK])
    assert (run.result.status, run.result.proof.failing) == ("done", ())


async def test_under_a_plan_the_person_can_waive_just_a_test_that_was_red_before(bench):
    close = calls(task("I-001", "done"))
    work = calls(task("I-001", "in_progress"), REFACTOR, task("I-001", "done"))
    script = calls(plan(check("VC-001", "I-001", CHECK))), work, close, close, close, DONE
    run = await bench.run(*script, answers=["waive_tests"], approve_plan=True)
    assert short(run.questions[0].old_failures) == ["test_discount"]
    assert (run.result.status, run.result.proof.verdict) == ("done", "checked")


async def test_old_tests_that_need_a_package_that_the_change_removes_are_not_compared(bench):
    bench.put("requirements.txt", "old-runner==1.0\n")
    bench.put("test_total.py", "import old_runner\n" + TESTS)
    move = (
        edit("test_total.py", "import old_runner\n", ""),
        edit("requirements.txt", "old-runner==1.0\n", ""),
    )
    run = await bench.run(calls(*move, FIX), DONE, check=[CHECK], **ALONE)
    (caution,) = run.result.proof.cautions
    assert (run.result.status, run.result.proof.verdict) == ("done", "checked")
    assert (caution.kind, "old_runner" in caution.text) == ("not_compared", True)
