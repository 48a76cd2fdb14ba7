"""A run's rules and budgets hold when it goes on, and its wider rights do not."""

import pytest

from pilothouse.core.client.launching import resuming_launch
from pilothouse.core.protocol.commands import Rewind, SetApproval, SetBudget, SetCheck
from pilothouse.core.session.forking import fork
from support.bench import Sleep, wait_for
from support.script import bash, call, calls, says, write

LOOK = calls(call("glob", pattern="*"))


async def opened(bench, **given):
    """Resumes the session, and returns its runtime and what it said as it opened."""
    before = len(bench.log.read_text().splitlines())
    async with bench.open(latest=True, **given) as session:
        said = [notice.text for notice in session.of("notice") if notice.id > before]
        return session.engine.dispatcher.runtime, " ".join(said)


def test_after_a_crash_the_rules_and_what_is_left_of_the_budget_hold(bench, server):
    waiting = Sleep()
    server.will(calls(bash(str(waiting))), calls(write("secret")), LOOK, says("Too far."))
    options = ["--approval=auto", "--deny=edit(secret)", "--max-steps=3", "--approve-plan"]
    with bench.start("run", *bench.model_options, *options, "go") as run:
        wait_for(lambda: waiting.running)
        run.kill()
    resumed = bench.command("run", "--continue")
    assert (resumed.returncode, len(server.requests)) == (5, 3)
    assert not (bench.root / "secret").exists()
    assert "--deny 'edit(secret)', a budget of 3 steps (1 step used)" in resumed.stderr
    assert "give it again: --approval auto, --approve-plan" in resumed.stderr
    assert "--max-steps off" in resumed.stderr


async def test_restrictions_outlast_several_launches_and_rights_do_not(bench):
    kept = {"deny": "bash(rm *)", "approval": "ask", "check": "test -e a", "require": "checked"}
    await bench.run(says("Hi."), allow="bash(curl *)", sandbox=False, trust=True, **kept)
    _, said = await opened(bench, approval=None)
    assert "give it again: --allow 'bash(curl *)', --sandbox off, --trust." in said
    runtime, said = await opened(bench, approval=None, deny="edit(b)")
    assert "Not kept" not in said
    settings = runtime.settings
    assert (settings.deny, settings.allow) == (("bash(rm *)", "edit(b)"), ())
    assert (settings.approval, settings.require, settings.sandbox) == ("ask", "checked", True)
    assert runtime.shared.project_check.commands == ("test -e a",)


async def test_an_option_given_anew_lifts_what_was_kept_for_good(bench):
    kept = {"deny": "bash(rm *)", "check": "test -e a", "require": "proved", "max_steps": 5}
    await bench.run(says("Hi."), **kept)
    lifted = {"allow": "bash(rm *)", "check": "off", "require": "off", "max_steps": "off"}
    for given in (lifted, {}):
        runtime, _ = await opened(bench, **given)
        assert (runtime.settings.deny, runtime.settings.require) == ((), None)
        assert (runtime.shared.project_check.commands, runtime.budget.limits) == ((), {})


async def test_a_permission_mode_s_questions_are_kept_until_a_level_is_given(bench):
    await bench.run(says("Hi."), approval="ask", outside_reads=False, ask=["web_search"])
    runtime, said = await opened(bench)
    assert not runtime.guard.policy.outside_reads
    assert "asking before web_search" in said and "asking before reads outside" in said
    runtime, _ = await opened(bench, approval="edits")
    assert runtime.guard.policy.outside_reads


async def test_a_kept_level_never_widens_the_settings(bench):
    await bench.run(says("Hi."), approval="edits")
    bench.configure('approval = "ask"')
    runtime, _ = await opened(bench, approval=None)
    assert runtime.guard.level == "ask"


async def test_auto_is_not_inherited_by_way_of_a_level_that_it_replaced(bench):
    async with bench.open(says("Hi.")) as session:
        session.send(SetApproval(approval="ask"))
        await session.turn()
    runtime, _ = await opened(bench, approval="auto")
    assert runtime.guard.level == "auto"
    runtime, _ = await opened(bench, approval=None)
    assert runtime.guard.level == "edits"


async def test_what_the_person_changes_during_the_session_replaces_the_option(bench):
    async with bench.open(says("Hi."), check="test -e a", max_steps=5) as session:
        session.send(SetCheck(command="test -e b"))
        session.send(SetBudget(limits={"steps": "9"}))
        await session.turn()
    runtime, _ = await opened(bench)
    assert runtime.shared.project_check.commands == ("test -e b",)
    assert runtime.budget.limits == {"steps": 9}


async def test_a_new_limit_refills_only_itself(bench):
    await bench.run(LOOK, says("Hi."), max_steps=5, max_tool_calls=5)
    runtime, _ = await opened(bench, max_steps=7)
    assert runtime.budget.limits == {"steps": 7, "tool_calls": 5}
    assert (runtime.budget.used.get("steps", 0), runtime.budget.used["tool_calls"]) == (0, 1)


async def test_going_on_after_a_stop_at_the_limit_grants_as_much_again_and_no_more(bench):
    await bench.run(LOOK, LOOK, LOOK, max_steps=1, attended=False)
    again = await bench.run(latest=True, attended=False)
    assert (again.result.status, len(bench.server.requests)) == ("over_budget", 2)


@pytest.mark.parametrize(("was_cut_off", "used"), [(False, 0), (True, 1)])
async def test_a_limit_from_the_settings_is_read_anew(bench, was_cut_off, used):
    bench.configure("max_steps = 5")
    await bench.run(says("Hi."))
    if was_cut_off:
        bench.log.write_text("".join(bench.log.read_text().splitlines(keepends=True)[:-1]))
    bench.configure("max_steps = 8")
    runtime, _ = await opened(bench)
    assert (runtime.budget.limits, runtime.budget.used.get("steps", 0)) == ({"steps": 8}, used)


async def test_neither_a_rewind_nor_a_fork_refills_the_budget(bench):
    async with bench.open(says("One."), says("Two."), max_steps=5, deny="edit(a)") as session:
        await session.turn()
        await session.turn()
        turn = session.of("turn_started")[-1].id
        session.send(Rewind(turn=turn, files=False, conversation=True))
        await session.answer("restore")
        await session.until("reset")
        ready = session.engine.dispatcher.ready()
    copy = bench.home / "sessions" / fork(bench.log) / "log.jsonl"
    async with bench.open(**vars(resuming_launch(bench.launch(), ready, copy))) as forked:
        runtime = forked.engine.dispatcher.runtime
    assert (runtime.budget.used["steps"], runtime.settings.deny) == (2, ("edit(a)",))
