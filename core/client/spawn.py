"""Finds a session's engine or starts one.

This module loads quickly, so that the engine can start while the client imports the rest. Keep
heavy imports out of it: even `logging` would delay every launch.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.session.store import choose_log
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

_PATH_FIELDS: Final = ("cwd", "plan")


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
        if connection := sockets.connect(home.sockets, session):
            return EngineSocket(connection, None)
    return spawn_engine(launch)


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
