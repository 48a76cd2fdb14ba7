"""CPU time to open and to scroll the Changes pane, for a small diff and for large ones.

The engine and the workbench are separate processes in use, so each is measured alone. The engine
answers for a real repository, and its time includes git's. The workbench is then given those
answers as JSON, and its time includes reading them.
"""

import asyncio
import gc
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from textual.events import Key

from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.changes import ListChanges, Scope, ShowFileChange
from pilothouse.core.protocol.live import Ready
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench

ROUNDS = 7
PAGES = 8
SIZE = (200, 50)
SCOPE = Scope(kind="uncommitted")
# The lengths of the changed files. The first is the one that opens.
DIFFS = {
    "small": [500] * 5,
    "2,000 files": [500] + [50] * 1999,
    "100,000 lines in 200 files": [500] * 200,
    "100,000 lines in one file": [100_000],
}


def source(name, length, *, is_changed):
    """Returns a module. Changed, a fifth of its lines differ, and the diff shows all the rest."""
    lines = []
    for n in range(length):
        if n % 10 == 0:
            lines.append(f"def step_{name}_{n}(rows):")
        else:
            limit = 4 if is_changed and n % 10 in (4, 5) else 3
            lines.append(f"    total = weigh(rows[{n}], {limit})")
    return "\n".join(lines) + "\n"


def make_repository(folder, lengths):
    def write(*, is_changed):
        for number, length in enumerate(lengths):
            text = source(number, length, is_changed=is_changed)
            (folder / f"module_{number:04}.py").write_text(text)

    def git(*argv):
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        environ = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        subprocess.run(["git", *identity, *argv], cwd=folder, env=environ, check=True)

    folder.mkdir(parents=True)
    write(is_changed=False)
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-q", "-m", "Start")
    write(is_changed=True)


def launch_in(folder, home):
    options = {"model": "compat/mock", "base_url": "http://127.0.0.1:1/v1", "sandbox": False}
    environ = {"PILOTHOUSE_HOME": str(home), "HOME": str(home), "PATH": os.environ["PATH"]}
    return Launch(folder, environ, options)


def cpu_with_children():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def engine_costs(launch):
    """Returns the milliseconds to answer an opening pane, and the answers."""
    engine = Engine(launch)
    events = engine.events()

    async def until(type):
        while (event := await anext(events)).type != type:
            assert not getattr(event, "error", ""), event.error
        return event

    async def answer():
        began = cpu_with_children()
        engine.send(ListChanges(scope=SCOPE, ticket=1))
        listing = await until("changes_listed")
        engine.send(ShowFileChange(file=listing.files[0], ticket=2))
        shown = await until("file_change_shown")
        assert shown.hunks, shown.remarks
        replies = {
            "list_changes": (type(listing), listing.model_dump_json()),
            "show_file_change": (type(shown), shown.model_dump_json()),
        }
        return 1000 * (cpu_with_children() - began), replies

    await until("ready")
    first, _ = await answer()
    again, replies = await answer()
    await engine.close()
    return {"engine, first opening": first, "engine, later opening": again}, replies


class Recording:
    """Stands where the engine would, and gives its answers again."""

    outlives_us = False

    def __init__(self, replies):
        self._replies = replies
        self._events = asyncio.Queue()
        self._events.put_nowait(
            Ready(session="s", cwd="/", branch=None, approval="edits", theme="dark", model="a/b")
        )

    def send(self, command):
        if command.type in self._replies:
            kind, text = self._replies[command.type]
            reply = kind.model_validate_json(text)
            self._events.put_nowait(reply.model_copy(update={"ticket": command.ticket}))

    async def events(self, *, past=True):
        while True:
            yield await self._events.get()

    async def close(self):
        pass


async def workbench_costs(launch, replies):
    async def connect(_):
        return Recording(replies)

    app = Workbench(launch, connect, load_theme("dark"))
    async with app.run_test(size=SIZE) as pilot:
        while not (app.session.view and app.session.view.ready):
            await pilot.pause()
        await pilot.pause(0.1)
        gc.collect()
        gc.freeze()

        async def cost_of(key, is_done=lambda: True):
            """From the key to the cells that a terminal would be sent."""
            began = time.process_time()
            await app.session.keyboard.handle(Key(key, None))
            while not is_done():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.08)
            app.screen._compositor.render_full_update().render_segments(app.console)
            return 1000 * (time.process_time() - began)

        browser = app.session.screen.changes.page.browser
        browser.set_scope(SCOPE)
        opening = await cost_of("f6", lambda: browser.reader is not None)
        paging = [await cost_of("pagedown") for _ in range(PAGES)]
        return {
            "workbench, opening": opening,
            "workbench, a page down": statistics.median(paging),
            "workbench, to the end": await cost_of("end"),
        }


async def main(scratch):
    for number, lengths in enumerate(DIFFS.values()):
        make_repository(scratch / str(number), lengths)
    samples = defaultdict(lambda: defaultdict(list))
    # They take turns, because the machine's speed drifts. The first round only loads the code.
    for round in range(ROUNDS + 1):
        for number, name in enumerate(DIFFS):
            launch = launch_in(scratch / str(number), scratch / f"home-{round}-{number}")
            costs, replies = await engine_costs(launch)
            costs |= await workbench_costs(launch, replies)
            if round == 0:
                break
            for measure, cost in costs.items():
                samples[measure][name].append(cost)
    for measure, by_diff in samples.items():
        small = statistics.median(by_diff["small"])
        print(measure)
        for name, costs in by_diff.items():
            cost = statistics.median(costs)
            print(f"  {name}: {cost:.0f} ms, {cost / small:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
