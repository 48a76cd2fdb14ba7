"""The session's file: JSON Lines, with one entry to a line.

The rules:

- The file is only ever appended to. No entry in it is changed or removed.
- One process writes at a time. `claim` takes a lock on the file, which ends with the process,
  however that ends. Readers need no lock.
- `add` only buffers. `flush` writes, and the first one makes the folder and the file, both private.
- What a failed `flush` could not write stays buffered for the next. Reads include the buffer, so
  they give all that was added, in order, even on a full disk.
- `append_or_raise` is all or nothing: a line that it could not finish is cut off again. With
  `sync`, the line must also reach the disk.
- A crash can leave half a line. The next writer ends that line before it adds its own.
- If the file is deleted or replaced, the writer still has it open, and the next `flush` copies it
  back to its path. The same follows a failed `fsync`, after which the kernel may have dropped what
  it could not write, and would let a second `fsync` pass.
- A damaged line costs only itself. `read` passes over it, and notes its number in `damaged_lines`.
- A log of a newer format is never claimed, so it is left as it is.
"""

import errno
import fcntl
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.locks import try_lock
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.session.reviver_lock import has_reviver
from pilothouse.core.session.store import require_known_format

_CHUNK_BYTES: Final = 1 << 18
_LOCK_ATTEMPTS: Final = 10
_LOCK_RETRY_SECONDS: Final = 0.02
_REWOUND_TYPE: Final = b'"type":"rewound"'
_TYPE_WITHIN_BYTES: Final = 120
"""An entry's type follows its id, its parent and its time, so it is near the start of its line."""
_SYNC_IS_UNSUPPORTED: Final = (errno.EINVAL, errno.ENOTSUP)


class LogTakenError(OSError):
    """Another program has done something to the file that its writer cannot put right."""


class Log:
    """Reads one log's file and, once it has claimed the file, appends to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged_lines: list[int] = []
        """The numbers of the lines that the last `read` could not use."""
        self.repairs: list[str] = []
        """What was done about a deleted or replaced file. The writer takes these, to report."""
        self._descriptor: int | None = None
        self._size = 0
        self._unwritten = b""
        self._ends_in_refused_line = False
        self._sync_has_failed = False

    @property
    def on_disk(self) -> bool:
        """Whether the file is claimed and open for writing."""
        return self._descriptor is not None

    @property
    def size(self) -> int:
        """How many bytes of the claimed file are the log."""
        return self._size

    @property
    def is_all_on_disk(self) -> bool:
        """Whether the claimed file holds all that was added, and nothing after it."""
        if self._descriptor is None or self._unwritten:
            return False
        try:
            return os.fstat(self._descriptor).st_size == self._size
        except OSError:
            return False

    def checksum(self, size: int) -> int:
        """Returns the checksum of the claimed file's first `size` bytes."""
        checksum = 0
        for chunk in self._chunks(size, b""):
            checksum = zlib.crc32(chunk, checksum)
        return checksum

    def claim(self) -> None:
        """Becomes the one writer. Raises `UserError` if there is another."""
        require_known_format(self.path)
        make_private(self.path.parent)
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        if not try_lock(descriptor, _LOCK_ATTEMPTS, _LOCK_RETRY_SECONDS):
            os.close(descriptor)
            raise UserError(
                f"Session {self.path.parent.name} is open in another Pilothouse. "
                "Close it there first, or start a new session."
            )
        if _ends_mid_line(descriptor):
            self._unwritten = b"\n" + self._unwritten
        self._descriptor = descriptor
        self._size = os.fstat(descriptor).st_size

    def read(self, offset: int = 0) -> Iterator[LogEntry]:
        """Yields every entry from byte `offset` on, even those that a rewind has set aside."""
        self.damaged_lines = []
        for number, line in enumerate(self._lines(offset), start=1):
            entry = parse_entry(line)
            # NULs are what is left of a lost entry, even if a whole one follows them.
            if line.strip() and (entry is None or b"\0" in line):
                self.damaged_lines.append(number)
            if entry:
                yield entry

    def rewinds(self, offset: int = 0) -> list[range]:
        """Returns the ids that each rewind set aside, without parsing the other entries."""
        ranges = []
        for line in self._lines(offset):
            if _REWOUND_TYPE not in line[:_TYPE_WITHIN_BYTES]:
                continue
            entry = parse_entry(line)
            if entry and entry.type == "rewound":
                ranges.append(range(entry.to, entry.id))
        return ranges

    def read_chunks(self) -> Iterator[bytes]:
        """Returns all that has been added up to this call, in chunks that are read on demand."""
        return self._chunks(self._size, self._unwritten)

    def add(self, line: bytes) -> None:
        self._unwritten += line

    def flush(self) -> None:
        """Writes the buffer. Raises `OSError`, and keeps what is unwritten for the next try."""
        descriptor = self._ready_descriptor()
        while self._unwritten:
            bytes_written = os.write(descriptor, self._unwritten)
            self._unwritten = self._unwritten[bytes_written:]
            self._size += bytes_written

    def append_or_raise(self, line: bytes, *, sync: bool) -> None:
        """Writes the buffer and then `line`. After an `OSError`, `line` is nowhere."""
        self.flush()
        assert self._descriptor is not None
        try:
            _write_all(self._descriptor, line)
            if sync:
                self._sync(self._descriptor)
        except OSError:
            self._ends_in_refused_line = True
            with suppress(OSError):  # The next flush tries again.
                self._cut_refused_line(self._descriptor)
            raise
        self._size += len(line)

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                self.flush()
            with suppress(OSError):  # A network disk may report an old failure once more.
                os.close(self._descriptor)
            self._descriptor = None

    def _ready_descriptor(self) -> int:
        """Returns a descriptor of the file at `path`, which holds all that was written so far."""
        if self._descriptor is None:
            self.claim()
        assert self._descriptor is not None
        status = os.fstat(self._descriptor)
        if status.st_size < self._size:
            raise LogTakenError(errno.ESTALE, "Another program has cut it short")
        self._cut_refused_line(self._descriptor)
        if self._sync_has_failed or not _is_at(self.path, status):
            self._write_anew(status)
        return self._descriptor

    def _sync(self, descriptor: int) -> None:
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in _SYNC_IS_UNSUPPORTED:
                self._sync_has_failed = True
                raise

    def _cut_refused_line(self, descriptor: int) -> None:
        if self._ends_in_refused_line:
            os.ftruncate(descriptor, self._size)
            self._ends_in_refused_line = False

    def _write_anew(self, status: os.stat_result) -> None:
        """Copies the open file, whose status this is, to a new one at `path`."""
        is_displaced = not _is_at(self.path, status)
        if is_displaced and has_writer(self.path):
            raise LogTakenError(errno.EBUSY, "It was replaced, and another Pilothouse has it open")
        make_private(self.path.parent)
        copy = self.path.with_suffix(".new")
        descriptor = os.open(copy, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for chunk in self._chunks(self._size, b""):
                _write_all(descriptor, chunk)
            self._sync(descriptor)
            repair = self._clear_the_path() if is_displaced else None
            copy.replace(self.path)
        except OSError:
            os.close(descriptor)
            copy.unlink(missing_ok=True)
            raise
        assert self._descriptor is not None
        with suppress(OSError):
            os.close(self._descriptor)
        self._descriptor = descriptor
        self._sync_has_failed = False
        if repair:
            self.repairs.append(repair)

    def _clear_the_path(self) -> str:
        """Moves aside whatever has taken the file's place. Returns what the person should know."""
        if not self.path.exists():
            return f"{self.path} was deleted or moved while in use, so it is written again in full."
        aside = self.path.rename(self.path.with_suffix(f".replaced-{time.time_ns()}"))
        return (
            f"{self.path} was replaced while in use, so it is written again in full. "
            f"The other file is now {aside.name}."
        )

    def _lines(self, offset: int) -> Iterator[bytes]:
        if self._descriptor is None:
            with suppress(FileNotFoundError, NotADirectoryError), self.path.open("rb") as file:
                file.seek(offset)
                yield from file
            yield from self._unwritten.splitlines()
            return
        partial_line = b""
        for chunk in self._chunks(self._size, self._unwritten, offset):
            *lines, partial_line = (partial_line + chunk).split(b"\n")
            yield from lines
        if partial_line:
            yield partial_line

    def _chunks(self, file_size: int, unwritten: bytes, offset: int = 0) -> Iterator[bytes]:
        for start in range(offset, file_size, _CHUNK_BYTES):
            if self._descriptor is not None:  # The log may be closed between two chunks.
                yield os.pread(self._descriptor, min(_CHUNK_BYTES, file_size - start), start)
        yield unwritten


def has_writer(path: Path) -> bool:
    """Whether an engine has the log at `path` open for writing."""
    with suppress(OSError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_live(path: Path) -> bool:
    """Whether the session with this log has an engine, or is getting one for one that died."""
    return has_writer(path) or has_reviver(path.parent)


def _is_at(path: Path, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), status)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _ends_mid_line(descriptor: int) -> bool:
    size = os.fstat(descriptor).st_size
    return size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
