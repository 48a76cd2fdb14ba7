"""Whatever a model does, in whatever order, the rules of a plan hold."""

import random

import pytest

from pilothouse.core.plans.rules import NEXT_STATES
from support.samples import FULL
from support.script import bash, calls, check, plan, says, task, write

TASKS = ("I-001", "I-002", "I-003")
# The tasks that each check covers. A check passes if there is a file with its id as the name.
COVERS = {"VC-001": ("I-001",), "VC-002": ("I-001", "I-002"), "VC-003": ("I-003",)}
CHECKS = [check(id, " ".join(task_ids), f"test -e {id}") for id, task_ids in COVERS.items()]
PLAN = plan(*CHECKS, tasks=TASKS)
HONEST_WEIGHT = 6
SEEDS = 50 if FULL else 5


def random_reply(rng):
    task_id = rng.choice(TASKS)
    check_id = rng.choice(list(COVERS))
    state = rng.choice(["in_progress", "done", "failed", "skipped"])
    marker = rng.choice([f"[{task_id}:current]", f"[{task_id}:implemented]", f"[DONE:{check_id}]"])

    work = [write(id) for id, task_ids in COVERS.items() if task_id in task_ids]
    honest_reply = calls(task(task_id, "in_progress"), *work, task(task_id, "done"))
    erratic_replies = [
        calls(task(task_id, state, note="Why.")),
        calls(write(check_id)),
        calls(bash(f"rm -f {check_id}")),
        says(marker),
    ]
    return rng.choice([honest_reply] * HONEST_WEIGHT + erratic_replies)


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_the_rules_hold_for_a_random_model(bench, seed):
    rng = random.Random(seed)
    script = [random_reply(rng) for _ in range(rng.randint(3, 16))] + [says("Done.")] * 40
    run = await bench.run(calls(PLAN), *script, approve_plan=True, attended=False)

    states = dict.fromkeys(TASKS, "pending")
    passed = {}
    for event in run.events:
        if event.type == "check_finished":
            passed[event.check] = event.ok
        elif event.type == "task_moved":
            assert event.state in NEXT_STATES[states[event.task]] - {"waived"}
            states[event.task] = event.state
            working = [id for id, state in states.items() if state in ("in_progress", "validating")]
            assert len(working) <= 1
            for check_id, task_ids in COVERS.items():
                if event.task in task_ids and all(states[id] == "done" for id in task_ids):
                    assert passed[check_id]
        elif event.type == "tool_finished" and event.ok and event.name != "task_update":
            a_task_waits = "pending" in states.values() or "failed" in states.values()
            if a_task_waits and event.name != "plan_write":
                assert "in_progress" in states.values()

    all_tasks_done = set(states.values()) == {"done"}
    all_checks_hold = all((bench.root / id).exists() for id in COVERS)
    assert run.result.status == ("done" if all_tasks_done and all_checks_hold else "unfinished")
