"""Finds the files of a session that its forks still need.

A fork copies only the log. That names images and saved output by their full paths, which lie in
the folder of the session that it was made from.
"""

import re
from collections import defaultdict
from collections.abc import Set
from pathlib import Path
from typing import Final

from pilothouse.core.housekeeping.charges import family_of
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.system.disk import entries_in

_FILE_OF_SESSION: Final = rb"/(\d{8}-\d{6}-[0-9a-f]{6})/([\w./-]*\w)"

_Mentions = dict[str, set[tuple[Path, str]]]
"""By the id of a session: each other log that names one of its files, and that file."""


class Families:
    """The stored sessions, grouped with their forks. Each log is read at most once."""

    def __init__(self, sessions: Path) -> None:
        self._logs: defaultdict[str, list[Path]] = defaultdict(list)
        self._mentions: dict[str, _Mentions] = {}
        for folder in entries_in(sessions.resolve()):
            log = folder / LOG_NAME
            if log.exists():
                self._logs[family_of(log)].append(log)

    def files_needed(self, folder: Path, family: str, going: Set[str] = frozenset()) -> set[Path]:
        """Returns what the logs of other sessions name in `folder`, but for those `going`."""
        # With its family unknown, a session may be kin to any other.
        families = (family, "") if family else tuple(self._logs)
        needed = set()
        for name in families:
            if [log.parent.name for log in self._logs[name][:2]] == [folder.name]:
                continue  # Most sessions have no fork.
            for log, file in self._mentions_in(name).get(folder.name, ()):
                if log.parent.name not in going and log.exists():
                    needed.add(folder / file)
        return needed - {folder / LOG_NAME}

    def _mentions_in(self, family: str) -> _Mentions:
        if family not in self._mentions:
            mentions: _Mentions = defaultdict(set)
            for log in self._logs[family]:
                for session, file in _files_named(log):
                    if session != log.parent.name:
                        mentions[session].add((log, file))
            self._mentions[family] = mentions
        return self._mentions[family]


def _files_named(log: Path) -> set[tuple[str, str]]:
    pattern = re.compile(_FILE_OF_SESSION)
    try:
        with log.open("rb") as lines:
            found = {match for line in lines for match in pattern.findall(line)}
    except OSError:
        return set()  # It cannot be resumed either.
    return {(session.decode(), file.decode()) for session, file in found}
