"""The session's file: JSON Lines, with one entry to a line.

The rules:

- The file is only ever appended to. No entry in it is changed or removed.
- One process writes at a time. `claim` takes a lock on the file, which ends with the process,
  however that ends. Readers need no lock.
- `add` only buffers. `flush` writes, and the first one makes the folder and the file, both private.
  `sync` also asks for the bytes to reach the disk.
- What a failed `flush` could not write stays buffered for the next. Reads include the buffer, so
  they give all that was added, in order, even on a full disk.
- `append_or_raise` is all or nothing: a line that it could not finish is cut off again.
- A crash can leave half a line. The next writer ends that line before it adds its own.
- A damaged line costs only itself. `read` passes over it, and notes its number in `damaged_lines`.
- A log of a newer format is never claimed, so it is left as it is.
"""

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

_CHUNK_BYTES: Final = 1 << 18
_LOCK_ATTEMPTS: Final = 10
_LOCK_RETRY_SECONDS: Final = 0.02
_REWOUND_TYPE: Final = b'"type":"rewound"'
_TYPE_WITHIN_BYTES: Final = 120
"""An entry's type follows its id, its parent and its time, so it is near the start of its line."""


class Log:
    """Reads one log's file and, once it has claimed the file, appends to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged_lines: list[int] = []
        """The numbers of the lines that the last `read` could not use."""
        self._descriptor: int | None = None
        self._unwritten = b""
        self._cut_at: int | None = None
        """Where a refused line begins, until it has been cut off the file."""

    @property
    def on_disk(self) -> bool:
        """Whether the file is claimed and open for writing."""
        return self._descriptor is not None

    def claim(self) -> None:
        """Becomes the one writer. Raises `UserError` if there is another."""
        require_known_format(self.path)
        make_private(self.path.parent)
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        if not _try_lock(descriptor):
            os.close(descriptor)
            raise UserError(
                f"Session {self.path.parent.name} is open in another Pilothouse. "
                "Close it there first, or start a new session."
            )
        if _ends_mid_line(descriptor):
            self._unwritten = b"\n" + self._unwritten
        self._descriptor = descriptor

    def read(self) -> Iterator[LogEntry]:
        """Yields every entry that can be read, even those that a rewind has set aside."""
        self.damaged_lines = []
        for number, line in enumerate(self._lines(), start=1):
            entry = parse_entry(line)
            # NULs are what is left of a lost entry, even if a whole one follows them.
            if line.strip() and (entry is None or b"\0" in line):
                self.damaged_lines.append(number)
            if entry:
                yield entry

    def rewinds(self) -> list[range]:
        """Returns the ids that each rewind set aside, without parsing the other entries."""
        ranges = []
        for line in self._lines():
            if _REWOUND_TYPE not in line[:_TYPE_WITHIN_BYTES]:
                continue
            entry = parse_entry(line)
            if entry and entry.type == "rewound":
                ranges.append(range(entry.to, entry.id))
        return ranges

    def read_chunks(self) -> Iterator[bytes]:
        """Returns all that has been added up to this call, in chunks that are read on demand."""
        size = 0 if self._descriptor is None else os.fstat(self._descriptor).st_size
        return self._chunks(size, self._unwritten)

    def add(self, line: bytes) -> None:
        self._unwritten += line

    def flush(self) -> None:
        """Writes the buffer. Raises `OSError`, and keeps what is unwritten for the next try."""
        if self._descriptor is None:
            self.claim()
        assert self._descriptor is not None
        self._cut_refused_line()
        while self._unwritten:
            bytes_written = os.write(self._descriptor, self._unwritten)
            self._unwritten = self._unwritten[bytes_written:]

    def append_or_raise(self, line: bytes) -> None:
        """Puts the buffer and `line` on the disk. After an `OSError`, `line` is nowhere."""
        self.flush()
        assert self._descriptor is not None
        start = os.fstat(self._descriptor).st_size
        self._unwritten = line
        try:
            self.flush()
            os.fsync(self._descriptor)
        except OSError:
            self._unwritten = b""
            self._cut_at = start
            with suppress(OSError):  # The next flush tries again.
                self._cut_refused_line()
            raise

    def sync(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.fsync(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                self.flush()
            os.close(self._descriptor)
            self._descriptor = None

    def _cut_refused_line(self) -> None:
        if self._descriptor is not None and self._cut_at is not None:
            os.ftruncate(self._descriptor, self._cut_at)
            self._cut_at = None

    def _lines(self) -> Iterator[bytes]:
        partial_line = b""
        with suppress(FileNotFoundError, NotADirectoryError), self.path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n"):
                    yield line
                else:
                    partial_line = line
        # After a short write, the rest of the file's last line is in the buffer.
        yield from (partial_line + self._unwritten).splitlines()

    def _chunks(self, file_size: int, unwritten: bytes) -> Iterator[bytes]:
        for start in range(0, file_size, _CHUNK_BYTES):
            if self._descriptor is not None:  # The log may be closed between two chunks.
                yield os.pread(self._descriptor, min(_CHUNK_BYTES, file_size - start), start)
        yield unwritten


def _try_lock(descriptor: int) -> bool:
    # Listing the sessions holds each lock for an instant, so one failure proves nothing.
    for _ in range(_LOCK_ATTEMPTS):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(_LOCK_RETRY_SECONDS)
    return False


def _ends_mid_line(descriptor: int) -> bool:
    size = os.fstat(descriptor).st_size
    return size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
