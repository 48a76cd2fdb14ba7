"""Times switching between live sessions against a launch, and the search of `/resume`.

    .venv/bin/python tests/bench/switching.py DIR [--live 8] [--stored 5000] [--big-mb 100]

DIR is a scratch folder that must not exist yet. No request is made to any model.
"""

import argparse
import json
import os
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import psutil
from sessions import write_session
from terminal import Terminal

from pilothouse.core.client import sockets
from pilothouse.core.client.spawn import spawn_engine
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

GLYPHS = [chr(code) for code in range(0x100, 0x250) if chr(code).islower()]
"""Each occurs in one place only, so its first showing can be timed."""
MESSAGES = 200
PATIENCE_SECONDS = 60


def wait_for(terminal, text, since, patience=PATIENCE_SECONDS):
    """Returns the seconds from `since` until the text was written."""
    while (shown := terminal.seen(text, since)) is None:
        if time.monotonic() > since + patience:
            raise SystemExit(f"{text!r} did not show:\n{terminal.text()}")
        time.sleep(0.005)
    return shown - since


def enter(terminal, line):
    terminal.send(line)
    time.sleep(0.4)  # Otherwise Enter may be taken for part of a paste.
    return terminal.send("\r")


def start_engine(launch):
    """Returns a socket that keeps the engine alive until it is closed."""
    connection = spawn_engine(launch).socket
    connection.sendall(sockets.WATCH)
    with connection.makefile("rb") as events:
        next(line for line in events if b'"type":"ready"' in line)
    return connection


def write_stored(home, work, count, big_megabytes):
    for number in range(count):
        write_session(home.sessions / f"stored-{number}" / "log.jsonl", work, 8, "")
    big = home.sessions / "big" / "log.jsonl"
    write_session(big, work, 4, "needle ж")
    noise = {"id": 9, "type": "tool_finished", "output": "one passed\n" * 90}
    talk = {"id": 9, "type": "user_message", "text": "Größe und Maße. " * 60}
    lines = "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in (noise, talk))
    with big.open("a") as file:
        file.writelines([lines] * (big_megabytes * 10**6 // len(lines)))


def time_switches(terminal, live):
    figures = {}
    process = psutil.Process(terminal.process.pid)
    first_visits = []
    for number in range(1, live):
        sent = enter(terminal, f"/resume live-{number}")
        first_visits.append(wait_for(terminal, GLYPHS[number], sent))
        figures[f"mb_after_{number + 1}"] = process.memory_info().rss / 1e6
    returns = []
    for number in [live - 2, live - 1] * 3:
        returns.append(
            wait_for(terminal, GLYPHS[number], enter(terminal, f"/resume live-{number}"))
        )
    return figures | {"first_visit_s": median(first_visits), "return_s": median(returns)}


def time_search(terminal):
    figures = {"picker_opens_s": wait_for(terminal, "Now do part", enter(terminal, "/resume"))}
    figures["search_of_big_log_s"] = wait_for(terminal, "ж", terminal.send("needle"))
    keys = {}
    for glyph in GLYPHS[-30:]:  # Each starts a search that finds nothing.
        keys[glyph] = terminal.send(glyph)
        time.sleep(0.1)
    figures["search_of_all_s"] = wait_for(terminal, "No session has", max(keys.values()))
    figures["key_echo_p95_ms"] = terminal.echo_delays_ms(keys)[-2]
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--live", type=int, default=8)
    parser.add_argument("--stored", type=int, default=5000)
    parser.add_argument("--big-mb", type=int, default=100)
    args = parser.parse_args()
    work = args.folder.resolve() / "work"
    work.mkdir(parents=True)
    with ExitStack() as stack:
        closed_port = stack.enter_context(socket.socket())
        closed_port.bind(("127.0.0.1", 0))
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(work.with_name("home")),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "PILOTHOUSE_KEEP_AWAKE": "0",
            "PILOTHOUSE_MODEL": "compat/mock",
            "PILOTHOUSE_BASE_URL": f"http://127.0.0.1:{closed_port.getsockname()[1]}/v1",
        }
        home = Home.find(environ)
        write_stored(home, work, args.stored, args.big_mb)
        for number in range(args.live):
            name = f"live-{number}"
            write_session(home.sessions / name / "log.jsonl", work, MESSAGES, GLYPHS[number])
            stack.enter_context(start_engine(Launch(work, environ, resume=name)))

        program = str(Path(sys.executable).with_name("pilothouse"))
        terminal = Terminal([program, "attach", "live-0"], environ, work)
        stack.callback(terminal.process.terminate)
        figures = {"launch_to_prompt_s": wait_for(terminal, "›", terminal.started)}
        figures["launch_to_transcript_s"] = wait_for(terminal, GLYPHS[0], terminal.started)
        figures |= time_switches(terminal, args.live)
        process = psutil.Process(terminal.process.pid)
        time.sleep(1)
        figures["idle_cpu_percent"] = process.cpu_percent(interval=10)
        figures |= time_search(terminal)
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}, indent=1))


if __name__ == "__main__":
    main()
