"""Runs a session once for each line of input, in a fork, and kills it at the moment given.

A fork saves the second that each run would spend on imports. Only the fork is ever signalled.
"""

import asyncio
import json
import os
import signal
import sys
import time
from pathlib import Path

from pilothouse.core.protocol.commands import Submit
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.run import run_headless


def run(order):
    launch = Launch(Path(order["cwd"]), order["environ"], order["options"], attended=False)
    asyncio.run(run_headless(launch, Submit(text="go"), as_json=True))


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, Path(os.devnull).open("w")  # noqa: SIM115
    for line in sys.stdin:
        order, began = json.loads(line), time.monotonic()
        if order["after"] is None:
            run(order)
        elif child := os.fork():
            time.sleep(order["after"])
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        else:
            try:
                run(order)
            finally:
                os._exit(0)
        print(time.monotonic() - began, file=answers, flush=True)
