"""The board in a real terminal, with real engines. docs/performance.md gives the method.

It exits with 1 if a target is missed. Linux only.
"""

import argparse
import asyncio
import itertools
import math
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
from sessions import write_session
from terminal import Terminal

from pilothouse.core.client import sockets
from pilothouse.core.client.background import start_detached
from pilothouse.core.client.board import CardList
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.settings.home import Home

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.bench import PROGRAM, Bench, wait_for
from support.script import bash, call, calls, words
from support.server import ModelServer

ROUNDS = 5
KEYS = 80
STEP_SECONDS = 2.0
WAITING_SHARE = 5
"""One session in so many waits for an answer."""
SETTLING_SECONDS = 5
MOST_REQUESTS = 100_000
IN_TRANSCRIPT = "Ω"  # In each of the model's replies, and nowhere on the board.
GLYPHS = [chr(code) for code in range(0x100, 0x250) if chr(code).islower()]
UP = "\x1b[A"
DOWN = "\x1b[B"
ENTER = "\r"
ESCAPE = "\x1b"
F9 = "\x1b[20~"


def serve(pipe, is_answering):
    """Serves the model, in a process of its own so that it does not delay the timed keys."""
    server = ModelServer()
    steps = itertools.count()

    def reply(request):
        if "Ask about" in request.messages[0].text:
            question = {"question": "Which?", "options": ["One", "Two"], "recommended": "One"}
            return calls(call("ask_user", questions=[question]), text=IN_TRANSCRIPT)
        if len(request.messages) > 1:
            time.sleep(random.uniform(0.5, 1.5) * STEP_SECONDS)
        is_answering.wait()
        return calls(bash(f"echo step {next(steps)}"), text=f"{words(40)} {IN_TRANSCRIPT}")

    server.will(*[reply] * MOST_REQUESTS)
    pipe.send(server.url)
    pipe.recv()


def new_bench(folder, url=None):
    folder.mkdir()
    bench = Bench(folder, SimpleNamespace(url=url))
    bench.put("README.md")
    bench.commit_all()
    return bench


def cpu_seconds(pid):
    """Returns the time of a process's threads, which is finer than the ticks that psutil gives."""
    stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9


def shown_at(terminal, text, since):
    return wait_for(lambda: terminal.seen(text, since))


@contextmanager
def window(bench, *argv):
    terminal = Terminal([PROGRAM, *argv], bench.environ | {"TERM": "xterm-256color"}, bench.root)
    try:
        yield terminal
    finally:
        terminal.process.terminate()
        terminal.process.wait(30)


def time_to_show(bench, text, *argv):
    """Returns the clock's and the CPU's milliseconds from a launch until the text shows."""
    with window(bench, *argv) as terminal:
        seconds = shown_at(terminal, text, terminal.started) - terminal.started
        return 1000 * seconds, 1000 * cpu_seconds(terminal.process.pid)


def medians(samples):
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def p95(delays):
    return sorted(delays)[math.ceil(0.95 * len(delays)) - 1]


class Report:
    """Prints each figure, and remembers whether any has missed its target."""

    def __init__(self):
        self.has_missed = False

    def figure(self, name, text, value=None, target=None):
        verdict = ""
        if target is not None:
            self.has_missed |= value > target
            verdict = f"target {target}: {'met' if value <= target else 'MISSED'}"
        print(f"{name:58} {text:34} {verdict}", flush=True)

    def ratio(self, name, ours, base, unit, target=None):
        ratio = ours / base if base else math.inf
        self.figure(name, f"{ours:.1f} against {base:.1f} {unit}: {ratio:.2f}", ratio, target)


def measure_opening(scratch, stored, report):
    empty = new_bench(scratch / "empty")
    full = new_bench(scratch / "full")
    for number in range(stored):
        log = full.home / f"sessions/20260101-000000-{number:06x}/log.jsonl"
        write_session(log, full.root, messages=20, last_words="")
    time_to_show(empty, "no sessions", "board")  # This one compiles the code.
    first, _ = time_to_show(full, "Now do part", "board")
    empty_times = []
    full_times = []
    for _ in range(ROUNDS):  # They take turns, because the machine's speed drifts.
        empty_times.append(time_to_show(empty, "no sessions", "board"))
        full_times.append(time_to_show(full, "Now do part", "board"))
    clocks, cpus = zip(medians(full_times), medians(empty_times), strict=True)
    report.ratio(f"Opening with {stored:,} stored sessions, and with none", *clocks, "ms", 1.5)
    report.ratio("  CPU time", *cpus, "ms")
    report.ratio("  The first time, when no log has a card yet", first, clocks[1], "ms")


async def start_sessions(bench, count):
    slots = asyncio.Semaphore(2)

    async def start(number):
        verb = "Ask about" if number % WAITING_SHARE == 0 else "Work on"
        launch = bench.launch(max_steps=MOST_REQUESTS, approval="auto")
        async with slots:
            await start_detached(launch, Submit(text=f"{verb} part {number}"), lambda _: None)

    await asyncio.gather(*map(start, range(count)))


def stop_sessions(home):
    for path in list(home.sockets.glob("*")):
        if connection := sockets.connect(home.sockets, path.name):
            with connection, suppress(OSError):
                connection.settimeout(20)
                connection.sendall(sockets.STOP)
                connection.recv(1)


def echo_delays(terminal, keys_and_echoes):
    delays = []
    for key, echo in keys_and_echoes:
        time.sleep(random.uniform(0.05, 0.12))
        sent = terminal.send(key)
        delays.append(1000 * (shown_at(terminal, echo, sent) - sent))
    return delays


def measure_keys(bench, live, report):
    # The rule under the table names the selected session, and is painted only when that changes.
    sweep = [(DOWN, "─")] * (live - 1) + [(UP, "─")] * (live - 1)
    keys = {
        "moving the cursor": list(itertools.islice(itertools.cycle(sweep), KEYS)),
        "typing a prompt": [(glyph, glyph) for glyph in GLYPHS[:KEYS]],
    }
    with window(bench, "board") as terminal:
        shown_at(terminal, "Work on", terminal.started)
        shown_at(terminal, IN_TRANSCRIPT, terminal.send(" "))
        for name, presses in keys.items():
            cpu_before = cpu_seconds(terminal.process.pid)
            delays = echo_delays(terminal, presses)
            cpu = 1000 * (cpu_seconds(terminal.process.pid) - cpu_before) / KEYS
            text = f"{p95(delays):.1f} ms; CPU {cpu:.1f} ms a key"
            report.figure(f"Key echo p95 with {live} live, {name}", text, p95(delays), 50)
            terminal.send("n")
        shown_at(terminal, "quit", terminal.send(ESCAPE))  # Or the draft would be kept.


def measure_switching(bench, cards, report):
    visits = [row for row, card in enumerate(cards) if card.state == "running"][:ROUNDS]
    launches = [time_to_show(bench, IN_TRANSCRIPT, "attach", cards[row].id) for row in visits]
    switches = []
    with window(bench, "board") as terminal:
        shown_at(terminal, "Work on", terminal.started)
        cursor = 0
        for row in visits:
            terminal.send(DOWN * (row - cursor))
            cursor = row
            time.sleep(1)
            cpu_before = cpu_seconds(terminal.process.pid)
            sent = terminal.send(ENTER)
            seconds = shown_at(terminal, IN_TRANSCRIPT, sent) - sent
            switches.append(
                (1000 * seconds, 1000 * (cpu_seconds(terminal.process.pid) - cpu_before))
            )
            time.sleep(0.3)
            shown_at(terminal, "State", terminal.send(F9))
    clocks, cpus = zip(medians(switches), medians(launches), strict=True)
    report.ratio("Switching to a session, and a launch that attaches to it", *clocks, "ms", 0.3)
    report.ratio("  CPU time", *cpus, "ms")
    report.ratio("  The window's first switch", switches[0][0], clocks[1], "ms")


def measure_idle(bench, seconds, report):
    with window(bench, "board") as board, window(bench, *bench.model_options) as workbench:
        shown_at(board, "Work on", board.started)
        shown_at(workbench, "Ready", workbench.started)
        time.sleep(SETTLING_SECONDS)
        assert not psutil.Process(board.process.pid).children(), "the board has started a process"
        (engine,) = psutil.Process(workbench.process.pid).children()
        pids = board.process.pid, workbench.process.pid, engine.pid
        before = [cpu_seconds(pid) for pid in pids]
        time.sleep(seconds)
        cpu = [1000 * (cpu_seconds(pid) - start) for pid, start in zip(pids, before, strict=True)]
        memory = [psutil.Process(pid).memory_info().rss / 1e6 for pid in pids]
    for name, values, unit in (("Memory", memory, "MB"), (f"CPU in {seconds} idle s", cpu, "ms")):
        ours, its_window, its_engine = values
        report.ratio(f"{name}, and a workbench's", ours, its_window + its_engine, unit, 1.2)
        report.ratio("  Without that workbench's engine", ours, its_window, unit)


def measure_live(scratch, options, report):
    pipe, server_end = multiprocessing.Pipe()
    is_answering = multiprocessing.Event()
    multiprocessing.Process(target=serve, args=(server_end, is_answering), daemon=True).start()
    bench = new_bench(scratch / "live", pipe.recv())
    home = Home.find(bench.environ)
    card_list = CardList(home, bench.root)

    def cards_at_work():
        cards = card_list.cards()
        ended = [card for card in cards if card.state not in ("waiting", "running")]
        assert len(cards) == options.live and not ended, f"not all are at work: {ended or cards}"
        return cards

    try:
        asyncio.run(start_sessions(bench, options.live))
        is_answering.set()
        time.sleep(2 * STEP_SECONDS)
        cards_at_work()
        measure_keys(bench, options.live, report)
        measure_switching(bench, cards_at_work(), report)
        is_answering.clear()
        time.sleep(STEP_SECONDS)
        measure_idle(bench, options.idle, report)
        cards_at_work()
    finally:
        stop_sessions(home)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", type=int, default=30, help="at least 2; 0 leaves that part out")
    parser.add_argument("--stored", type=int, default=5000, help="0 leaves that part out")
    parser.add_argument("--idle", type=int, default=30, help="seconds")
    options = parser.parse_args()
    report = Report()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if options.stored:
            measure_opening(Path(folder).resolve(), options.stored, report)
        if options.live:
            measure_live(Path(folder).resolve(), options, report)
    return 1 if report.has_missed else 0


if __name__ == "__main__":
    sys.exit(main())
