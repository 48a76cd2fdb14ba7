"""What is measured. Each scenario is one function."""

from __future__ import annotations

import json
import statistics
import subprocess
import time
from contextlib import suppress

from mock_model import Json, Turn
from sessions import write_session
from trial import END, MB, PROSE, Trial, TrialError


def warm_up(trial: Trial) -> None:
    """An untimed first session that ends politely, since some caches are written on exit."""
    trial.start([Turn(f"Done {END}")])
    trial.wait_for_start_up()
    trial.submit()
    trial.finish(1)
    for key in "\x04\x04\x03\x03":  # Ctrl+D twice, then Ctrl+C twice.
        with suppress(subprocess.TimeoutExpired):
            trial.terminal.process.wait(0.8)
            return
        trial.terminal.send(key)
    with suppress(subprocess.TimeoutExpired):
        trial.terminal.process.wait(3)


def launch(trial: Trial) -> None:
    """Time to a usable input box, then to the first request with Enter pressed from then on."""
    trial.metrics["echo_s"] = trial.start([Turn(f"Done {END}")])
    trial.metrics["cpu_s"] = trial.usage()[0]
    trial.capture_at = trial.terminal.started + trial.metrics["echo_s"] / 2
    while not trial.log["request"]:
        trial.check("the first request")
        time.sleep(0.15)
        trial.terminal.send("\r")
    trial.metrics["first_request_s"] = trial.log["request"][0]["at"] - trial.terminal.started
    trial.finish(1)


def idle(trial: Trial) -> None:
    """Five seconds at rest, then key latency, then the size of the first request."""
    trial.start([Turn(f"Done {END}")])
    trial.wait_for_start_up()
    time.sleep(3)  # A back end may still be loading behind an early input box.
    before, _ = trial.usage()
    time.sleep(5)
    after, rss = trial.usage()
    trial.metrics |= {"rss_mb": rss, "cpu_percent": 100 * (after - before) / 5}
    trial.submit()
    trial.finish(1)
    trial.metrics["first_request_bytes"] = trial.log["request"][0]["size"]
    first_request = json.loads((trial.out / "first_request.json").read_bytes())
    trial.metrics["tools"] = len(first_request.get("tools", []))
    type_at_rest(trial)


def stream(trial: Trial) -> None:
    """40 KB of Markdown in 4-character deltas at 1,000 a second, while someone types."""
    trial.start([Turn(markdown(40_000), delta_chars=4, deltas_per_second=1000)])
    trial.wait_for_start_up()
    cpu = trial.usage()[0]
    rig_cpu = time.process_time()
    began = trial.submit()
    trial.capture_at = began + 5
    shown = trial.finish(1, typing=10)
    trial.metrics |= {
        "cpu_s": trial.usage()[0] - cpu,
        "wall_s": shown - began,
        "lag_ms": 1000 * (shown - trial.log["reply"][0]["at"]),
        "terminal_mb": (trial.terminal.offset(shown) - trial.terminal.offset(began)) / MB,
        "driver_cpu_s": time.process_time() - rig_cpu,
    }
    trial.record_echoes()


def steps(trial: Trial) -> None:
    """One prompt, 300 shell calls. The first writes a file, so that there is a change to verify."""
    run_steps(trial, count=300, writing=1)


def edits(trial: Trial) -> None:
    """One prompt, 100 shell calls that each overwrite a file, and so need checkpoints."""
    run_steps(trial, count=100, writing=100)


def run_steps(trial: Trial, count: int, writing: int) -> None:
    """Overhead runs from a reply's end to the next request. The first `writing` calls write."""
    turns = []
    for number in range(1, count + 1):
        last_output = f"ran-{number - 1}." if number > 1 else ""
        command = f"printf 'ran-%s.' {number}"
        if number <= writing:
            command += " | tee count.cfg"
        turns.append(trial.shell(f"Step {number}. {PROSE}", command, expect=last_output))
    options = ["--check=grep -q ran count.cfg"] if trial.contestant.is_guarded else []
    trial.start([*turns, Turn(f"Done {END}", expect=f"ran-{count}.")], *options)
    trial.wait_for_start_up()
    cpu = trial.usage()[0]
    began = trial.submit()
    try:
        shown = trial.finish(count + 1)
    finally:
        replies = trial.log["reply"]
        requests = trial.log["request"][1:]
        gaps = step_overheads_ms(trial)
        now, rss = trial.usage()
        verified = sum(request["ran"] for request in requests)
        trial.metrics |= {"steps_verified": verified, "cpu_s": now - cpu, "rss_mb": rss}
        if gaps:
            trial.capture_at = requests[len(requests) // 2]["at"]
            trial.metrics["first20_ms"] = statistics.median(gaps[:20])
            trial.metrics["last20_ms"] = statistics.median(gaps[-20:])
    trial.metrics |= {"wall_s": shown - began, "lag_ms": 1000 * (shown - replies[-1]["at"])}
    if trial.contestant.is_guarded:
        require_sandbox_and_verdict(trial)
    type_at_rest(trial)


def require_sandbox_and_verdict(trial: Trial) -> None:
    """Reads Pilothouse's log, since a run that had lost either would only look quicker."""
    log = max((trial.scratch / "home/.local/share/pilothouse/sessions").glob("*/log.jsonl"))

    def entries(kind: str) -> list[Json]:
        whole_lines = log.read_bytes().split(b"\n")[:-1]
        return [entry for entry in map(json.loads, whole_lines) if entry["type"] == kind]

    trial.wait("the verdict", lambda: entries("verified"), interval=0.2)
    verified = entries("verified")[-1]
    if verified["proof"]["verdict"] not in ("proved", "checked"):
        raise TrialError(f"the verdict is {verified['proof']['verdict']}")
    if not all(entry["sandboxed"] for entry in entries("judged")):
        raise TrialError("a command ran outside the sandbox")
    trial.metrics["verdict_s"] = verified["at"] - entries("assistant_message")[-1]["at"]
    trial.metrics["rss_mb"] = trial.usage()[1]  # With all that the verifier has loaded.


def flood(trial: Trial) -> None:
    """One shell call that prints 200 MB in 80-byte lines, while someone types."""
    command = f"yes {'0123456789' * 7}abcdefghi | head -c 200000000; printf 'ran-%s.' out"
    trial.start([trial.shell(PROSE, command), Turn(f"Done {END}", expect="ran-out.")])
    trial.wait_for_start_up()
    cpu = trial.usage()[0]
    trial.peak_rss = 0
    trial.submit()
    try:
        trial.finish(2, typing=trial.timeout)
        first, second = trial.log["request"]
        trial.metrics |= {
            "wall_s": second["at"] - trial.log["reply"][0]["at"],
            "cpu_s": trial.usage()[0] - cpu,
            "bytes_to_model": second["size"] - first["size"],
            "tail_reached_model": second["ran"],
        }
    finally:
        trial.metrics["peak_rss_mb"] = trial.peak_rss
        trial.record_echoes()


def marathon(trial: Trial) -> None:
    """3,000 shell calls through a window that fills many times. Pilothouse only."""
    turns = [trial.shell(f"Step {n}. {PROSE}", f"printf 'ran-%s.' {n}") for n in range(3000)]
    trial.start([*turns, Turn(f"Done {END}")], "--context-window=32000", "--max-steps=9999")
    trial.wait_for_start_up()
    trial.submit()
    trial.finish(3001)
    gaps = step_overheads_ms(trial)
    trial.metrics |= {
        "to_300_ms": statistics.median(gaps[100:300]),
        "to_3000_ms": statistics.median(gaps[-200:]),
        "compactions": sum(side["size"] > 0 for side in trial.log["side"]),
        "rss_mb": trial.usage()[1],
    }


def resume(trial: Trial) -> None:
    """Opens a session of 10,000 messages. Pilothouse only."""
    log = trial.scratch / "home/.local/share/pilothouse/sessions/long/log.jsonl"
    write_session(log, trial.scratch / "work", 10_000, END)
    trial.metrics["echo_s"] = trial.start([], "--resume=long")
    terminal = trial.terminal
    while not (shown := terminal.seen(END, terminal.started)):
        trial.check("the last message")
        trial.press()
        time.sleep(0.01)
    trial.metrics["shown_s"] = shown - terminal.started
    trial.record_echoes()


def size(trial: Trial) -> None:
    """Bytes installed, without bytecode caches or the runtime; a hard link counts once."""
    sizes_by_inode = {}
    for path in trial.contestant.root.rglob("*"):
        if "__pycache__" not in path.parts and not path.is_dir():
            stat = path.lstat()
            sizes_by_inode[stat.st_ino] = stat.st_size
    trial.metrics["install_mb"] = sum(sizes_by_inode.values()) / MB


def step_overheads_ms(trial: Trial) -> list[float]:
    """Returns the time from the end of each reply to the next request."""
    pairs = zip(trial.log["reply"], trial.log["request"][1:], strict=False)
    return [1000 * (request["at"] - reply["at"]) for reply, request in pairs]


def type_at_rest(trial: Trial) -> None:
    time.sleep(1)
    while len(trial.keys) < 20:
        trial.press()
        time.sleep(0.05)
    trial.record_echoes()


def markdown(length: int) -> str:
    """Returns exactly `length` characters of prose, lists and code fences, closed by END."""
    text = ""
    n = 0
    while len(text) < length - 1200:
        n += 1
        items = "".join(f"- Check `queue_{n}_{i}` before the **next** hand-off\n" for i in range(4))
        code = "".join(f"    total += weigh(tasks[{i}], limit={n})  # part {i}\n" for i in range(6))
        text += (
            f"## Section {n}\n\n{PROSE} {PROSE}\n\n{items}\n"
            f"```python\ndef balance_{n}(tasks):\n    total = 0\n{code}    return total\n```\n\n"
        )
    return (text + f"{PROSE}\n\n" * 8)[: length - 2] + f" {END}"


SCENARIOS = {
    run.__name__: run for run in (launch, idle, stream, steps, edits, flood, marathon, resume, size)
}
RUNS = {"launch": 5, "size": 1}
OURS_ONLY = {"marathon", "resume"}
