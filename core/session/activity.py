"""An index of which sessions were in use lately, and where, so that a list need not visit them all.

It is `activity.jsonl`, beside the folder of sessions. The first line has its version. Then each
line is `[ID, FOLDER]`, with the latest last, or `{"seen": TIME}`.

The rules:

- It is only a hint. It may name a session twice, or one that has gone or moved, so whoever reads it
  checks each session that it names. It can be deleted at any time, and no failure here is an error.
- An engine adds its session when it first writes to the log, and again when it closes.
- `seen` is the modification time of the folder of sessions when the two were last compared. If that
  has changed, they are compared again, which finds forks, copies and an earlier release's sessions.
- It is written anew, from the logs' own times, if it is lost, lacks many sessions or has grown old.
- Lines are only appended, and the file is only replaced whole, so there is no lock.
- A file of a later version is left alone. The index is then built in memory.

This module is loaded before the engine is spawned, so it imports little.
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import clean

VERSION: Final = 1
INDEX_NAME: Final = "activity.jsonl"
_HEADER: Final = b'{"version":%d}\n' % VERSION
_MOST_APPENDED: Final = 16
"""More unknown sessions than this may well be old ones, which must not be put last."""
_MOST_GONE: Final = 200
_SPARE_LINES: Final = 1000
_SETTLED_NANOSECONDS: Final = 2_000_000_000
"""A folder that changed more lately may change again with no change in its time."""

Whereabouts = tuple[int, list[str]]
"""When a session's log was last written, in nanoseconds, and the folders it is listed under."""


class ActivityIndex:
    """Names the sessions in one folder of sessions, roughly from the latest to the earliest."""

    def __init__(self, sessions: Path, locate: Callable[[str], Whereabouts | None]) -> None:
        """`locate` takes a session's id, and returns None if it has no log."""
        self._sessions = sessions
        self._path = sessions.with_name(INDEX_NAME)
        self._locate = locate

    def note(self, session: str) -> None:
        """Makes a session the latest."""
        with suppress(OSError), self._path.open("rb") as file:
            if file.readline() == _HEADER:
                self._append(self._lines_for([session]))

    def latest(self, project: Path | None) -> Iterator[str]:
        """Yields each id once. With `project`, only those of sessions that have worked in it."""
        data = self._up_to_date()
        is_repository = project is not None and os.path.lexists(project / ".git")
        mark = b',"'
        if project is not None:
            exact = b"," + _encode_folder(str(project))
            mark = exact.removesuffix(b'"') if is_repository else exact
        named: set[str] = set()
        for session, folder in _lines_backwards(data, mark):
            if session in named or (project and _is_in_nested_repository(folder, project)):
                continue
            named.add(session)
            yield session

    def _up_to_date(self) -> bytes:
        try:
            changed_at = self._sessions.stat().st_mtime_ns
        except OSError:
            return b""
        data = b""
        with suppress(OSError):
            data = self._path.read_bytes()
        seen = b'{"seen":%d}\n' % changed_at
        if data.startswith(_HEADER) and data.rfind(seen) >= 0:
            return data
        if abs(time.time_ns() - changed_at) < _SETTLED_NANOSECONDS:
            seen = b""
        try:
            present = set(os.listdir(self._sessions))  # noqa: PTH208  Paths would cost far more.
        except OSError:
            return b""
        additions = self._additions(data, present)
        if additions is not None:
            self._append(additions + seen)
            return data + additions
        rebuilt = _HEADER + self._lines_for(present) + seen
        if not _is_of_later_version(data):
            self._replace(rebuilt)
        return rebuilt

    def _additions(self, data: bytes, present: set[str]) -> bytes | None:
        """Returns the lines that the index lacks, or None if it should be written anew."""
        if not (data.startswith(_HEADER) and data.endswith(b"\n")):
            return None
        lines = data.decode("ascii", "replace").splitlines()
        known = {line[2:].partition('"')[0] for line in lines if line.startswith('["')}
        if len(known - present) > _MOST_GONE or len(lines) > 4 * len(present) + _SPARE_LINES:
            return None
        # A folder with no log stays unknown for ever, and must not cause a rebuild each time.
        unknown = [session for session in present - known if self._locate(session)]
        return self._lines_for(unknown) if len(unknown) <= _MOST_APPENDED else None

    def _lines_for(self, sessions: Iterable[str]) -> bytes:
        located = []
        for session in sessions:
            if whereabouts := self._locate(session):
                written_at, folders = whereabouts
                located.append((written_at, session, folders))
        return b"".join(
            b"[%s,%s]\n" % (json.dumps(session).encode(), _encode_folder(folder))
            for _, session, folders in sorted(located)
            for folder in folders or [""]
        )

    def _append(self, lines: bytes) -> None:
        if not lines:
            return
        with suppress(OSError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                if os.write(descriptor, lines) < len(lines):
                    self._path.unlink()  # Half a line would spoil the next one too.
            finally:
                os.close(descriptor)

    def _replace(self, data: bytes) -> None:
        from pilothouse.core.base.atomic import replace_cache  # Late, for a quick start.

        with suppress(OSError):
            replace_cache(self._path, data)


def _encode_folder(folder: str) -> bytes:
    """With a slash at its end, so that a search for `/shop/` does not find `/shopping/`."""
    return json.dumps(clean(folder).removesuffix("/") + "/").encode()


def _lines_backwards(data: bytes, mark: bytes) -> Iterator[tuple[str, str]]:
    """Yields the id and the folder of each line that has `mark`. No other line is parsed."""
    end = len(data)
    while (found := data.rfind(mark, 0, end)) >= 0:
        end = data.rfind(b"\n", 0, found) + 1
        line = data[end : data.find(b"\n", found)]
        try:
            session, folder = json.loads(line)
        except (ValueError, TypeError):
            continue
        if isinstance(session, str) and isinstance(folder, str):
            yield session, folder


def _is_in_nested_repository(folder: str, project: Path) -> bool:
    below = folder[len(clean(str(project))) :].strip("/")
    while below:
        if os.path.lexists(f"{project}/{below}/.git"):
            return True
        below = below.rpartition("/")[0]
    return False


def _is_of_later_version(data: bytes) -> bool:
    try:
        return bool(json.loads(data.partition(b"\n")[0])["version"] > VERSION)
    except (ValueError, TypeError, KeyError):
        return False
