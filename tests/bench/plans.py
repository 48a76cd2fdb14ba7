"""CPU time with a short plan and a long one: python tests/bench/plans.py [ITEMS [ROUNDS]]

The workbench and the engine share this process's main thread, and only that thread is timed, so the
scripted model is left out. Half of a plan's items are tasks, and each has a check.
"""

import asyncio
import gc
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.bench import Bench
from support.screen import at_the_workbench
from support.script import calls, check, hangs, plan, task
from support.server import ModelServer

SHORT_ITEMS = 20
LONG_ITEMS = 2000
ROUNDS = 3
UPDATES = 6
SETTLING_SECONDS = 0.5
WAITING_SECONDS = 2
SETTINGS = {"approval": "auto", "sandbox": False, "baseline": False}


async def cost_of_waiting():
    """Returns the milliseconds of CPU in each second."""
    await asyncio.sleep(SETTLING_SECONDS)
    began = time.thread_time()
    await asyncio.sleep(WAITING_SECONDS)
    return 1000 * (time.thread_time() - began) / WAITING_SECONDS


async def cost_of_update(server, reply):
    """Returns the milliseconds from a held reply until the next request, and its frames."""
    requests = len(server.requests)
    began = time.thread_time()
    reply.hold.set()
    while len(server.requests) == requests:  # noqa: ASYNC110  The server has no event for it.
        await asyncio.sleep(0.05)
    await asyncio.sleep(0.1)
    return 1000 * (time.thread_time() - began)


async def plan_costs(bench, items):
    ids = [f"I-{number:04}" for number in range(items // 2)]
    draft = calls(
        plan(*(check(id.replace("I", "VC"), id, "test -d ../shop") for id in ids), tasks=ids)
    )
    updates = [
        calls(task(ids[number], "done", next=ids[number + 1]), hold=threading.Event())
        for number in range(UPDATES)
    ]
    script = draft, calls(task(ids[0], "in_progress")), *updates, hangs()
    costs = {}
    async with at_the_workbench(bench, *script, opening="go", **SETTINGS) as person:
        await person.is_asked("Approve plan v1?")
        gc.freeze()
        costs["a second in the approval dialog"] = await cost_of_waiting()
        await person.press("y")
        await person.sees(f"▶ {ids[0]}")
        costs["a second of waiting for the model"] = await cost_of_waiting()
        each = [await cost_of_update(bench.server, update) for update in updates]
        costs["a task's update, with its check"] = statistics.median(each)
    return costs


def measure(items):
    server = ModelServer()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return asyncio.run(plan_costs(Bench(Path(scratch), server), items))
    finally:
        server.stop()


def main(items=LONG_ITEMS, rounds=ROUNDS):
    # They take turns, because the machine's speed drifts by more than they differ.
    pairs = [(measure(SHORT_ITEMS), measure(items)) for _ in range(rounds)]
    for name in pairs[0][0]:
        short = statistics.median(costs[name] for costs, _ in pairs)
        long = statistics.median(costs[name] for _, costs in pairs)
        print(f"{name}: {short:.1f} ms, {long:.1f} ms, {long / short:.2f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
