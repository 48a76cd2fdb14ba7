"""One contestant in a terminal, against the mock."""

from __future__ import annotations

import json
import math
import os
import random
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import psutil
from contestants import Contestant
from mock_model import Json, Turn
from terminal import Terminal

Metrics = dict[str, float]

MB = 1e6
RSS_LIMIT_MB = 6000
START_UP_SECONDS = 5
END = "Ω"  # The last character of a scripted answer; it occurs nowhere else.
HELLO = "ж"  # Typed until the input box shows it.
PROBES = [chr(code) for code in range(0x100, 0x250) if chr(code).islower()]  # One use each.
PROMPT = "run the benchmark"
PROSE = (
    "The scheduler keeps **one queue** per worker and moves a task only when `steal()` finds "
    "an idle peer, so the common path takes no lock and *ordering* holds within each queue."
)


class TrialError(Exception):
    """The contestant did not get through the scenario."""


class Trial:
    """One contestant and one mock, inside the namespaces."""

    terminal: Terminal

    def __init__(self, contestant: Contestant, out: Path, timeout: float) -> None:
        self.contestant = contestant
        self.timeout = timeout
        self.out = out / contestant.name
        self.scratch = out / "scratch" / contestant.name
        self.metrics: Metrics = {}  # Filled as it goes, so that a failure keeps what it has.
        self.log: dict[str, list[Json]] = defaultdict(list)
        self.keys: dict[str, float] = {}
        self.peak_rss = 0.0
        self.capture_at: float | None = None

    def start(self, turns: Sequence[Turn], *options: str) -> float:
        """Launches the contestant, and returns the seconds until the input box echoed a key."""
        script = self.out / "script.json"
        spec = {"tool": self.contestant.shell_tool, "turns": [asdict(turn) for turn in turns]}
        script.write_text(json.dumps(spec))
        argv = [sys.executable, str(Path(__file__).with_name("mock_model.py")), str(script)]
        self.mock = subprocess.Popen(argv, stdout=subprocess.PIPE)
        threading.Thread(target=self._read_log, daemon=True).start()
        while not self.log["listening"]:
            if self.mock.poll() is not None:
                raise TrialError("the mock did not start")
            time.sleep(0.01)
        env = self.contestant.environment(self.scratch / "home", self.scratch / "tmp")
        terminal = Terminal([*self.contestant.command(), *options], env, self.scratch / "work")
        self.terminal = terminal
        self.wait("raw mode", lambda: terminal.is_raw, interval=0.005)
        self.hellos = 0
        while (echoed := terminal.seen(HELLO, terminal.started)) is None:
            self.check("the first echo")
            terminal.send(HELLO)  # Repeated, because some programs drop early keys.
            self.hellos += 1
            time.sleep(0.025)
        return echoed - terminal.started

    def wait_for_start_up(self) -> None:
        """Empties the input box and lets start-up work finish."""
        time.sleep(0.5)
        self.terminal.send("\x7f" * self.hellos)
        time.sleep(START_UP_SECONDS)

    def submit(self) -> float:
        """Sends the prompt, and returns when the model received it."""
        self.terminal.send(PROMPT)
        time.sleep(0.5)  # Otherwise Enter may be taken for part of a paste.
        self.terminal.send("\r")
        self.wait("the first request", lambda: self.log["request"], interval=0.01)
        return float(self.log["request"][0]["at"])

    def finish(self, turns: int, *, typing: float = 0) -> float:
        """Returns when the last turn's END showed. Types meanwhile, for up to `typing` seconds."""
        until = time.monotonic() + typing

        def ended() -> float | None:
            if time.monotonic() < until:
                self.press()
            if len(self.log["reply"]) < turns:
                return None
            return self.terminal.seen(END, self.log["request"][turns - 1]["at"])

        self.wait("the end of the answer", ended, interval=0.05)
        return self.terminal.seen(END, self.log["request"][turns - 1]["at"]) or math.inf

    def press(self) -> None:
        """Types an unused glyph if one is due: about seven a second, at uneven intervals."""
        last = max(self.keys.values(), default=0.0)
        if len(self.keys) < len(PROBES) and time.monotonic() > last + random.uniform(0.08, 0.18):
            glyph = PROBES[len(self.keys)]
            self.keys[glyph] = self.terminal.send(glyph)

    def record_echoes(self) -> None:
        """Records key latency. A key not shown within five more seconds counts as infinite."""
        deadline = time.monotonic() + 5
        for glyph, sent in list(self.keys.items())[-1:]:
            while self.terminal.seen(glyph, sent) is None and time.monotonic() < deadline:
                time.sleep(0.1)
        delays = self.terminal.echo_delays_ms(self.keys)
        for name, share in (("p50", 0.5), ("p95", 0.95), ("max", 1)):
            self.metrics[f"key_{name}_ms"] = delays[math.ceil(share * len(delays)) - 1]
        self.metrics |= {"keys": len(delays), "keys_unseen": delays.count(math.inf)}

    def shell(self, text: str, command: str, expect: str = "") -> Turn:
        return Turn(text, self.contestant.shell_arguments(command), expect=expect)

    def usage(self) -> tuple[float, float]:
        """Returns the whole tree's CPU seconds, reaped children included, and its RSS in MB."""
        cpu = 0.0
        rss = 0.0
        for pid in set(psutil.pids()) - {os.getpid(), self.mock.pid}:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                cpu += sum(process.cpu_times()[:4])
                rss += process.memory_info().rss / MB
        self.peak_rss = max(self.peak_rss, rss)
        return cpu, rss

    def wait(self, what: str, done: Callable[[], object], interval: float) -> None:
        while not done():
            self.check(what)
            # Reading the memory is slow, so the short and timed waits go without.
            if interval >= 0.05 and self.usage()[1] > RSS_LIMIT_MB:
                raise TrialError(f"over {RSS_LIMIT_MB} MB before {what}")
            time.sleep(interval)

    def check(self, what: str) -> None:
        """Fails the trial if the contestant has exited, or time has run out, before `what`."""
        if (status := self.terminal.process.poll()) is not None:
            raise TrialError(f"exited with status {status} before {what}")
        if time.monotonic() > self.terminal.started + self.timeout:
            raise TrialError(f"no sign of {what} after {self.timeout:g} s")

    def _read_log(self) -> None:
        for line in self.mock.stdout or ():
            entry = json.loads(line)
            self.log[entry["event"]].append(entry)
