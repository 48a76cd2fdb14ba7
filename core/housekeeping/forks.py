"""Finds the files of a session that its forks still need.

A fork copies only the log. That names images and saved output by their full paths, which lie in
the folder of the session that it was made from.
"""

import os
import re
from collections import defaultdict
from collections.abc import Set
from pathlib import Path
from typing import Final

from pilothouse.core.housekeeping.charges import family_of
from pilothouse.core.housekeeping.disk import entries_in
from pilothouse.core.session.store import LOG_NAME

_FILE_IN_SESSION: Final = rb"/([\w./-]*\w)"


class Families:
    """The stored sessions, grouped with their forks."""

    def __init__(self, sessions: Path) -> None:
        self._logs: defaultdict[str, list[Path]] = defaultdict(list)
        for folder in entries_in(sessions.resolve()):
            log = folder / LOG_NAME
            if os.path.lexists(log):
                self._logs[family_of(log)].append(log)

    def files_needed(self, folder: Path, family: str, going: Set[str] = frozenset()) -> set[Path]:
        """Returns what the logs of other sessions name in `folder`, but for those `going`."""
        # With its family unknown, a session may be kin to any other.
        families = (family, "") if family else tuple(self._logs)
        needed = set()
        for name in families:
            for log in self._logs.get(name, ()):
                if log.parent.name != folder.name and log.parent.name not in going:
                    needed |= _files_named(log, folder)
        return needed - {folder / LOG_NAME}


def _files_named(log: Path, folder: Path) -> set[Path]:
    pattern = re.compile(re.escape(os.fsencode(f"/{folder.name}")) + _FILE_IN_SESSION)
    try:
        with log.open("rb") as file:
            return {folder / name.decode() for line in file for name in pattern.findall(line)}
    except FileNotFoundError:
        return set()
    except OSError:
        return set(entries_in(folder))  # It may name any of them.
