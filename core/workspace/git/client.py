"""A script that asks the engine, from inside the sandbox, to run a program in its place.

    python -I -S client.py NAME [ARGUMENT...]

`channel.py` has the other end. This runs before each git command, so it imports little.
"""

import os
import socket
import sys

VARIABLE = "PILOTHOUSE_GIT_CHANNEL"
DECLINED = 250
"""The exit code that tells the calling script to run the program itself."""


def inherited_channel() -> socket.socket | None:
    """A program in between may have closed it, and opened something else under its number."""
    try:
        descriptor, inode = map(int, os.environ[VARIABLE].split(":"))
        return socket.socket(fileno=descriptor) if os.fstat(descriptor).st_ino == inode else None
    except (KeyError, ValueError, OSError):
        return None


def streams_for(words: list[str]) -> list[int]:
    if words[:3] != ["ssh-keygen", "-Y", "sign"]:
        return [0, 1, 2]
    # It signs a file. The engine opens no path that comes from the sandbox.
    signature = os.open(f"{words[-1]}.sig", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    return [os.open(words[-1], os.O_RDONLY), signature, 2]


def main(words: list[str]) -> int:
    channel = inherited_channel()
    if channel is None:
        return DECLINED
    ours, theirs = socket.socketpair()
    try:
        folder = os.getcwd()  # noqa: PTH109
        socket.send_fds(channel, [b"."], [theirs.fileno(), *streams_for(words)])
    except OSError:
        return DECLINED
    theirs.close()
    variables = [f"{name}={value}" for name, value in os.environ.items()]
    request = os.fsencode("\0".join([folder, str(len(words)), *words, *variables]))
    ours.sendall(len(request).to_bytes(4) + request)
    answer = ours.recv(1)
    return answer[0] if answer else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
