"""Finds sessions' logs. Each is `ID/log.jsonl` in the user's folder of sessions."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.folders import exact_folder
from pilothouse.core.session.activity import ActivityIndex, Whereabouts
from pilothouse.core.session.worktree_record import RECORD_NAME, read_worktree_record
from pilothouse.core.system.repository import find_root

FORMAT: Final = 1
"""The format of the logs that this release writes, and the newest that it opens."""
LOG_NAME: Final = "log.jsonl"
TITLE_NAME: Final = "title.txt"
"""A copy of the last title in the log, so that a listing need not read it all."""
MOVES_NAME: Final = "moves"
"""The paths that the session's folder has moved to, oldest first, each ended by a NUL."""
_SORTED_AT_ONCE: Final = 64
"""The index is only roughly in order, so this many logs at a time are sorted by their own times."""
_MAX_HEADER_BYTES: Final = 65536
_MARKS_OF_WORK: Final = (b'"type":"user_message"', b'"type":"goal_set"', b'"type":"steps_added"')


def new_log_path(sessions: Path) -> Path:
    """Returns the path of a new session's log. Nothing is created yet."""
    session = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    return sessions / session / LOG_NAME


def list_logs(sessions: Path) -> list[Path]:
    """Returns every session's log, starting with the one that was written to last."""
    return list(_latest_first(sessions, _names_in(sessions)))


def recent_logs(sessions: Path, project: Path | None = None) -> Iterator[Path]:
    """Yields logs from the latest on, at a cost that depends on how many are taken.

    With `project`, the root of a repository or a folder outside any, they are those of its sessions
    and perhaps a few more. So check each.
    """
    latest = _index_of(sessions).latest(project)
    # A session that has run for long is far back in the index, though it is written to all along.
    running = set(sessions_with_sockets(sessions))
    yield from _latest_first(sessions, running.union(islice(latest, _SORTED_AT_ONCE)))
    others = (session for session in latest if session not in running)
    while batch := list(islice(others, _SORTED_AT_ONCE)):
        yield from _latest_first(sessions, batch)


def sessions_with_sockets(sessions: Path) -> list[str]:
    """Returns the ids of those that are running, and of any whose engine has died lately."""
    return _names_in(sessions.with_name("sockets"))


def logs_with_sockets(sessions: Path) -> Iterator[Path]:
    """Yields the logs of those sessions, from the latest on."""
    return _latest_first(sessions, sessions_with_sockets(sessions))


def note_activity(log: Path) -> None:
    """Has `recent_logs` find this session among the latest."""
    _index_of(log.parent.parent).note(log.parent.name)


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)  # noqa: PTH208  Paths would cost far more.
    return []


def _index_of(sessions: Path) -> ActivityIndex:
    return ActivityIndex(sessions, partial(_locate, sessions))


def _locate(sessions: Path, session: str) -> Whereabouts | None:
    """A rebuild of the index calls it thousands of times, so the usual case makes no `Path`."""
    folder = f"{sessions}/{session}"
    try:
        written_at = os.stat(f"{folder}/{LOG_NAME}").st_mtime_ns  # noqa: PTH116
    except OSError:
        return None
    if not any(os.path.lexists(f"{folder}/{name}") for name in (MOVES_NAME, RECORD_NAME)):
        return written_at, [str(read_header(f"{folder}/{LOG_NAME}").get("cwd") or "")]
    places = _places_of(Path(folder, LOG_NAME))
    if record := read_worktree_record(Path(folder)):
        places += [record.origin_cwd, record.origin, record.path]
    return written_at, list(dict.fromkeys(map(str, places)))


def _latest_first(sessions: Path, ids: Iterable[str]) -> Iterator[Path]:
    written_at = {}
    for session in ids:
        with suppress(OSError, ValueError):
            written_at[session] = os.stat(f"{sessions}/{session}/{LOG_NAME}").st_mtime_ns  # noqa: PTH116
    for session in sorted(written_at, key=lambda session: -written_at[session]):
        yield sessions.joinpath(session, LOG_NAME)


def choose_log(sessions: Path, session: str | None, cwd: Path) -> Path:
    """Returns the log of `session`, or with None that of the latest session in `cwd`."""
    if session is None:
        return find_latest_log(sessions, cwd.resolve())
    return find_log(sessions, session)


def find_latest_log(sessions: Path, cwd: Path) -> Path:
    """Returns the log of the latest session in `cwd`. Raises `UserError`."""
    scheduled = {path.stem for path in sessions.with_name("schedules").glob("*.json")}
    schedules = []
    reviews = []
    for log in logs_in(sessions, cwd):
        if _is_only_a_review(log):
            reviews.append(log)
        elif log.parent.name in scheduled:
            # A schedule's session is written to all the time, so it comes after the other work.
            schedules.append(log)
        else:
            return log
    if schedules or reviews:
        return [*schedules, *reviews][0]
    raise UserError(f"There is no earlier session in {cwd}. Start one with: pilothouse")


def logs_in(sessions: Path, cwd: Path) -> Iterator[Path]:
    """Yields the logs of the sessions that belong to `cwd`, from the latest on."""
    return (log for log in recent_logs(sessions, find_root(cwd)) if belongs_to(log, cwd))


def _is_only_a_review(log: Path) -> bool:
    """`pilothouse review` leaves such a session. It must not hide the one that did the work."""
    has_review = False
    with suppress(OSError), log.open("rb") as file:
        for line in file:
            if any(mark in line for mark in _MARKS_OF_WORK):
                return False
            has_review = has_review or b'"type":"review_started"' in line
            if not has_review and b'"type":"result"' in line:
                return False
    return has_review


def find_log(sessions: Path, session: str) -> Path:
    """Returns the log for a whole id, or for any part of one that no other id has."""
    is_plain_name = session not in ("", ".", "..") and os.sep not in session
    if is_plain_name and os.access(sessions / session / LOG_NAME, os.F_OK):
        return sessions / session / LOG_NAME  # Without a look at the thousands of others.
    ids = (id for id in _names_in(sessions) if session and session in id)
    matches = list(_latest_first(sessions, ids))
    if len(matches) == 1:
        return matches[0]
    problem = "matches several sessions" if matches else "is not a session"
    raise UserError(f"{session!r} {problem}. List them with: pilothouse sessions")


def read_header(log: Path | str) -> dict[str, object]:
    """Returns a log's first line. It is not validated, because its format may be a newer one."""
    with suppress(OSError, ValueError), open(log, "rb") as file:  # noqa: PTH123
        header = json.loads(file.readline(_MAX_HEADER_BYTES))
        if isinstance(header, dict):
            return header
    return {}


def require_known_format(log: Path) -> None:
    """Raises `UserError` for a log in a newer format than this release's."""
    log_format = read_header(log).get("format")
    if isinstance(log_format, int) and log_format > FORMAT:
        raise UserError(
            f"{log} was written by a newer Pilothouse (format {log_format}). "
            "Upgrade Pilothouse to open it."
        )


def folder_of(log: Path) -> Path | None:
    """Returns a session's folder: the last of its places that still exists, or else the last."""
    places = _places_of(log)
    if len(places) > 1:
        # `Path.is_dir` would raise for a folder that we may not look into.
        places = list(filter(os.path.isdir, places)) or places
    return places[-1] if places else None


def _places_of(log: Path) -> list[Path]:
    header = read_header(log)
    places = []
    if cwd := header.get("cwd"):
        places.append(exact_folder(str(cwd), str(header.get("cwd_hex") or "")))
    with suppress(OSError):
        moves = log.with_name(MOVES_NAME).read_bytes().split(b"\0")[:-1]
        places += [Path(os.fsdecode(move)) for move in moves]
    return places


def belongs_to(log: Path, cwd: Path) -> bool:
    # Release 0.1.0 kept only the readable form of a name that is not UTF-8.
    return folder_of(log) in (cwd, Path(clean(str(cwd))))


def note_move(log: Path, folder: Path) -> None:
    """Lets the session be found from `folder`. If that fails, it is still found by its id."""
    from pilothouse.core.base.atomic import replace_file  # Late, for a quick start.

    if not log.exists() or folder_of(log) == folder:
        return
    moves = log.with_name(MOVES_NAME)
    with suppress(OSError):
        earlier = moves.read_bytes() if moves.exists() else b""
        replace_file(moves, earlier + os.fsencode(folder) + b"\0", new_mode=0o600)
    note_activity(log)


def starting_folder(log: Path) -> Path:
    """Returns the folder in which to open a session. Raises `UserError` if it is gone."""
    require_known_format(log)
    folder = folder_of(log) or Path()
    if folder.is_dir():
        return folder.resolve()
    with suppress(OSError):
        if belongs_to(log, Path.cwd()):
            return Path.cwd()
    raise UserError(
        f"That session's folder, {folder}, is gone. Move it back, or go on from its new place "
        f"with: pilothouse --resume {log.parent.name}"
    )
