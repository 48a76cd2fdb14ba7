"""Where a running session listens. The folder lets nobody in but the user.

A client's first line says what it wants:

- `WATCH`: commands go in and events come out, as JSON Lines.
- `PEEK`: the engine sends one `Peek`, and hangs up.
- `TELL`: the engine sends that line back. It then takes one command with a ticket, and sends only
  its `CommandHandled`, or `Closed` if it is ending and has not taken it.
- `STOP`: the engine ends.
- `HOLD`: the engine sends that line back. While the client stays, it stays too, if it has jobs.
- `GO_ON_ALONE`: for an engine that replaces a dead one. It sends that line back once it needs no
  more help.

This module is loaded before the engine is spawned, so it imports little.
"""

import os
import socket
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import Final

WATCH: Final = b"watch\n"
PEEK: Final = b"peek\n"
TELL: Final = b"tell\n"
STOP: Final = b"stop\n"
GO_ON_ALONE: Final = b"alone\n"
HOLD: Final = b"hold\n"
AWAY: Final = b"away\n"
BACK: Final = b"back\n"
"""A watcher sends these two among its commands, as its person turns away and comes back."""
EXPECT_MESSAGE: Final = b"expect\n"
"""A watcher has a message that it will send as soon as it has read the past."""
LONGEST_LINE: Final = 256 << 20
_LONGEST_ADDRESS: Final = 100
"""In bytes. A socket's address has room for about 104 on macOS, and 108 on Linux."""
_TIMEOUT: Final = 2.0
_STALE_AFTER: Final = 24 * 60 * 60


def listen(folder: Path, session: str) -> socket.socket:
    """Opens a session's socket. A session has one engine, so any that is there is a dead one's."""
    from pilothouse.core.base.atomic import make_private

    make_private(folder)
    folder.chmod(0o700)
    _remove_stale_sockets(folder)
    path = folder / session
    path.unlink(missing_ok=True)
    listener = _open_socket(path, socket.socket.bind)
    path.chmod(0o600)
    listener.listen()
    return listener


def connect(folder: Path, session: str) -> socket.socket | None:
    """Returns a socket to the session's engine, or None if the session is not running."""
    try:
        return _open_socket(folder / session, socket.socket.connect)
    except OSError:
        return None


def _open_socket(
    path: Path, bind_or_connect: Callable[[socket.socket, str], None]
) -> socket.socket:
    """Reaches a path of any length: one that is too long for an address, from its own folder."""
    new_socket = socket.socket(socket.AF_UNIX)
    new_socket.settimeout(_TIMEOUT)
    try:
        if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
            bind_or_connect(new_socket, str(path))
        else:
            with chdir(path.parent):
                bind_or_connect(new_socket, path.name)
    except OSError:
        new_socket.close()
        raise
    return new_socket


def _remove_stale_sockets(folder: Path) -> None:
    """Removes what engines that died have left behind."""
    for path in folder.iterdir():
        with suppress(OSError):
            is_old = time.time() - path.stat().st_mtime > _STALE_AFTER
            if is_old and _refuses_connections(path):
                path.unlink()


def _refuses_connections(path: Path) -> bool:
    try:
        _open_socket(path, socket.socket.connect).close()
    except ConnectionRefusedError:
        return True
    return False
