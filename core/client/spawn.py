"""Finds a session's engine or starts one. It loads quickly, so both halves start at once."""

import json
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.session.store import chosen_log
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch


class EngineSocket(NamedTuple):
    socket: socket.socket
    process: subprocess.Popen[bytes] | None
    """None if the engine was running already."""


def connect_or_spawn(launch: Launch) -> EngineSocket:
    if launch.resumes:
        home = Home.find(launch.environ)
        session = chosen_log(home.sessions, launch.resume, launch.cwd).parent.name
        if running := sockets.connect(home.sockets, session):
            return EngineSocket(running, None)
    return spawn_engine(launch)


def spawn_engine(launch: Launch) -> EngineSocket:
    ours, theirs = socket.socketpair()
    try:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pilothouse.core.host"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=launch.cwd,
                env=launch.environ,
                start_new_session=True,  # So that the terminal's hang-up does not reach it.
            )
        # Not as arguments, which any user of the machine can read.
        fields = {name: value for name, value in vars(launch).items() if name != "environ"}
        ours.sendall(json.dumps(fields, default=str).encode() + b"\n")
    except OSError as error:
        ours.close()
        raise UserError(
            f"Cannot start the engine in {launch.cwd}: {error.strerror}. Try again."
        ) from None
    return EngineSocket(ours, process)


def launch_in(line: bytes, environ: dict[str, str]) -> Launch:
    fields = json.loads(line)
    paths = {name: Path(fields[name]) for name in ("cwd", "plan") if fields[name]}
    return Launch(**fields | paths, environ=environ)
