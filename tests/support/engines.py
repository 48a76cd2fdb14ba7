"""Finds the processes of a session that the bench has left alone."""

import json
import os
import signal
import subprocess

from pilothouse.core.client import sockets, spawn
from pilothouse.core.settings.home import Home


def engine_pid(bench, session):
    """Returns once the engine has seen that we have left again."""
    with spawn.connect_to_engine(Home.find(bench.environ), session) as connection:
        connection.settimeout(None)
        connection.sendall(sockets.WATCH)
        with connection.makefile() as lines:
            ready = next(event for event in map(json.loads, lines) if event["type"] == "ready")
            connection.shutdown(1)
            lines.read()
        return ready["pid"]


def revivers_of(engine):
    """Returns the pids of the engine's revivers."""
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    rows = (line.split(maxsplit=2) for line in listing.splitlines())
    return [int(row[0]) for row in rows if row[1] == str(engine) and "-reviver" in row[2]]


def kill_as_a_reboot_does(bench, session):
    engine = engine_pid(bench, session)
    for pid in (*revivers_of(engine), engine):
        os.kill(pid, signal.SIGKILL)
