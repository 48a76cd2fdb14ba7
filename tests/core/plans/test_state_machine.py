"""Whatever a model does, in whatever order, the rules of a plan hold."""

import random

import pytest

from pilothouse.core.plans.rules import NEXT_STATES
from support.script import bash, calls, check, plan, says, task, write

TASKS = ("I-001", "I-002", "I-003")
NEEDS = {"VC-001": ("I-001",), "VC-002": ("I-001", "I-002"), "VC-003": ("I-003",)}
PLAN = plan(*(check(id, " ".join(of), f"test -e {id}") for id, of in NEEDS.items()), tasks=TASKS)


def random_reply(choose):
    id, file = choose.choice(TASKS), choose.choice(list(NEEDS))
    honest = [write(name) for name, of in NEEDS.items() if id in of]
    state = choose.choice(["in_progress", "done", "failed", "skipped"])
    marker = choose.choice([f"[{id}:current]", f"[{id}:implemented]", f"[DONE:{file}]"])
    return choose.choice(
        [calls(task(id, "in_progress"), *honest, task(id, "done"))] * 6
        + [calls(task(id, state, note="Why.")), calls(write(file)), calls(bash(f"rm -f {file}"))]
        + [says(marker)]
    )


@pytest.mark.parametrize("seed", range(25))
async def test_the_rules_hold_for_a_random_model(bench, seed):
    choose = random.Random(seed)
    script = [random_reply(choose) for _ in range(choose.randint(3, 16))] + [says("Done.")] * 40
    run = await bench.run(calls(PLAN), *script, approve_plan=True, attended=False)
    states, passed = dict.fromkeys(TASKS, "pending"), {}
    for event in run.events:
        if event.type == "check_finished":
            passed[event.check] = event.ok
        elif event.type == "task_moved":
            assert event.state in NEXT_STATES[states[event.task]] - {"waived"}
            states[event.task] = event.state
            assert sum(state in ("in_progress", "validating") for state in states.values()) <= 1
            for id, covered in NEEDS.items():
                if event.task in covered and all(states[task] == "done" for task in covered):
                    assert passed[id]
        elif event.type == "tool_finished" and event.ok and event.name != "task_update":
            gated = {"pending", "failed"} & set(states.values()) and event.name != "plan_write"
            assert not gated or "in_progress" in states.values()
    truly = set(states.values()) == {"done"} and all((bench.root / id).exists() for id in NEEDS)
    assert run.result.status == ("done" if truly else "unfinished")
