"""`pilothouse stop`."""

import argparse
from collections.abc import Mapping
from contextlib import suppress
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.client import sockets
from pilothouse.core.session.store import named_log
from pilothouse.core.settings.home import Home

PATIENCE: Final = 20.0


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    home = Home.find(environ)
    session = named_log(home.sessions, args.id).parent.name
    if (connection := sockets.connect(home.sockets, session)) is None:
        print(f"Session {session} is not running.")
        return 0
    with connection, suppress(ConnectionError):
        connection.settimeout(PATIENCE)
        connection.sendall(sockets.STOP)
        try:
            connection.recv(1)  # The engine hangs up as the last thing that it does.
        except TimeoutError:
            raise UserError(
                f"Session {session} has not ended in {PATIENCE:g} s. Try again, or end the "
                "process that runs pilothouse.core.host; the session can be resumed."
            ) from None
    print(f"Stopped. To go on with it: pilothouse --resume {session}")
    return 0
