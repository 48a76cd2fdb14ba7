"""The time to open and to scroll the Changes pane, for large diffs against small ones.

Each time runs from a key to a frame, with a real engine on a real repository. The engine is in this
process, but its events pass through JSON as on its socket. So the CPU time is that of the
workbench, the engine and git together. The clock's time is given too, which a busy machine spoils.
"""

import argparse
import asyncio
import functools
import gc
import operator
import os
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from textual.events import Key

from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.changes import Scope
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import load_theme
from pilothouse.tui.app import Workbench

PAGES = 3
SIZE = (200, 50)
HOUR = 3600


class Diff(NamedTuple):
    """A repository, and how much of it is changed."""

    lengths: list[int]
    """Of each file."""
    changed: list[int]
    """How many lines at the start of each file are in the diff. The files after those are not."""

    @property
    def first_count(self):
        """How many lines are added to the file that opens."""
        return next(filter(None, self.changed)) // 5


MANY_FILES = [500] + [50] * 1999
MANY_LINES = [500] * 200
SCREENFUL = [500] + [10] * 43
"""As many files as the pane has rows, with one hunk in all but the first."""
# Each large diff, and a small one in the same repository that fills as much of the screen.
PAIRS = {
    "2,000 files": (Diff(MANY_FILES, SCREENFUL), Diff(MANY_FILES, MANY_FILES)),
    "100,000 lines in 200 files": (Diff(MANY_LINES, SCREENFUL), Diff(MANY_LINES, MANY_LINES)),
    "100,000 lines in one file": (Diff([100_000, 500], [0, 500]), Diff([100_000, 500], [100_000])),
}
FIVE_FILES = Diff([500] * 5, [500] * 5)


def source(name, length, changed):
    """Returns a module. A fifth of its first `changed` lines differ, and the diff has them all."""
    lines = []
    for n in range(length):
        if n % 10 == 0:
            lines.append(f"def step_{name}_{n}(rows):")
        else:
            limit = 4 if n < changed and n % 10 in (4, 5) else 3
            lines.append(f"    total = weigh(rows[{n}], {limit})")
    return "\n".join(lines) + "\n"


def write_file(folder, number, length, changed):
    """Dates it back, as git reads a file again if it is no older than the index."""
    path = folder / f"module_{number:04}.py"
    path.write_text(source(number, length, changed))
    written = time.time() - (HOUR if changed else 2 * HOUR)
    os.utime(path, (written, written))


def write_changed_files(folder, diff, *, as_committed=False):
    for number, changed in enumerate(diff.changed):
        if changed:
            write_file(folder, number, diff.lengths[number], 0 if as_committed else changed)


def make_repository(folder, diff):
    def git(*argv):
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        environ = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        subprocess.run(["git", *identity, *argv], cwd=folder, env=environ, check=True)

    folder.mkdir(parents=True)
    for number, length in enumerate(diff.lengths):
        write_file(folder, number, length, changed=0)
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-q", "-m", "Start")
    write_changed_files(folder, diff)


async def change_as_agent(engine, folder, diff):
    """Makes the change again, as a command of the agent's."""
    write_changed_files(folder, diff, as_committed=True)
    async with engine.dispatcher.runtime.workspace.recorder.around_command("sed -i s/3/4/ *.py"):
        write_changed_files(folder, diff)


@functools.cache
def refusing_socket():
    """No model is asked, so its address is a port of our own on which nothing listens."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


def launch_in(folder, home):
    host, port = refusing_socket().getsockname()
    options = {"model": "compat/mock", "base_url": f"http://{host}:{port}/v1", "sandbox": False}
    environ = {
        "PILOTHOUSE_HOME": str(home),
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "PILOTHOUSE_KEEP_AWAKE": "0",
    }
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
        self.engine = Engine(launch)
        self.send = self.engine.send
        self.close = self.engine.close

    async def events(self, *, past=True):
        async for event in self.engine.events(past=past):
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
        await asyncio.sleep(0.05)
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


async def costs_in(launch, diff, scope):
    connection = ThroughJson(launch)

    async def connect(_launch):
        return connection

    app = Workbench(launch, connect, load_theme("dark"))
    stopwatch = Stopwatch(app)
    async with app.run_test(size=SIZE) as pilot:
        while not (app.session.view and app.session.view.ready):
            await pilot.pause()
        if scope == "session":
            await change_as_agent(connection.engine, launch.cwd, diff)
        await pilot.pause(0.3 if scope == "session" else 0.1)
        gc.collect()
        gc.freeze()
        browser = app.session.screen.changes.page.browser
        browser.set_scope(Scope(kind=scope))
        opening = {
            "the first screen": lambda text: "hunk 1/" in text and "weigh" in text,
            "that and its counts": lambda text: f"+{diff.first_count}" in text,
            "everything": lambda _: not browser.is_partial,
        }
        costs = await stopwatch.time_key("f6", opening)
        assert len(browser.files) == sum(map(bool, diff.changed))
        scrolled = {"": lambda text: "total" in text}
        pages = [(await stopwatch.time_key("pagedown", scrolled))[""] for _ in range(PAGES)]
        costs["a page down"] = medians_of(pages)
        costs["to the file's end"] = (await stopwatch.time_key("end", scrolled))[""]
        return costs


def medians_of(costs):
    return [statistics.median(times) for times in zip(*costs, strict=True)]


def compare(small, large):
    """A ratio is taken within each round, whose two runs find the machine most alike."""
    ratio = statistics.median(map(operator.truediv, large, small))
    return f"{statistics.median(small):4.0f} and {statistics.median(large):4.0f} ms, {ratio:5.2f}x"


async def main(scratch, options):
    diffs = {("five files", "alone"): FIVE_FILES}
    for name, (small, large) in PAIRS.items():
        diffs |= {(name, "small"): small, (name, "large"): large}
    for number, diff in enumerate(diffs.values()):
        make_repository(scratch / str(number), diff)
    # This only loads the code.
    await costs_in(launch_in(scratch / "0", scratch / "home"), FIVE_FILES, options.scope)

    samples = defaultdict(lambda: defaultdict(list))
    for round in range(options.rounds):  # They take turns, because the machine's speed drifts.
        for number, (case, diff) in enumerate(diffs.items()):
            launch = launch_in(scratch / str(number), scratch / f"home-{round}-{number}")
            for measure, cost in (await costs_in(launch, diff, options.scope)).items():
                samples[measure][case].append(cost)
    for measure, by_case in samples.items():
        cpu, clock = medians_of(by_case["five files", "alone"])
        print(f"{measure} (five files alone: CPU {cpu:.0f} ms, clock {clock:.0f} ms)")
        for name in PAIRS:
            small, large = (zip(*by_case[name, size], strict=True) for size in ("small", "large"))
            cpus, on_the_clock = map(compare, small, large)
            print(f"  {name:27} CPU {cpus}   clock {on_the_clock}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scope", choices=("uncommitted", "session"), default="uncommitted")
    parser.add_argument("--rounds", type=int, default=7)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve(), parser.parse_args()))
