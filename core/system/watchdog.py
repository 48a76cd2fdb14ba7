"""Ends what a command leaves behind, even if it left the process group or Pilothouse is killed."""

import os
import secrets
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

MARK: Final = "PILOTHOUSE_COMMAND"
"""A variable that each process of a command inherits."""
# Each line lists the groups that are running. The pipe closes however Pilothouse ends.
_WATCH: Final = rf"""
while read -r line; do groups=$line; done
[ "$groups" != closed ] || exit 0
for group in $groups; do kill -s KILL -- "-$group"; done
for file in $(grep -las "{MARK}=$1" /proc/[0-9]*/environ); do
    file=${{file#/proc/}}
    kill -s KILL "${{file%/*}}"
done
"""
_FEW: Final = 500


class Watchdog:
    def __init__(self) -> None:
        self._name, self._count = secrets.token_hex(6), 0
        self._groups: set[int] = set()
        self._process: subprocess.Popen[bytes] | None = None

    def new_mark(self) -> str:
        """Also starts the watch, so that it is there before the command is."""
        if self._process is None:
            with suppress(OSError):
                self._process = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCH, "pilothouse-watchdog", self._name],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={"PATH": os.defpath},
                    cwd="/",
                    bufsize=0,
                    start_new_session=True,
                )
        self._count += 1
        return f"{self._name}-{self._count}."

    @contextmanager
    def watching(self, group: int, mark: str) -> Iterator[None]:
        self._tell(self._groups | {group})
        try:
            yield
        finally:
            _end_marked(group, mark)
            self._tell(self._groups - {group})

    def close(self) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(b"" if self._groups else b"closed\n")
            self._process.stdin.close()
            self._process.wait()
        self._process = None

    def _tell(self, groups: set[int]) -> None:
        self._groups = groups
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(f"{' '.join(map(str, groups))}\n".encode())


def _end_marked(first: int, mark: str) -> None:
    """Linux only. It looks at the processes that were started since `first`."""
    with suppress(OSError):
        last = int(Path("/proc/loadavg").read_text().split()[-1])
        listed = (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())
        for pid in range(first + 1, last + 1) if 0 <= last - first < _FEW else listed:
            with suppress(OSError):
                if f"{MARK}={mark}".encode() in Path(f"/proc/{pid}/environ").read_bytes():
                    os.kill(pid, signal.SIGKILL)
