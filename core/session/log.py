"""The session's file: JSON Lines, only ever appended to, by one process at a time."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.session.store import require_known_format

_CHUNK: Final = 1 << 18


def _lock(fd: int) -> bool:
    # Listing the sessions holds each lock for an instant, so one failure proves nothing.
    for _ in range(10):
        with suppress(BlockingIOError):
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.02)
    return False


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged: list[int] = []
        """The numbers of the lines that the last `read` could not use."""
        self._fd: int | None = None
        self._unwritten = b""

    @property
    def on_disk(self) -> bool:
        return self._fd is not None

    def claim(self) -> None:
        """Becomes the one writer. The lock goes with the process, however that ends."""
        require_known_format(self.path)
        make_private(self.path.parent)
        fd = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        if not _lock(fd):
            os.close(fd)
            raise UserError(
                f"Session {self.path.parent.name} is open in another Pilothouse. "
                "Close it there first, or start a new session."
            )
        size = os.fstat(fd).st_size
        if size and os.pread(fd, 1, size - 1) != b"\n":
            self._unwritten = b"\n" + self._unwritten
        self._fd = fd

    def read(self) -> Iterator[LogEntry]:
        self.damaged = []
        for number, line in enumerate(self._lines(), 1):
            entry = parse_entry(line)
            if line.strip() and (entry is None or b"\0" in line):
                self.damaged.append(number)
            if entry:
                yield entry

    def _lines(self) -> Iterator[bytes]:
        rest = b""
        with suppress(FileNotFoundError, NotADirectoryError), self.path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n"):
                    yield line
                else:
                    rest = line
        yield from (rest + self._unwritten).splitlines()

    def rewinds(self) -> list[range]:
        """The ids that each rewind set aside."""
        found = (parse_entry(line) for line in self._lines() if b'"type":"rewound"' in line[:120])
        return [range(entry.to, entry.id) for entry in found if entry and entry.type == "rewound"]

    def so_far(self) -> Iterator[bytes]:
        """All that has been added up to this call, in chunks that are read on demand."""
        size, unwritten = os.fstat(self._fd).st_size if self._fd is not None else 0, self._unwritten

        def chunks() -> Iterator[bytes]:
            for start in range(0, size, _CHUNK):
                if self._fd is not None:
                    yield os.pread(self._fd, min(_CHUNK, size - start), start)
            yield unwritten

        return chunks()

    def add(self, line: bytes) -> None:
        self._unwritten += line

    def flush(self) -> None:
        """Raises `OSError`, and keeps what it could not write for the next try."""
        if self._fd is None:
            self.claim()
        assert self._fd is not None
        while self._unwritten:
            self._unwritten = self._unwritten[os.write(self._fd, self._unwritten) :]

    def sync(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.fsync(self._fd)

    def close(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                self.flush()
            os.close(self._fd)
            self._fd = None
