"""`pilothouse stop`: ends a running session, which can then be resumed."""

import argparse
from collections.abc import Mapping
from contextlib import suppress
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.client.spawn import connect_to_engine
from pilothouse.core.session.store import find_log
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes

_STOP_TIMEOUT: Final = 20.0


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    home = Home.find(environ)
    stop_session(home, find_log(home.sessions, args.id).parent.name)
    return exit_codes.DONE


def stop_session(home: Home, session: str) -> None:
    """Tells the session's engine to end, waits until it has, and prints the outcome."""
    connection = connect_to_engine(home, session)
    if connection is None:
        print(f"Session {session} is not running.")
        return
    with connection, suppress(ConnectionError):
        connection.settimeout(_STOP_TIMEOUT)
        connection.sendall(sockets.STOP)
        try:
            connection.recv(1)  # The engine hangs up as the last thing that it does.
        except TimeoutError:
            raise UserError(
                f"Session {session} has not ended in {_STOP_TIMEOUT:g} s. Try again, or end the "
                "process that runs pilothouse.core.host; the session can be resumed."
            ) from None
    print(f"Stopped. To go on with it: pilothouse --resume {session}")
