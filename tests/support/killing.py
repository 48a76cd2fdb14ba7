"""Runs a session once for each line of input, in a fork, and kills it at the moment given.

Each line is an order in JSON: `cwd`, `environ`, `options`, and `after`, the seconds until the kill
or null for none. Each is answered with a line that gives the seconds that it took.

A fork saves the second that each run would spend on imports. Only the fork is ever signalled.
"""

import asyncio
import json
import os
import signal
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from pilothouse.core.protocol.commands import Submit
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.headless import run_headless


def run(order):
    launch = Launch(Path(order["cwd"]), order["environ"], order["options"], attended=False)
    asyncio.run(run_headless(launch, Submit(text="go"), as_json=True))


def run_and_kill(order):
    child = os.fork()
    if child == 0:
        try:
            run(order)
        finally:
            os._exit(0)
    time.sleep(order["after"])
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def main():
    answers = sys.stdout
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        for line in sys.stdin:
            order = json.loads(line)
            began = time.monotonic()
            if order["after"] is None:
                run(order)
            else:
                run_and_kill(order)
            print(time.monotonic() - began, file=answers, flush=True)


if __name__ == "__main__":
    main()
