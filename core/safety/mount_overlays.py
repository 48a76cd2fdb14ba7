"""A script that mounts overlays in a mount namespace of its own, and then waits.

    python -I -S mount_overlays.py USER_NAMESPACE_FD [LOWER UPPER WORK MERGED]...

It prints a line once they are mounted, and ends when its input does. Meanwhile its parent opens
the namespace, which keeps the mounts. bubblewrap would mount an overlay anew for each command, and
the kernel does not support two mounts with one upper folder at a time.
"""

import ctypes
import os
import sys

CLONE_NEWNS = 0x0002_0000
CLONE_NEWUSER = 0x1000_0000
MS_NOSUID_NODEV = 0x6

libc = ctypes.CDLL(None, use_errno=True)


def require_success(result: int) -> None:
    if result != 0:
        sys.exit(os.strerror(ctypes.get_errno()))


def mount_overlay(lower: str, upper: str, work: str, merged: str) -> None:
    # By descriptor, because a comma or a colon in a path would split the options.
    paths = [f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in (lower, upper, work)]
    options = "lowerdir={},upperdir={},workdir={},userxattr".format(*paths).encode()
    flags = ctypes.c_ulong(MS_NOSUID_NODEV)
    require_success(libc.mount(b"overlay", os.fsencode(merged), b"overlay", flags, options))


def main(user_namespace: str, *folders: str) -> None:
    require_success(libc.setns(int(user_namespace), CLONE_NEWUSER))
    require_success(libc.unshare(CLONE_NEWNS))
    for start in range(0, len(folders), 4):
        mount_overlay(*folders[start : start + 4])
    os.write(1, b"mounted\n")
    os.read(0, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
