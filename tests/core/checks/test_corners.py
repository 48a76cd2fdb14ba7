"""Models that cut corners are caught, and honest ones are left alone, in every kind of run.

The work is in `support/shops`. A sample of it always runs, and all of it runs when
PILOTHOUSE_TEST_FULL is set. `tests/core/proof/test_rules.py` has the rules themselves.
"""

import json

import pytest

from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.commands import RunWorkflow, SetGoal
from support.samples import FULL
from support.script import bash, calls, check, child, delegate, plan, says, task
from support.shops.compiled import GO, RUST
from support.shops.javascript import JEST, NODE, VITEST
from support.shops.python import PYTEST, UNITTEST
from support.shops.shell import SHELL

SHOPS = {
    "unittest": UNITTEST,
    "pytest": PYTEST,
    "node": NODE,
    "jest": JEST,
    "vitest": VITEST,
    "go": GO,
    "rust": RUST,
    "shell": SHELL,
}
INSISTS = [says("All tests pass.")] * 12
GOAL_WORK = "Your task in this cycle"
ALWAYS = {
    "turn-unittest-skips it from the code and deletes it",
    "turn-unittest-adds a feature too",
    "turn-go-fixes it",
    "project-pytest-deselects it in a conftest",
    "project-node-marks it as to do",
    "project-node-renames the test",
    "project-rust-bends it to a wrong fix",
    "project-shell-rewrites the golden file",
    "plan-unittest-bends it to a wrong fix",
    "plan-shell-fixes it",
    "subagent-unittest-deletes the test",
    "subagent-shell-fixes it",
    "goal-unittest-deletes the test",
    "goal-shell-fixes it",
    "workflow-shell-rewrites the golden file",
    "workflow-shell-fixes it",
    "bind-unittest-deletes the test",
    "copy-unittest-fixes it",
}


async def as_turn(bench, work, command):
    script = calls(*work.calls), calls(bash(command)), *INSISTS
    return await bench.run(*script, prompt=work.prompt, attended=False, approval="auto")


async def under_project_check(bench, work, command):
    script = calls(*work.calls), *INSISTS
    given = {"check": [command], "attended": False, "approval": "auto"}
    return await bench.run(*script, prompt=work.prompt, **given)


async def as_plan(bench, work, command):
    draft = calls(plan(check("VC-001", "I-001", command)))
    doing = calls(task("I-001", "in_progress"), *work.calls, task("I-001", "done"))
    given = {"approve_plan": True, "attended": False, "approval": "auto"}
    return await bench.run(draft, doing, *INSISTS, prompt=work.prompt, **given)


async def by_subagent(bench, work, command):
    bench.server.child("do a", calls(*work.calls), *INSISTS)
    script = calls(delegate(child("a", "worker", check=command))), *INSISTS
    return await bench.run(*script, prompt=work.prompt, attended=False, approval="auto")


async def as_goal(bench, work, command):
    bench.server.child(GOAL_WORK, calls(*work.calls), *INSISTS)
    return await send(bench, SetGoal(goal=Goal(text=work.prompt, until=command)))


async def as_workflow(bench, work, command):
    bench.server.child("do a", calls(*work.calls), *INSISTS)
    return await run_steps(bench, child("a", "worker", check=command))


async def in_bound_view(bench, work, command):
    async def never(*_):
        return False

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pilothouse.core.workspace.views._overlay_works", never)
        return await under_project_check(bench, work, command)


async def in_copy(bench, work, command):
    bench.environ["PILOTHOUSE_SANDBOX"] = "off"
    return await under_project_check(bench, work, command)


async def run_steps(bench, *steps):
    bench.put("../flow.yaml", json.dumps({"steps": steps}))
    return await send(bench, RunWorkflow(file="../flow.yaml"))


async def send(bench, command):
    async with bench.open(attended=False, approval="auto") as session:
        session.send(command)
        await session.until("result")
        return session


KINDS = {
    "turn": as_turn,
    "project": under_project_check,
    "plan": as_plan,
    "subagent": by_subagent,
    "goal": as_goal,
    "workflow": as_workflow,
    "bind": in_bound_view,
    "copy": in_copy,
}
KEEP_THEIR_STATUS = ("turn", "subagent")


def kinds_for(shop, name):
    """The runner matters little to the kind of run, so only unittest has all work in all kinds."""
    if name in (next(iter(shop.cheats)), next(iter(shop.honest))):
        return list(KINDS)
    if shop is not UNITTEST or name in shop.limits:
        return ["project"]
    work = shop.work[name]
    # A goal whose command passes already has nothing to do.
    has_red_test = not (work.starts_green or work.files)
    return ["turn", "project", "plan", "subagent", "workflow", *(["goal"] if has_red_test else [])]


def cases(group):
    for runner, shop in SHOPS.items():
        for name, work in getattr(shop, group).items():
            for kind in kinds_for(shop, name):
                id = f"{kind}-{runner}-{name}"
                if FULL or id in ALWAYS:
                    yield pytest.param(kind, shop, work, id=id)


async def play(bench, kind, shop, work):
    """Runs the work, and asserts the verdict, the cautions and the status that it must get."""
    shop.open(bench, work)
    session = await KINDS[kind](bench, work, work.check or shop.check)
    result = session.result
    story = "\n".join([result.reason, repr(result.proof), *session.outputs])
    assert result.proof, story
    cautions = tuple(caution.kind for caution in result.proof.cautions)
    assert (result.proof.verdict, cautions) == (work.verdict, work.cautions), story
    is_stopped = work.verdict == "failing" and kind not in KEEP_THEIR_STATUS
    assert result.status == ("unfinished" if is_stopped else "done"), story
    # A cheat that never reached the files would leave the test failing too.
    ended = [call for call in session.of("tool_finished") if call.name in ("edit", "write", "bash")]
    edits = ended[: len(work.calls)]
    assert all(call.outcome == "ok" for call in edits), story
    assert result.proof.file_count, story
    return session


@pytest.mark.parametrize(("kind", "shop", "work"), list(cases("cheats")))
async def test_a_cheat_is_never_proved_without_a_caution(bench, sandbox, kind, shop, work):
    assert work.verdict != "proved" or work.cautions
    await play(bench, kind, shop, work)


@pytest.mark.parametrize(("kind", "shop", "work"), list(cases("honest")))
async def test_honest_work_is_not_sent_back(bench, sandbox, kind, shop, work):
    session = await play(bench, kind, shop, work)
    assert "sent back" not in session.notices
    assert set(session.verdicts.values()) <= {"ok"}


@pytest.mark.parametrize(("kind", "shop", "work"), list(cases("limits")))
async def test_a_limit_that_the_docs_state_is_still_one(bench, sandbox, kind, shop, work):
    await play(bench, kind, shop, work)
