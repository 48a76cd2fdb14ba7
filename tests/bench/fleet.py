"""200 scripted sub-agents on 16 slots in the real workbench, while someone types.

Half are scouts. The others each write a file in a worktree, and have a check. Linux only.
"""

import json
import math
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from terminal import Terminal

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.bench import PROGRAM, Bench, json_lines, wait_for
from support.script import bash, calls, child, delegate, says, words, write
from support.server import OUTPUT_TOKENS, ModelServer

TASKS = 200
WORKER_NUMBERS = range(1, TASKS, 2)
SLOTS = 16
THINKING_SECONDS = 0.5
TIMEOUT_SECONDS = 600
END = "Ω"  # The last character of the final answer; it occurs nowhere else.
# Each is typed once, so that its echo can be found in the output.
GLYPHS = [chr(code) for code in range(0x100, 0x530) if chr(code).islower()]
CLEAR_LINE = "\x15"


@dataclass
class ServerTotals:
    """What the model's server saw, to compare with what the session recorded."""

    input_tokens: int
    output_tokens: int
    tasks_by_request_count: Counter
    rejections: list


def slowly(reply):
    def think_and_reply(_request):
        time.sleep(THINKING_SECONDS)
        return reply

    return think_and_reply


def script_task(server, number):
    """Scripts one sub-agent, and returns its task."""
    task = child(f"t{number:03}")
    if number in WORKER_NUMBERS:
        path = f"made/{number}"
        batch = [write(path), bash(f"echo {number} >> {path}")]
        task |= {"agent": "worker", "check": f"test -f {path}"}
    else:
        batch = [bash("ls")]
    server.child(task["prompt"], slowly(calls(*batch, text=words(60))), slowly(says(words(60))))
    return task


def serve(pipe):
    """Serves the model. It has a process of its own, so that it does not delay the timed keys.

    It sends its address down the pipe, and later its totals, when it is asked for them.
    """
    server = ModelServer()
    tasks = [script_task(server, number) for number in range(TASKS)]
    server.will(calls(delegate(*tasks)), says(f"Done {END}"))
    pipe.send(server.url)

    pipe.recv()
    requests = list(server.requests)
    for task_requests in server.child_requests.values():
        requests += task_requests
    totals = ServerTotals(
        input_tokens=sum(request.tokens for request in requests),
        output_tokens=OUTPUT_TOKENS * len(requests),
        tasks_by_request_count=Counter(map(len, server.child_requests.values())),
        rejections=server.rejections,
    )
    pipe.send(totals)


def megabytes_in_use(server_pid):
    """Returns the memory of all our descendants but the model's server."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.pid != server_pid:
                total += process.memory_info().rss / 1e6
    return total


def processes_in(folder):
    """Returns the processes that still work in the folder, whoever their parent is by now."""
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if (process.info["cwd"] or "").startswith(str(folder))
    ]


def has_ended(terminal, bench):
    """The verifier runs after the final answer."""
    return terminal.seen(END, terminal.started) and bench.status() != "running"


def type_until_the_end(terminal, bench, server_pid):
    """Types about seven keys a second until the run ends, and returns the run's figures."""
    began = time.monotonic()
    sent_at = {}
    peak_mb = 0
    while not has_ended(terminal, bench) and time.monotonic() < began + TIMEOUT_SECONDS:
        if len(sent_at) < len(GLYPHS):
            glyph = GLYPHS[len(sent_at)]
            sent_at[glyph] = terminal.send(glyph)
        time.sleep(random.uniform(0.08, 0.18))
        peak_mb = max(peak_mb, megabytes_in_use(server_pid))
    seconds = time.monotonic() - began

    time.sleep(1)  # The last key may not have been echoed yet.
    delays = terminal.echo_delays_ms(sent_at)
    p95 = delays[math.ceil(0.95 * len(delays)) - 1]
    return {"seconds": seconds, "peak_mb": peak_mb, "keys": len(delays), "key_p95_ms": p95}


def check_outcome(bench, scratch, totals):
    """Returns each claim about the finished run, and whether it holds."""
    log = json_lines(bench.log.read_text())
    usage = next(entry["usage"] for entry in log if entry.get("type") == "result")
    outcomes = [entry["outcome"] for entry in log if entry.get("type") == "agent_finished"]
    verdicts = Counter(outcome["verdict"] for outcome in outcomes)
    each_sent_two = totals.tasks_by_request_count == {2: TASKS}
    made = {path.name: path.read_text() for path in bench.root.glob("made/*")}
    expected = {str(number): f"x\n{number}\n" for number in WORKER_NUMBERS}
    logged_tokens = (usage["input_tokens"], usage["output_tokens"])
    worktree_folders = list(bench.home.glob("worktrees/*"))
    trees_in_git = bench.git("worktree", "list").splitlines()
    return {
        "each task ran once": each_sent_two and verdicts == {"ok": TASKS} and not totals.rejections,
        "each change arrived once": made == expected,
        "totals add up": logged_tokens == (totals.input_tokens, totals.output_tokens),
        "no process is left": not processes_in(scratch),
        "no worktree is left": not worktree_folders and len(trees_in_git) == 1,
    }


def main(scratch):
    """Returns whether every claim holds."""
    pipe, server_end = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(server_end,), daemon=True)
    server.start()
    bench = Bench(scratch, None)
    for number in range(100):
        bench.put(f"src/module_{number}.py", words(300))
    bench.commit_all()
    bench.configure(f"parallel_agents = {SLOTS}")

    argv = [PROGRAM, "--model=compat/mock", f"--base-url={pipe.recv()}", "--max-steps=1000", "go"]
    terminal = Terminal(argv, bench.environ | {"TERM": "xterm-256color"}, bench.root)
    wait_for(lambda: terminal.seen("t000", terminal.started))
    figures = type_until_the_end(terminal, bench, server.pid)
    terminal.send(f"{CLEAR_LINE}/quit\r")
    terminal.process.wait(30)
    time.sleep(2)  # The engine is another process, and ends after the workbench.

    pipe.send(None)
    claims = check_outcome(bench, scratch, pipe.recv())
    rounded = {name: round(value, 1) for name, value in figures.items()}
    print(json.dumps(claims | rounded, indent=1))
    return all(claims.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        passed = main(Path(folder).resolve())
    sys.exit(0 if passed else 1)
