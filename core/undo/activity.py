"""What the sessions in one tree tell each other: which files they write, and what they run.

They share one file in the checkpoint store, to which each appends lines of JSON. It is only
evidence for `authorship.py`, so a line that cannot be written or read is passed over. When the file
grows large it is started anew.
"""

import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from pydantic import ValidationError

from pilothouse.core.base.atomic import make_private
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.protocol.safety import FileStep

_FILE_NAME: Final = "activity-1.jsonl"
"""The number is the format's version."""
_MAX_BYTES: Final = 4 << 20
_FIRST_READ_BYTES: Final = 256 << 10
"""A session that joins reads this far back, to learn what is running."""
_WRITER_ID_BYTES: Final = 4
_WRITE_SECONDS: Final = 1.0
"""Another session may still be making a write that it told of so long ago."""


class RunningCommand(Frozen):
    """A command, a job or a tool that may write files."""

    text: str
    folder: str = ""
    """Where it runs, relative to the root."""
    is_shell: bool = True
    paths: tuple[str, ...] = ()
    """For what is no shell command, the files that it was given."""


class _Line(Frozen):
    """Either some writes, or all that a session runs from now on."""

    writer: str
    session: str = ""
    """A session that is resumed has a new `writer`."""
    pid: int
    at: float
    steps: tuple[FileStep, ...] = ()
    running: tuple[RunningCommand, ...] | None = None


class Meanwhile(NamedTuple):
    """What is known to have happened in the tree during a span of time."""

    writes: dict[str, list[FileStep]]
    """By path, oldest first. They include this session's own."""
    commands: set[RunningCommand]
    """Those of other sessions."""


class Activity:
    """One session's end of the shared file."""

    def __init__(self, folder: Path, session: str) -> None:
        self._session = session
        self._path = folder / _FILE_NAME
        self._writer = secrets.token_hex(_WRITER_ID_BYTES)
        self._told_running: tuple[RunningCommand, ...] = ()
        self._inode = 0
        self._offset = 0
        self._recent: list[_Line] = []
        self._running: dict[str, _Line] = {}
        """What each other session was running before the lines in `_recent`."""

    def tell_of_writes(self, steps: Iterable[FileStep]) -> None:
        """Call it before the files are written, so that no session sees one unexplained."""
        self._append(self._line(steps=tuple(steps)))

    def tell_what_runs(self, running: tuple[RunningCommand, ...]) -> None:
        if running != self._told_running:
            self._told_running = running
            self._append(self._line(running=running))

    def since(self, moment: float) -> Meanwhile:
        """Returns what has happened since `moment`, and forgets what came before it."""
        self._recent += self._read_new_lines()
        for line in self._recent:
            if line.at < moment and line.running is not None:
                self._running[line.writer] = line
        self._recent = [line for line in self._recent if self._ended_at(line) >= moment]

        writes: dict[str, list[FileStep]] = {}
        for line in self._recent:
            for step in line.steps:
                writes.setdefault(step.path, []).append(step)
        recent_writers = {line.writer for line in self._recent}
        self._running = {
            writer: line
            for writer, line in self._running.items()
            if line.running and (writer in recent_writers or _is_alive(line.pid))
        }
        commands = {
            command
            for line in (*self._running.values(), *self._recent)
            if line.session != self._session
            for command in line.running or ()
        }
        return Meanwhile(writes, commands)

    def _line(
        self, steps: tuple[FileStep, ...] = (), running: tuple[RunningCommand, ...] | None = None
    ) -> _Line:
        return _Line(
            writer=self._writer,
            session=self._session,
            pid=os.getpid(),
            at=time.time(),
            steps=steps,
            running=running,
        )

    def _ended_at(self, line: _Line) -> float:
        is_write_of_another = line.steps and line.session != self._session
        return line.at + _WRITE_SECONDS if is_write_of_another else line.at

    def _append(self, line: _Line) -> None:
        with suppress(OSError):
            make_private(self._path.parent)
            if self._path.exists() and self._path.stat().st_size > _MAX_BYTES:
                self._path.unlink()
            with self._path.open("ab", buffering=0) as file:
                # The first newline ends any half line that a full disk left.
                file.write(b"\n%s\n" % line.model_dump_json(exclude_defaults=True).encode())

    def _read_new_lines(self) -> Iterator[_Line]:
        with suppress(OSError), self._path.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_ino != self._inode or status.st_size < self._offset:
                self._inode = status.st_ino
                self._offset = max(0, status.st_size - _FIRST_READ_BYTES)
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
            self._offset += len(whole_lines) + len(newline)
            for text in filter(None, whole_lines.split(b"\n")):
                with suppress(ValidationError):
                    yield _Line.model_validate_json(text)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return True
