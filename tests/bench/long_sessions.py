"""CPU time until a long session shows its latest page, and until a seek in its replay does.

    .venv/bin/python tests/bench/long_sessions.py DIR [--mb 100] [--rounds 3]

DIR is a scratch folder that must not exist yet. No request is made to any model.
"""

import argparse
import json
import os
import socket
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import median

import psutil
from sessions import REPLY, turn_entries
from switching import start_engine, wait_for
from terminal import Terminal

from pilothouse.core.session.log import has_writer
from pilothouse.core.session.snapshots import SNAPSHOT_NAME
from pilothouse.core.settings.launch import Launch

PROGRAM = str(Path(sys.executable).with_name("pilothouse"))
LAST_WORDS = "ж"
MODE = "AGENT"
"""The title bar names it once the whole session is loaded."""
PATIENCE_SECONDS = 300
TURNS_PER_COMPACTION = 100
OUTPUT = "tests/test_queue.py::test_a_task_is_taken_once PASSED\n" * 60


def write_long_session(log, cwd, megabytes):
    """Writes turns of about 4 KB, compacted as often as a real window would need."""
    log.parent.mkdir(parents=True)
    ids = count(1)
    with log.open("w") as file:

        def write(*entries):
            for entry in entries:
                id = next(ids)
                print(json.dumps({"id": id, "at": id} | entry, separators=(",", ":")), file=file)

        write({"type": "session_started", "format": 1, "session": "long", "cwd": str(cwd)})
        for number in count(1):
            if file.tell() > megabytes * 10**6:
                write(*turn_entries(number, LAST_WORDS))
                return
            for entry in turn_entries(number, REPLY.format(number)):
                write(entry | {"output": OUTPUT} if "output" in entry else entry)
            if number % TURNS_PER_COMPACTION == 0:
                sizes = {"tokens_before": 100_000, "tokens_after": 10, "usage": {}, "cost_usd": 0}
                write({"type": "compacted", "summary": "So far.", "keep_from": None} | sizes)


def cpu_seconds(terminal):
    """Returns the time of the workbench, and of the engine if it started one."""
    workbench = psutil.Process(terminal.process.pid)
    total = 0
    for process in (workbench, *workbench.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def cpu_until(terminal, text, since):
    wait_for(terminal, text, since, PATIENCE_SECONDS)
    return cpu_seconds(terminal)


class Bench:
    """One long session, and the CPU seconds that each way of opening it has taken."""

    def __init__(self, work, environ):
        self.work = work
        self.environ = environ
        self.log = Path(environ["PILOTHOUSE_HOME"], "sessions/long/log.jsonl")
        self.costs = defaultdict(list)

    @contextmanager
    def window(self, *argv):
        terminal = Terminal([PROGRAM, *argv], self.environ, self.work)
        try:
            yield terminal
        finally:
            terminal.process.terminate()
            terminal.process.wait(60)

    def wait_for_engine_to_end(self):
        while has_writer(self.log):
            time.sleep(0.05)

    def open(self, name, *argv):
        with self.window(*argv) as terminal:
            self.costs[f"{name}: page"].append(cpu_until(terminal, LAST_WORDS, terminal.started))
            self.costs[f"{name}: all"].append(cpu_until(terminal, MODE, terminal.started))

    def launch_empty(self):
        with self.window() as terminal:
            self.costs["empty launch"].append(cpu_until(terminal, MODE, terminal.started))

    def visit_from_board(self):
        with self.window("board") as terminal:
            before = cpu_until(terminal, "Now do part", terminal.started)
            cost = cpu_until(terminal, "Loading the rest", terminal.send("\r")) - before
            self.costs["board: page"].append(cost)

    def seek(self):
        with self.window("replay", "long") as terminal:
            before = cpu_until(terminal, "REPLAY", terminal.started)
            sent = terminal.send("\x1b[F")  # The End key.
            self.costs["seek: page"].append(cpu_until(terminal, LAST_WORDS, sent) - before)
            while "Loading the rest" in terminal.text():
                time.sleep(0.05)
            self.costs["seek: all"].append(cpu_seconds(terminal) - before)

    def run_round(self):
        self.launch_empty()
        self.log.with_name(SNAPSHOT_NAME).unlink(missing_ok=True)
        self.open("resume, no snapshot", "--resume=long")
        self.wait_for_engine_to_end()
        self.open("continue", "--continue")
        self.wait_for_engine_to_end()
        with start_engine(Launch(self.work, self.environ, {}, "long")):
            self.open("attach", "attach", "long")
            self.visit_from_board()
        self.wait_for_engine_to_end()
        self.seek()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mb", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    folder = args.folder.resolve()
    work = folder / "work"
    work.mkdir(parents=True)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "PILOTHOUSE_HOME": str(folder / "home"),
            "PILOTHOUSE_KEEP_AWAKE": "0",
            "PILOTHOUSE_MODEL": "compat/mock",
            "PILOTHOUSE_BASE_URL": f"http://127.0.0.1:{closed_port.getsockname()[1]}/v1",
        }
        bench = Bench(work, environ)
        write_long_session(bench.log, work, args.mb)
        for _ in range(args.rounds):
            bench.run_round()
    costs = {name: median(rounds) for name, rounds in bench.costs.items()}
    for name, cost in costs.items():
        mark = "resume, no snapshot: all" if name.startswith("seek") else "empty launch"
        print(f"{name}: {cost:.2f} s, {cost / costs[mark]:.2f}x {mark}")


if __name__ == "__main__":
    main()
