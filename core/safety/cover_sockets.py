"""A script that makes some Unix sockets unreachable, and then becomes another program.

    python -I -S cover_sockets.py SOCKET... -- PROGRAM [ARGUMENT...]

It mounts /dev/null over each socket, in namespaces of its own, so the host sees no change.
bubblewrap can make the same mounts, but it gives up if one socket has closed, leaves an empty
file in that socket's place, and takes time that grows with the square of their number.

It runs in front of a command, so it imports as little as it can: not even `pathlib` or `signal`.
"""

import ctypes
import errno
import os
import sys

CLONE_NEWNS = 0x0002_0000
CLONE_NEWUSER = 0x1000_0000
MS_REMOUNT = 0x20
MS_BIND = 0x1000
MS_LOCKED_DOWN = 0xF  # Read-only, and with no setuid, devices or programs.
SIGPIPE = 13
SIGXFSZ = 25
SIG_DFL = None

# What this script cannot reach, the command cannot reach either: it has fewer rights.
OUT_OF_REACH = (errno.ENOENT, errno.ENOTDIR, errno.EACCES)

libc = ctypes.CDLL(None, use_errno=True)


def enter_own_namespaces() -> None:
    """Gains the right to mount, while staying the same user."""
    user = os.geteuid()
    group = os.getegid()
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0:
        raise last_error("unshare")
    write_file("/proc/self/setgroups", "deny")
    write_file("/proc/self/uid_map", f"{user} {user} 1")
    write_file("/proc/self/gid_map", f"{group} {group} 1")


def cover_socket(socket: str) -> None:
    path = os.fsencode(socket)
    if libc.mount(b"/dev/null", path, None, ctypes.c_ulong(MS_BIND), None) != 0:
        error = last_error(socket)
        if error.errno not in OUT_OF_REACH:
            raise error
        return
    # Otherwise bubblewrap would set these flags itself, and fail if the socket closed meanwhile.
    libc.mount(None, path, None, ctypes.c_ulong(MS_REMOUNT | MS_BIND | MS_LOCKED_DOWN), None)


def exec_program(argv: list[str]) -> None:
    """Replaces this process, without the changes that Python made to it as it started."""
    libc.signal(SIGPIPE, SIG_DFL)
    libc.signal(SIGXFSZ, SIG_DFL)
    with open("/proc/self/environ", "rb") as file:  # noqa: PTH123
        entries = file.read().split(b"\0")
    original_environ = {}
    for entry in entries:
        name, _, value = entry.partition(b"=")
        if name:
            original_environ[name] = value
    os.execve(argv[0], argv, original_environ)


def write_file(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:  # noqa: PTH123
        file.write(text.encode())


def last_error(subject: str) -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number), subject)


def main(arguments: list[str]) -> None:
    divider = arguments.index("--")
    try:
        enter_own_namespaces()
        for socket in arguments[:divider]:
            cover_socket(socket)
        exec_program(arguments[divider + 1 :])
    except OSError as error:
        sys.exit(f"Cannot hide the host's sockets: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
