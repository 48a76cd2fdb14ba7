"""The time to open and to scroll the Changes pane, for a small diff and for large ones.

Each time runs from a key to a frame, with a real engine on a real repository. The engine is in this
process, but its events pass through JSON as on its socket. So the CPU time is that of the
workbench, the engine and git together. The clock's time is given too, which a busy machine spoils.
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
from pilothouse.core.protocol.changes import Scope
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


def clocks():
    """Returns the CPU's and the clock's milliseconds."""
    return 1000 * cpu_with_children(), 1000 * time.perf_counter()


class ThroughJson:
    """An engine whose events cost what they do on a socket."""

    outlives_us = False

    def __init__(self, launch):
        self._engine = Engine(launch)
        self.send = self._engine.send
        self.close = self._engine.close

    async def events(self, *, past=True):
        async for event in self._engine.events(past=past):
            assert not getattr(event, "error", ""), event.error
            yield type(event).model_validate_json(event.model_dump_json())


class Stopwatch:
    """Turns each of a workbench's frames into what a terminal would be sent, and times it."""

    def __init__(self, app):
        self._app = app
        self._awaited = {}
        self._reached = {}
        self._is_done = asyncio.Event()
        app._display = self._take_frame

    async def time_key(self, key, moments):
        """Returns the times from a key to the first frame that passes each test, in their order."""
        await asyncio.sleep(0.1)
        self._awaited = dict(moments)
        self._is_done.clear()
        began = clocks()
        await self._app.session.keyboard.handle(Key(key, None))
        async with asyncio.timeout(60):
            await self._is_done.wait()
        return {
            name: [end - start for start, end in zip(began, self._reached[name], strict=True)]
            for name in moments
        }

    def _take_frame(self, _screen, frame):
        if frame is None:
            return
        text = frame.render_segments(self._app.console)
        for name, has_come in list(self._awaited.items()):
            if not has_come(text):
                return
            self._reached[name] = clocks()
            del self._awaited[name]
        self._is_done.set()


async def costs_in(launch, lengths):
    async def connect(launch):
        return ThroughJson(launch)

    app = Workbench(launch, connect, load_theme("dark"))
    stopwatch = Stopwatch(app)
    async with app.run_test(size=SIZE) as pilot:
        while not (app.session.view and app.session.view.ready):
            await pilot.pause()
        await pilot.pause(0.1)
        gc.collect()
        gc.freeze()
        browser = app.session.screen.changes.page.browser
        browser.set_scope(SCOPE)
        opening = {
            "the names in view and the first page": lambda text: "hunk 1/" in text,
            "those and the counts in view": lambda text: f"+{lengths[0] // 5}" in text,
            "everything": lambda _: not browser.is_partial,
        }
        costs = await stopwatch.time_key("f6", opening)
        assert len(browser.files) == len(lengths)
        scrolled = {"": lambda text: "total" in text}
        pages = [(await stopwatch.time_key("pagedown", scrolled))[""] for _ in range(PAGES)]
        costs["a page down"] = [statistics.median(times) for times in zip(*pages, strict=True)]
        costs["to the file's end"] = (await stopwatch.time_key("end", scrolled))[""]
        return costs


async def main(scratch):
    for number, lengths in enumerate(DIFFS.values()):
        make_repository(scratch / str(number), lengths)
    samples = defaultdict(lambda: defaultdict(list))
    # They take turns, because the machine's speed drifts. The first round only loads the code.
    for round in range(ROUNDS + 1):
        for number, name in enumerate(DIFFS):
            launch = launch_in(scratch / str(number), scratch / f"home-{round}-{number}")
            costs = await costs_in(launch, DIFFS[name])
            if round == 0:
                break
            for measure, cost in costs.items():
                samples[measure][name].append(cost)
    for measure, by_diff in samples.items():
        medians = {
            name: [statistics.median(times) for times in zip(*costs, strict=True)]
            for name, costs in by_diff.items()
        }
        small_cpu, small_clock = medians["small"]
        print(measure)
        for name, (cpu, clock) in medians.items():
            on_the_clock = f"{clock:.0f} ms, {clock / small_clock:.2f}x"
            print(f"  {name}: {cpu:.0f} ms, {cpu / small_cpu:.2f}x (clock: {on_the_clock})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
