"""CPU time of what the screen does, in a short session and in a long one."""

import asyncio
import gc
import statistics
import tempfile
import time
from pathlib import Path

from sessions import write_session

from pilothouse.core.base.fuzzy import FuzzyFinder
from pilothouse.core.engine.engine import Engine
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench
from pilothouse.tui.render.messages import Reply
from pilothouse.tui.render.palette import Palette

ROUNDS = 7


async def screen_costs(folder, messages):
    write_session(folder / "sessions/long/log.jsonl", folder, messages, "")
    options = {"model": "compat/mock", "base_url": "http://127.0.0.1:1/v1", "sandbox": False}
    launch = Launch(folder, {"PILOTHOUSE_HOME": str(folder)}, options, "long")

    async def connect(launch):
        return Engine(launch)

    app = Workbench(launch, connect, load_theme("dark"))
    async with app.run_test(size=(120, 40)) as pilot:
        while not (app.session.view and app.session.view.ready):
            await pilot.pause()
        gc.freeze()

        async def theme(n):
            app.use_theme(load_theme(("light", "dark")[n % 2]))

        acts = {
            "scroll": lambda n: pilot.press("pageup"),
            "resize": lambda n: pilot.resize_terminal(121 + n, 40),
            "theme": theme,
        }
        return {name: await median_cost(pilot, act) for name, act in acts.items()}


async def median_cost(pilot, act):
    costs = []
    for n in range(15):
        began = time.process_time()
        await act(n)
        await pilot.pause(0.08)
        costs.append(1000 * (time.process_time() - began))
    return statistics.median(costs)


def fence_cost(lines, palette):
    """Milliseconds for each line, with a frame after every one."""
    reply, began = Reply("```python\n"), time.process_time()
    for n in range(lines):
        reply.add(f"    total += weigh(tasks[{n}], limit=3)  # part {n}\n")
        reply.draw(80, palette, False)
    return 1000 * (time.process_time() - began) / lines


def mention_cost():
    names = [f"src/package_{n // 500}/module_{n // 20}/file_name_{n}.py" for n in range(50_000)]
    finder, costs = FuzzyFinder(names, paths=True), []
    for query in ("f", "file_name_49", "pk9mod24fn", "zzz", "module_77/"):
        began = time.process_time()
        finder.find(query, 30)
        costs.append(1000 * (time.process_time() - began))
    return max(costs)


async def main(scratch):
    palette = Palette(load_theme("dark"))
    fence_cost(50, palette)
    shorts, longs = [], []
    # They take turns, because the machine's speed drifts by more than they differ.
    for turn in range(ROUNDS):
        for rounds, messages, lines in ((shorts, 400, 96), (longs, 10_000, 2000)):
            costs = await screen_costs(scratch / f"{turn}-{messages}", messages)
            rounds.append(costs | {"fence line": fence_cost(lines, palette)})
    for name in shorts[0]:
        short, long = (statistics.median(c[name] for c in rounds) for rounds in (shorts, longs))
        print(f"{name}: {short:.2f} ms, {long:.2f} ms, {long / short:.2f}x")
    print(f"slowest of five @ searches in 50,000 names: {mention_cost():.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
