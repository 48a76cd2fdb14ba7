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
from pathlib import Path

import psutil
from terminal import Terminal

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.bench import PROGRAM, Bench, json_lines, wait_for
from support.script import bash, calls, child, delegate, says, words, write
from support.server import ModelServer

TASKS, SLOTS, THINKING_SECONDS = 200, 16, 0.5
GLYPHS = [chr(code) for code in range(0x100, 0x530) if chr(code).islower()]


def slowly(reply):
    return lambda _: time.sleep(THINKING_SECONDS) or reply


def serve(pipe):
    """In a process of its own, so that it does not delay the timing of keys."""
    server, tasks = ModelServer(), []
    for n in range(TASKS):
        work = (write(f"made/{n}"), bash(f"echo {n} >> made/{n}")) if n % 2 else (bash("ls"),)
        more = {"agent": "worker", "check": f"test -f made/{n}"} if n % 2 else {}
        tasks.append(child(f"t{n:03}") | more)
        server.child(f"do t{n:03}", slowly(calls(*work, text=words(60))), slowly(says(words(60))))
    server.will(calls(delegate(*tasks)), says("Done Ω"))
    pipe.send(server.url)
    pipe.recv()
    every = server.requests + [r for some in server.child_requests.values() for r in some]
    runs = Counter(len(some) for some in server.child_requests.values())
    pipe.send((sum(r.tokens for r in every), 10 * len(every), runs, server.rejections))


def megabytes(mock):
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.pid != mock:
                total += process.memory_info().rss / 1e6
    return total


def left_in(folder):
    """Processes that still work in the scratch folder, whoever their parent is by now."""
    return [
        p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))
    ]


def main(scratch):
    ours, theirs = multiprocessing.Pipe()
    (mock := multiprocessing.Process(target=serve, args=(theirs,), daemon=True)).start()
    bench = Bench(scratch, None)
    for n in range(100):
        bench.put(f"src/module_{n}.py", words(300))
    bench.commit_all()
    bench.configure(f"parallel_agents = {SLOTS}")
    argv = [PROGRAM, "--model=compat/mock", f"--base-url={ours.recv()}", "--max-steps=1000", "go"]
    terminal = Terminal(argv, bench.environ | {"TERM": "xterm-256color"}, bench.root)
    wait_for(lambda: terminal.seen("t000", terminal.started))
    began, keys, peak = time.monotonic(), {}, 0
    while not terminal.seen("Ω", began) and time.monotonic() < began + 600:
        if len(keys) < len(GLYPHS):
            glyph = GLYPHS[len(keys)]
            keys[glyph] = terminal.send(glyph)
        time.sleep(random.uniform(0.08, 0.18))
        peak = max(peak, megabytes(mock.pid))
    seconds = time.monotonic() - began
    time.sleep(1)
    delays = sorted(1000 * ((terminal.seen(g, at) or math.inf) - at) for g, at in keys.items())
    terminal.send("\x15/quit\r")
    terminal.process.wait(30)
    time.sleep(2)
    ours.send(None)
    sent, received, runs, rejections = ours.recv()
    log = json_lines(bench.log.read_text())
    usage = next(e["usage"] for e in log if e.get("type") == "result")
    verdicts = Counter(e["outcome"]["verdict"] for e in log if e.get("type") == "agent_finished")
    made = {path.name: path.read_text() for path in bench.root.glob("made/*")}
    holds = {
        "each task ran once": runs == {2: TASKS} and verdicts == {"ok": TASKS} and not rejections,
        "each change arrived once": made == {str(n): f"x\n{n}\n" for n in range(1, TASKS, 2)},
        "totals add up": (usage["input_tokens"], usage["output_tokens"]) == (sent, received),
        "no process is left": not left_in(scratch),
        "no worktree is left": not list(bench.home.glob("worktrees/*"))
        and len(bench.git("worktree", "list").splitlines()) == 1,
    }
    p95 = delays[math.ceil(0.95 * len(delays)) - 1]
    figures = {"seconds": seconds, "peak_mb": peak, "keys": len(delays), "key_p95_ms": p95}
    print(json.dumps(holds | {name: round(value, 1) for name, value in figures.items()}, indent=1))
    return all(holds.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder).resolve()))
