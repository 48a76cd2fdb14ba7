"""Ends what a command leaves behind, even if it left the process group or Pilothouse is killed.

Each command gets a mark of its own, in the environment variable `MARK`. Its descendants inherit
the mark, so they can be found in `/proc` even after they have left the group. That works on Linux
only; elsewhere just the group is killed.

There are two lines of defence:
- When a command ends, `kill_marked` kills every process that carries its mark.
- If Pilothouse dies first, a helper process does the killing. It is a small shell script in a
  session of its own, so a signal to Pilothouse's group does not reach it.

The helper reads a pipe from Pilothouse, in this order:
1. It is started with the first mark, before the first command.
2. Whenever a command starts or ends, it gets a line that lists all the groups now running.
3. The pipe closes, however Pilothouse ends. If the last line was `closed`, the helper just exits.
   Otherwise it kills the groups in that line, and each process with any of this watchdog's marks.

A command that is left to a keeper (`keeper.py`) is forgotten, and not killed.

A helper that cannot be started or written to never fails a command.
"""

import os
import secrets
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

MARK: Final = "PILOTHOUSE_COMMAND"
"""The name of the variable that each process of a command inherits."""
# Its argument is what all of one watchdog's marks start with.
_HELPER_SCRIPT: Final = rf"""
while read -r line; do groups=$line; done
[ "$groups" != closed ] || exit 0
for group in $groups; do kill -s KILL -- "-$group"; done
for file in $(grep -las "{MARK}=$1" /proc/[0-9]*/environ); do
    file=${{file#/proc/}}
    kill -s KILL "${{file%/*}}"
done
"""
_MAX_PID_RANGE: Final = 500
"""Fewer new pids than this are tried one by one, which is quicker than listing `/proc`."""


class Watchdog:
    """Marks the commands of one shell, and sees to it that none outlives Pilothouse."""

    def __init__(self) -> None:
        self._mark_prefix = secrets.token_hex(6)
        self._mark_count = 0
        self._running_groups: set[int] = set()
        self._helper: subprocess.Popen[bytes] | None = None

    def new_mark(self) -> str:
        """Returns the mark for a command. Also starts the helper, so that it is there first."""
        if self._helper is None:
            self._start_helper()
        self._mark_count += 1
        # Without the dot, a search for mark 1 would also find mark 10.
        return f"{self._mark_prefix}-{self._mark_count}."

    def watch(self, group: int) -> None:
        self._running_groups.add(group)
        self._send_running_groups()

    def forget(self, group: int) -> None:
        self._running_groups.discard(group)
        self._send_running_groups()

    def close(self) -> None:
        """Ends the helper, which first kills any command that is still running."""
        if self._helper and self._helper.stdin:
            if not self._running_groups:
                self._send_line("closed")
            self._helper.stdin.close()
            self._helper.wait()
        self._helper = None

    def _start_helper(self) -> None:
        with suppress(OSError):
            self._helper = subprocess.Popen(
                ["/bin/sh", "-c", _HELPER_SCRIPT, "pilothouse-watchdog", self._mark_prefix],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                cwd="/",
                bufsize=0,
                start_new_session=True,
            )

    def _send_running_groups(self) -> None:
        self._send_line(" ".join(map(str, self._running_groups)))

    def _send_line(self, line: str) -> None:
        if self._helper and self._helper.stdin:
            with suppress(OSError):
                self._helper.stdin.write(f"{line}\n".encode())


def kill_marked(mark: str, *, leader: int) -> bool:
    """Kills the processes that carry a mark. Without `/proc` it does nothing.

    Returns whether any of them had left the leader's group, as a daemon does.
    """
    variable = f"{MARK}={mark}".encode()
    any_had_left = False
    with suppress(OSError):
        for pid in _pids_that_may_follow(leader):
            with suppress(OSError):
                if variable in Path(f"/proc/{pid}/environ").read_bytes():
                    any_had_left = any_had_left or os.getpgid(pid) != leader
                    os.kill(pid, signal.SIGKILL)
    return any_had_left


def _pids_that_may_follow(leader: int) -> Iterable[int]:
    """Returns the pids given out since `leader`. If they are many, or wrapped round, all pids."""
    newest = int(Path("/proc/loadavg").read_text().split()[-1])
    if 0 <= newest - leader < _MAX_PID_RANGE:
        return range(leader + 1, newest + 1)
    return (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())
