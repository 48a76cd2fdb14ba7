"""CPU time of what the screen does, in a short session and in a long one."""

import asyncio
import gc
import socket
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
from pilothouse.tui.render.messages import ReplyBlock
from pilothouse.tui.render.palette import Palette

ROUNDS = 7
REPEATS = 15


async def screen_costs(folder, messages, url):
    """Returns the milliseconds that each action takes in a session of this many messages."""
    write_session(folder / "sessions/long/log.jsonl", folder, messages, "")
    options = {"model": "compat/mock", "base_url": url, "sandbox": False}
    launch = Launch(
        folder, {"PILOTHOUSE_HOME": str(folder), "PILOTHOUSE_KEEP_AWAKE": "0"}, options, "long"
    )

    async def connect(launch):
        return Engine(launch)

    app = Workbench(launch, connect, load_theme("dark"))
    async with app.run_test(size=(120, 40)) as pilot:
        while not (app.session.view and app.session.view.ready):
            await pilot.pause()
        gc.freeze()

        async def change_theme(repeat):
            app.use_theme(load_theme("dark" if repeat % 2 else "light"))

        actions = {
            "scroll": lambda repeat: pilot.press("pageup"),
            "resize": lambda repeat: pilot.resize_terminal(121 + repeat, 40),
            "theme": change_theme,
        }
        return {name: await median_cost(pilot, action) for name, action in actions.items()}


async def median_cost(pilot, action):
    costs = []
    for repeat in range(REPEATS):
        began = time.process_time()
        await action(repeat)
        await pilot.pause(0.08)
        costs.append(1000 * (time.process_time() - began))
    return statistics.median(costs)


def fence_cost(lines, palette):
    """Returns the milliseconds for each streamed line of code, with a frame after every one."""
    reply = ReplyBlock("```python\n")
    began = time.process_time()
    for n in range(lines):
        reply.add(f"    total += weigh(tasks[{n}], limit=3)  # part {n}\n")
        reply.draw(80, palette, expanded=False)
    return 1000 * (time.process_time() - began) / lines


def mention_cost():
    """Returns the milliseconds of the slowest of five searches for a file."""
    names = [f"src/package_{n // 500}/module_{n // 20}/file_name_{n}.py" for n in range(50_000)]
    finder = FuzzyFinder(names, paths=True)
    costs = []
    for query in ("f", "file_name_49", "pk9mod24fn", "zzz", "module_77/"):
        began = time.process_time()
        finder.find(query, 30)
        costs.append(1000 * (time.process_time() - began))
    return max(costs)


async def all_costs(folder, palette, *, messages, lines):
    # No model is asked. The port is held, so that it can be nobody else's, and refuses callers.
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        costs = await screen_costs(folder, messages, url)
    costs["fence line"] = fence_cost(lines, palette)
    return costs


async def main(scratch):
    palette = Palette(load_theme("dark"))
    fence_cost(50, palette)  # Loads the lexer, which is not to be timed.
    short_rounds = []
    long_rounds = []
    # They take turns, because the machine's speed drifts by more than they differ.
    for number in range(ROUNDS):
        folder = scratch / str(number)
        short_rounds.append(await all_costs(folder / "short", palette, messages=400, lines=96))
        long_rounds.append(await all_costs(folder / "long", palette, messages=10_000, lines=2000))
    for name in short_rounds[0]:
        short = statistics.median(costs[name] for costs in short_rounds)
        long = statistics.median(costs[name] for costs in long_rounds)
        print(f"{name}: {short:.2f} ms, {long:.2f} ms, {long / short:.2f}x")
    print(f"slowest of five @ searches in 50,000 names: {mention_cost():.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
