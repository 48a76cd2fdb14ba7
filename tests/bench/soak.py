"""Soaks eight detached worktree sessions in outages and kills, and lands them. It needs Linux.

    scripts/bench --soak          # Seed 1
    scripts/bench --soak 2 3 4    # A failed seed keeps its folder

docs/long-runs.md has the method. The seed picks the faults, but timing decides what each one hits.
"""

import argparse
import fcntl
import json
import os
import random
import shutil
import signal
import socket
import struct
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from soak_model import OUTAGES, SoakModel, effects_of, files_of, prompt_for

from pilothouse.core.client import sockets
from pilothouse.core.session.listing import list_sessions
from pilothouse.core.session.log import is_live
from support.bench import Bench

KINDS = ("turn", "turn", "turn", "turn", "sub-agent", "sub-agent", "workflow", "goal")
SESSIONS = range(len(KINDS))
REQUESTS = range(1, 7)
"""Every task takes at least these."""
OUTAGES_EACH = 2
KILLS_EACH = 2
LONGEST_KILL_DELAY = 1.0
LONGEST_RUN = 600
LANDINGS_AT_ONCE = 3
CHECK = "sleep 0.3; grep -q filled shared.txt"
UNCOMMITTED = "The person's own edit.\n"


class Soak:
    """One seed's run, in a folder of its own."""

    def __init__(self, seed, folder):
        self.problems = []
        self.counts = Counter()
        self._random = random.Random(seed)
        self._kill_delays = {
            moment: self._random.uniform(0, LONGEST_KILL_DELAY)
            for moment in self._moments(KILLS_EACH)
        }
        moments = self._moments(OUTAGES_EACH)
        kinds = list(OUTAGES)
        outages = {moment: kinds[index % len(kinds)] for index, moment in enumerate(moments)}
        self._model = SoakModel(outages, self._on_request)
        self._bench = Bench(folder, self._model)
        self._bench.environ["PILOTHOUSE_KEEP_AWAKE"] = "0"
        self._ids = {}

    def run(self):
        try:
            self._make_repository()
            for number in SESSIONS:
                self._start(number)
            self._wait_for_sessions()
            self._check_sessions()
            if not self.problems:
                self._land_all()
            self._check_that_no_process_is_left()
        finally:
            for session in self._ids.values():
                if is_live(self._log_of(session)):
                    self._bench.command("stop", session)
            self._model.stop()
        self.problems += self._model.rejections
        self.counts.update(self._model.served)

    def _moments(self, count):
        return [(task, at) for task in SESSIONS for at in self._random.sample(REQUESTS, count)]

    def _log_of(self, session):
        return self._bench.home / "sessions" / session / "log.jsonl"

    def _make_repository(self):
        bench = self._bench
        bench.put("shared.txt", "".join(f"slot {number}\n.\n.\n.\n" for number in SESSIONS))
        bench.put("own.txt")
        step = {"id": "work", "agent": "worker", "prompt": prompt_for(KINDS.index("workflow"))}
        bench.put("flow.yaml", json.dumps({"steps": [step]}))
        bench.commit_all()
        bench.put("own.txt", UNCOMMITTED)

    def _start(self, number):
        kind = KINDS[number]
        prompt = prompt_for(number, delegates=kind == "sub-agent")
        work = {
            "workflow": ("workflow", "run", "flow.yaml"),
            "goal": ("goal", prompt, "--until", f"test -e done-{number}"),
        }.get(kind, ("run", prompt))
        options = ("--detach", "--worktree", "--approval", "auto", *self._bench.model_options)
        started = self._bench.command(*work, *options)
        assert started.returncode == 0, started.stderr
        self._ids[number] = started.stdout.strip()

    def _on_request(self, moment):
        if moment in self._kill_delays:
            timer = threading.Timer(self._kill_delays[moment], self._kill_engine, [moment[0]])
            timer.daemon = True
            timer.start()

    def _kill_engine(self, number):
        """Kills whichever process listens at the session's socket in the scratch home."""
        while number not in self._ids:
            time.sleep(0.01)
        if connection := sockets.connect(self._bench.home / "sockets", self._ids[number]):
            with connection, suppress(ProcessLookupError):
                peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                pid, _, _ = struct.unpack("3i", peer)
                assert pid > 0
                os.kill(pid, signal.SIGKILL)
                self.counts["killed engine"] += 1

    def _wait_for_sessions(self):
        deadline = time.monotonic() + LONGEST_RUN
        logs = [self._log_of(session) for session in self._ids.values()]
        while any(map(is_live, logs)) and time.monotonic() < deadline:
            time.sleep(0.2)

    def _check_sessions(self):
        rows = {row.id: row for row in list_sessions(self._bench.home / "sessions")}
        for number, session in self._ids.items():
            row = rows[session]
            if row.status == "done":
                self._check_effects(number, Path(row.worktree))
            else:
                self.problems.append(f"{session} ({KINDS[number]}) is {row.status}. {row.reason}")
        for log in self._bench.home.glob("sessions/**/log.jsonl"):
            text = log.read_text()
            self.counts["restart"] += text.count('"type":"engine_restarted"')
            self.counts["call cut off"] += text.count('"outcome":"interrupted"')

    def _check_effects(self, number, tree):
        file = tree / f"effects-{number}.txt"
        made = file.read_text().split() if file.exists() else []
        if made != effects_of(number):
            self.problems.append(f"{file} has {made}")

    def _land_all(self):
        """Each session's first landing may be killed. It then joins the queue again."""
        first, *others = self._random.sample(SESSIONS, len(SESSIONS))
        fates = ["writing", "writing", "writing", "early", "early", None, None]
        self._random.shuffle(fates)
        queue = list(zip(others, fates, strict=True))
        self._land(first, None, 0)
        while queue and not self.problems:
            wave = queue[:LANDINGS_AT_ONCE]
            del queue[:LANDINGS_AT_ONCE]
            with ThreadPoolExecutor() as pool:
                landings = [
                    pool.submit(self._land, number, fate, self._random.uniform(0.1, 1.5))
                    for number, fate in wave
                ]
            ended = [landing.result() for landing in landings]
            # What stands by for a killed landing holds this until the files are back.
            (lock,) = self._bench.home.glob("checkpoints/*/landing.lock")
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                states = self._states()
            if "in part" in states:
                self.problems.append(f"The landings are: {states}")
            for (number, _), has_ended in zip(wave, ended, strict=True):
                if not has_ended:
                    queue.append((number, None))
                elif states[number] != "whole":
                    self.problems.append(f"Task {number} has landed, but is there {states[number]}")
        self._check_origin()

    def _land(self, number, fate, delay):
        """Returns whether it ran to its end."""
        with self._bench.start("land", self._ids[number], "--check", CHECK) as landing:
            if fate == "early":
                time.sleep(delay)
            elif fate == "writing":
                first_file = self._bench.root / min(files_of(number))
                while landing.poll() is None and not first_file.exists():
                    time.sleep(0.0005)
            if fate:
                landing.kill()
            output = b"".join(landing.communicate(timeout=LONGEST_RUN)).decode()
        if landing.returncode == -signal.SIGKILL:
            self.counts["killed landing"] += 1
            return False
        if landing.returncode:
            self.problems.append(f"Landing task {number} exits {landing.returncode}: {output}")
        return True

    def _states(self):
        """Returns how much of each session's work is in the origin."""
        root = self._bench.root
        shared = (root / "shared.txt").read_text()
        states = []
        for number in SESSIONS:
            names = [*files_of(number), f"effects-{number}.txt", f"done-{number}"]
            parts = [(root / name).exists() for name in names]
            parts.append(f"slot {number} filled" in shared)
            if all(parts):
                states.append("whole")
            else:
                states.append("in part" if any(parts) else "not at all")
        return states

    def _check_origin(self):
        root = self._bench.root
        expected = {".git", "shared.txt", "own.txt", "flow.yaml"}
        for number in SESSIONS:
            self._check_effects(number, root)
            expected |= {*files_of(number), f"effects-{number}.txt", f"done-{number}"}
        if odd := expected ^ {path.name for path in root.iterdir()}:
            self.problems.append(f"Missing from the origin, or left in it: {sorted(odd)[:9]}")
        if any(path.read_text() != "whole\n" for path in root.glob("part-*")):
            self.problems.append("A landed file is not whole")
        if (root / "own.txt").read_text() != UNCOMMITTED:
            self.problems.append("The person's uncommitted edit is lost")

    def _check_that_no_process_is_left(self):
        for session in self._ids.values():
            if is_live(self._log_of(session)):
                self.problems.append(f"{session} still has an engine or a reviver")


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("seeds", nargs="*", type=int, default=[1])
    has_failed = False
    for seed in parser.parse_args().seeds:
        folder = Path(tempfile.mkdtemp(prefix=f"soak-{seed}-"))
        began = time.monotonic()
        soak = Soak(seed, folder)
        soak.run()
        counts = ", ".join(f"{name} {count}" for name, count in sorted(soak.counts.items()))
        verdict = f"FAILED, in {folder}" if soak.problems else "passed"
        print(f"Seed {seed} {verdict} ({time.monotonic() - began:.0f} s): {counts}", flush=True)
        for problem in soak.problems:
            print(f"  {problem}")
        if soak.problems:
            has_failed = True
        else:
            shutil.rmtree(folder)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
