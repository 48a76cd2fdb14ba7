"""Finds a session's engine or starts one.

This module loads quickly, so that the engine can start while the client imports the rest. Keep
heavy imports out of it: even `logging` would delay every launch.
"""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.session.reviver_lock import has_reviver
from pilothouse.core.session.store import choose_log
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

_PATH_FIELDS: Final = ("cwd", "plan")
_LONGEST_REVIVAL: Final = 60.0
_POLL_SECONDS: Final = 0.05


class EngineSocket(NamedTuple):
    """A socket to an engine, on which nothing has been asked yet."""

    socket: socket.socket
    process: subprocess.Popen[bytes] | None
    """None if the engine was running already."""


def connect_or_spawn(launch: Launch) -> EngineSocket:
    """Joins the engine of the session that `launch` resumes, or else starts one."""
    if launch.resumes:
        home = Home.find(launch.environ)
        session = choose_log(home.sessions, launch.resume, launch.cwd).parent.name
        if connection := connect_to_engine(home, session):
            return EngineSocket(connection, None)
    return spawn_engine(launch)


def connect_to_engine(home: Home, session: str) -> socket.socket | None:
    """Returns None if the session is not running. It waits for an engine that is being revived."""
    deadline = time.monotonic() + _LONGEST_REVIVAL
    while True:
        # In this order, because a reviver ends only once its engine listens.
        is_coming = has_reviver(home.sessions / session) and time.monotonic() < deadline
        connection = sockets.connect(home.sockets, session)
        if connection or not is_coming:
            return connection
        time.sleep(_POLL_SECONDS)


def spawn_engine(launch: Launch) -> EngineSocket:
    """Starts an engine's process. It does not wait for the session to open."""
    client_end, engine_end = socket.socketpair()
    try:
        with engine_end, _engine_stderr(Home.find(launch.environ).debug_log) as stderr:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pilothouse.core.host"],
                stdin=engine_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                cwd=launch.cwd,
                env=launch.environ,
                start_new_session=True,  # So that the terminal's hang-up does not reach it.
            )
        with suppress(ConnectionError):  # If it has ended already, the first read will tell.
            # Not as arguments, which any user of the machine can read.
            client_end.sendall(_encode_launch(launch))
    except OSError as error:
        client_end.close()
        raise UserError(
            f"Cannot start the engine in {launch.cwd}: {error.strerror}. Try again."
        ) from None
    return EngineSocket(client_end, process)


def decode_launch(line: bytes, environ: dict[str, str]) -> Launch:
    """Reads the first line that an engine's process gets. `environ` is that process's own."""
    fields = json.loads(line)
    paths = {name: Path(fields[name]) for name in _PATH_FIELDS if fields[name]}
    return Launch(**fields | paths, environ=environ)


def encode_whole_launch(launch: Launch) -> bytes:
    """Returns the launch with its variables, as one line. It may hold keys."""
    return json.dumps([dict(launch.environ), _encode_launch(launch).decode()]).encode() + b"\n"


def decode_whole_launch(line: bytes) -> Launch:
    environ, fields = json.loads(line)
    return decode_launch(fields.encode(), environ)


def _encode_launch(launch: Launch) -> bytes:
    fields = {name: value for name, value in vars(launch).items() if name != "environ"}
    return json.dumps(fields, default=str).encode() + b"\n"


@contextmanager
def _engine_stderr(debug_log: Path) -> Iterator[int]:
    """Gives the debug log, for what the engine cannot log itself: a failed import, or a crash."""
    descriptor = _open_debug_log(debug_log)
    if descriptor is None:
        yield subprocess.DEVNULL
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _open_debug_log(path: Path) -> int | None:
    """Returns None if it cannot be opened. The like in `base/debug_log.py` needs `logging`."""
    try:
        if not path.parent.exists():
            from pilothouse.core.base.atomic import make_private

            make_private(path.parent)
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:
        return None
