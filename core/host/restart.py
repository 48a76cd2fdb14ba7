"""Starts a dead engine again. A reviver runs this, with the launch on standard input.

It ends as soon as the new engine has a reviver of its own, or has found nothing to do. If no engine
gets that far, it says in the session's log that it gave up, and why.
"""

import sys
import time
from contextlib import suppress
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.spawn import decode_whole_launch, spawn_engine
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

PAUSES: Final = (0.0, 1.0, 4.0)
"""The seconds before each attempt. Whatever killed the engine may need a moment to pass."""


def restart(launch: Launch) -> None:
    assert launch.resume is not None
    log = Home.find(launch.environ).sessions / launch.resume / LOG_NAME
    problem = ""
    for pause in PAUSES:
        time.sleep(pause)
        if not log.exists():
            return
        problem = _start_engine(launch)
        if not problem:
            return
        from pilothouse.core.session.log import has_writer  # Slow to load.

        if has_writer(log):  # Somebody else has opened the session.
            return

    from pilothouse.core.engine.opening import record_failed_restart

    with suppress(UserError):  # Somebody else has opened it just now.
        record_failed_restart(log, launch, problem)


def _start_engine(launch: Launch) -> str:
    """Returns why no engine has taken over, or nothing if one has."""
    try:
        engine = spawn_engine(launch)
    except UserError as error:
        return str(error)
    answer = b""
    with suppress(OSError), engine.socket, engine.socket.makefile("rb") as lines:
        engine.socket.sendall(sockets.GO_ON_ALONE)
        answer = lines.readline()
    if answer == sockets.GO_ON_ALONE:
        return ""
    from pilothouse.core.protocol.codec import parse_event  # Slow to load.

    assert engine.process is not None
    engine.process.wait()
    refusal = parse_event(answer)
    if refusal and refusal.type == "closed" and refusal.problem:
        return refusal.problem
    return f"It ended as it started. To see why, read {Home.find(launch.environ).debug_log}."


if __name__ == "__main__":
    restart(decode_whole_launch(sys.stdin.buffer.readline()))
