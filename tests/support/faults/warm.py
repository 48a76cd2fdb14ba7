"""Starts Pilothouse once for each line of input, in a fork of this process, under `shim.c`.

A line is an `Order` in JSON. It is answered with the exit code, once the fork and all that it
started have ended. The fork's output, the shim's trace and any logged bug go to files in the
order's `results` folder, which no fault reaches.
"""

import asyncio
import ctypes
import faulthandler
import gc
import json
import logging
import os
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.client.sending import send_when_ready
from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.codec import encode, parse_command
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.main import main as run_program

KINDS = ("none", "full", "briefly_full", "io_error", "kill", "kill_midway")
"""In the order of the shim's `enum kind`."""
PR_SET_CHILD_SUBREAPER = 36
STDIN = 0
STDOUT = 1
STDERR = 2

libc = ctypes.CDLL(None)


class Order(NamedTuple):
    """One start of Pilothouse."""

    argv: list
    """The program's arguments, or `send SESSION COMMAND` for what only a client can ask."""
    cwd: str
    environ: dict
    disk: str
    """Faults reach only what is under this folder."""
    results: str
    kind: str
    pattern: str
    nth: int
    patience: int
    warms: bool
    """It runs in this process, so that later forks have whatever it imports and compiles."""


async def send(session, line):
    """Sends one command to a resumed session, and agrees to what it asks, as in the workbench."""
    engine = Engine(Launch(Path.cwd(), dict(os.environ), resume=session))
    try:
        events = engine.events(past=False)
        async for event in send_when_ready(engine.send, events, parse_command(line.encode())):
            sys.stdout.write(encode(event).decode())
            if event.type == "question_asked":
                engine.send(Answer(question=event.id, choice="restore"))
    finally:
        await engine.close()


def start(argv):
    if argv[0] != "send":
        return run_program(argv)
    try:
        asyncio.run(send(*argv[1:]))
    except UserError as error:
        print(error, file=sys.stderr)
        return exit_codes.FAILED
    return exit_codes.DONE


def carry_out(order):
    results = Path(order.results)
    for descriptor, name in ((STDOUT, "out"), (STDERR, "err")):
        with (results / name).open("w") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(order.cwd)
    os.environ.clear()
    os.environ.update(order.environ)
    tempfile.tempdir = None
    texts = map(os.fsencode, (results / "state", results / "trace", order.disk, order.pattern))
    libc.faults_arm(*texts, KINDS.index(order.kind), order.nth)
    try:
        return start(order.argv)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        return exit_codes.FAILED
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def carry_out_in_a_fork(order):
    fork = os.fork()
    if fork == 0:
        faulthandler.dump_traceback_later(order.patience, exit=True)
        os._exit(carry_out(order))
    _, status = os.waitpid(fork, 0)
    # A killed engine leaves its watchdog and its commands to us.
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return os.waitstatus_to_exitcode(status)


def print_logged_tracebacks():
    """The debug log would have them, but it is on the disk that fails."""
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.levelno >= logging.ERROR)
    for name in ("pilothouse", None):
        logging.getLogger(name).addHandler(handler)


def main():
    orders = os.fdopen(os.dup(STDIN))
    answers = os.fdopen(os.dup(STDOUT), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    print_logged_tracebacks()
    for line in orders:
        order = Order(*json.loads(line))
        if order.warms:
            code = carry_out(order)
            gc.collect()
            gc.freeze()  # Or a fork's first collection would copy every page.
        else:
            code = carry_out_in_a_fork(order)
        print(code, file=answers, flush=True)


if __name__ == "__main__":
    main()
