"""A script that looks after a job once Pilothouse has gone.

    python -I -S keeper_script.py GROUP MARK <CONSOLE >>FILE

It copies the job's output to the file, since a program dies or stalls if nobody reads what it
prints. It ends when the job's process group does. Told to end, it ends the job first.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

CONSOLE = 0
FILE = 1
LARGEST_FILE = 64 << 20
POLL_SECONDS = 0.2
GRACE_SECONDS = 2.0


def copy_output() -> bool:
    """Waits a moment for output, and returns whether there was any."""
    if not select.select([CONSOLE], [], [], POLL_SECONDS)[0]:
        return False
    chunk = b""
    with suppress(OSError):
        chunk = os.read(CONSOLE, 1 << 16)
    if not chunk:
        time.sleep(POLL_SECONDS)  # The job has closed its output, but may go on.
        return False
    with suppress(OSError):  # A full disk must not stall the job.
        if os.fstat(FILE).st_size > LARGEST_FILE:
            os.ftruncate(FILE, 0)
        os.write(FILE, chunk)
    return True


def signal_group(group: int, number: int) -> bool:
    """Returns whether the group exists."""
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def stop_job(group: int, mark: str) -> None:
    foreground = 0
    with suppress(OSError):
        foreground = os.tcgetpgrp(CONSOLE)
    if foreground <= 1:
        foreground = group
    signal_group(foreground, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while signal_group(group, 0) and time.monotonic() < deadline:
        copy_output()
    signal_group(foreground, signal.SIGKILL)
    signal_group(group, signal.SIGKILL)
    kill_marked(mark)


def kill_marked(mark: str) -> None:
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark.encode() in environ.read_bytes():
                os.kill(int(environ.parent.name), signal.SIGKILL)


def main(group: int, mark: str) -> None:
    os.chdir("/")
    requests = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: requests.append(number))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    while not requests and (copy_output() or signal_group(group, 0)):
        pass
    if requests:
        stop_job(group, mark)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
