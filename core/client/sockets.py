"""Where a running session listens. The folder lets nobody in but the user."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import Final

WATCH: Final = b"watch\n"
STOP: Final = b"stop\n"
"""A client's first line is one of these. After `WATCH`, commands go in and events come out."""
LONGEST_LINE: Final = 256 << 20
_LONGEST_PATH: Final = 100
_DAY: Final = 86_400


def listen(folder: Path, session: str) -> socket.socket:
    """For the session's one engine, so a socket that is there already is a dead one's."""
    from pilothouse.core.base.atomic import make_private

    make_private(folder)
    folder.chmod(0o700)
    _sweep(folder)
    (path := folder / session).unlink(missing_ok=True)
    listener = _socket(lambda sock, address: sock.bind(address), path)
    path.chmod(0o600)
    listener.listen()
    return listener


def connect(folder: Path, session: str) -> socket.socket | None:
    """None if the session is not running."""
    try:
        return _socket(lambda sock, address: sock.connect(address), folder / session)
    except OSError:
        return None


def _socket(use: Callable[[socket.socket, str], None], path: Path) -> socket.socket:
    sock = socket.socket(socket.AF_UNIX)
    sock.settimeout(2)
    try:
        if len(os.fsencode(path)) <= _LONGEST_PATH:
            use(sock, str(path))
        else:
            with chdir(path.parent):
                use(sock, path.name)
    except OSError:
        sock.close()
        raise
    return sock


def _sweep(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _DAY:
                try:
                    _socket(lambda sock, address: sock.connect(address), path).close()
                except ConnectionRefusedError:
                    path.unlink()
