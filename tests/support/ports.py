"""A port for a server that binds it later, or stops and comes back."""

import socket
import sys
from contextlib import contextmanager


@contextmanager
def reserved_port():
    """Gives a port on loopback that refuses connections until a server listens on it.

    One that is merely free could go to another worker's server meanwhile.
    """
    with socket.socket() as holder:
        # Linux lets a server that sets either option share the port with one that does not listen.
        for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
            holder.setsockopt(socket.SOL_SOCKET, option, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port
