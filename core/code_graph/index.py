"""Which files define and call which names, in SQLite.

It only points to files. What is shown of them is parsed afresh, so it is never stale. Its tables:

- `files`: each file's path from the root, and a stamp that changes when the file does.
- `names`: for each file and name, how often it is called there, and the least depth at which it is
  defined there. The depth is NULL where it is only called.

Run as a program with `DATABASE ROOT LISTING`, it indexes the paths in the file `LISTING`, which are
separated by NULs.
"""

import os
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.code_graph.symbols import ParsedFile, parse_file

VERSION: Final = 2
_LOCK_TIMEOUT: Final = 30
_BUILD_NICENESS: Final = 10
_SCHEMA: Final = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS files(id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp TEXT);
CREATE TABLE IF NOT EXISTS names(
    file INTEGER, name TEXT, depth INTEGER, calls INTEGER, PRIMARY KEY (file, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_name ON names(name, depth, calls);
"""
_FILES_WITH_NAME: Final = "SELECT path FROM names JOIN files ON id = file WHERE name = ?"
# A name counts for each other file that calls it. One that is defined in many places, or is a
# method, is less likely to be the one that is meant.
_RANK_NAMES: Final = """
WITH totals AS (
    SELECT name, count(depth) AS defined, sum(calls > 0 AND depth IS NULL) AS users
    FROM names GROUP BY name HAVING defined > 0)
SELECT path, name, (users + 0.2) / defined / defined * (CASE depth WHEN 0 THEN 1 ELSE 0.02 END)
FROM names JOIN totals USING (name) JOIN files ON id = file
WHERE depth IS NOT NULL AND (length(?1) = 0 OR instr(path, ?1) = 1)
ORDER BY 3 DESC, path LIMIT 3000
"""


class RankedName(NamedTuple):
    """A name that a file defines, with a score for how much other files use it."""

    path: str
    name: str
    score: float


class GraphIndex:
    """An open connection to one workspace's index. Paths are relative to the workspace's root."""

    def __init__(self, database: Path, root: Path) -> None:
        self._root = root
        database.touch(0o600)
        self._db = sqlite3.connect(database, timeout=_LOCK_TIMEOUT)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def reconcile(self, paths: Iterable[str]) -> list[str]:
        """Forgets the files that are not in `paths`. Returns those that are new or changed."""
        unlisted = dict(self._db.execute("SELECT path, stamp FROM files"))
        stale = []
        for path in paths:
            indexed_stamp = unlisted.pop(os.fsencode(path), None)
            if indexed_stamp != self._stamp_of(path):
                stale.append(path)
        with self._db:
            for encoded_path in unlisted:
                self._forget(encoded_path)
        return stale

    def index_files(self, paths: Iterable[str]) -> None:
        """Commits each file by itself, so that a build that is stopped keeps what it has done."""
        for path in paths:
            # The stamp comes first, so that a change during the parse leaves the file stale.
            stamp = self._stamp_of(path)
            parsed = None if ".min." in path else parse_file(self._root / path)
            # Minified code has names such as `$` and `e`, which would seem the most used of all.
            names = _name_rows(parsed) if parsed and not parsed.is_minified else []
            encoded_path = os.fsencode(path)
            with self._db:
                self._forget(encoded_path)
                insert_file = "INSERT INTO files VALUES (NULL, ?, ?)"
                file_id = self._db.execute(insert_file, (encoded_path, stamp)).lastrowid
                rows = ((file_id, *row) for row in names)
                self._db.executemany("INSERT INTO names VALUES (?, ?, ?, ?)", rows)

    def files_with(self, name: str, *, defined: bool) -> list[str]:
        """Returns the files that define a name, or else those that call it."""
        condition = "depth IS NOT NULL" if defined else "calls > 0"
        rows = self._db.execute(f"{_FILES_WITH_NAME} AND {condition} ORDER BY 1", [name])
        return [os.fsdecode(path) for (path,) in rows]

    def ranked_names(self, path_prefix: str) -> list[RankedName]:
        """Returns the most used definitions in the files whose paths start with `path_prefix`."""
        rows = self._db.execute(_RANK_NAMES, [os.fsencode(path_prefix)])
        return [RankedName(os.fsdecode(path), name, score) for path, name, score in rows]

    def _forget(self, encoded_path: bytes) -> None:
        self._db.execute(
            "DELETE FROM names WHERE file IN (SELECT id FROM files WHERE path = ?)", [encoded_path]
        )
        self._db.execute("DELETE FROM files WHERE path = ?", [encoded_path])

    def _stamp_of(self, path: str) -> str:
        try:
            # This runs for every file before every query, and a `Path` is slow to make.
            status = os.stat(f"{self._root}/{path}")  # noqa: PTH116
        except OSError:
            return ""
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _name_rows(parsed: ParsedFile) -> list[tuple[str, int | None, int]]:
    """Returns each name in a file, with its depth and its count of calls."""
    call_counts = Counter(call.name for call in parsed.calls)
    # Deepest first, so that of two symbols with one name the outer is left.
    symbols = sorted(parsed.symbols, key=lambda symbol: -symbol.depth)
    # Counting dots also gives a depth to a Go method, which nothing encloses.
    depths = {symbol.name: symbol.qualified_name.count(".") for symbol in symbols}
    return [(name, depths.get(name), call_counts[name]) for name in {*call_counts, *depths}]


def _main(database: str, root: str, listing: str) -> None:
    os.nice(_BUILD_NICENESS)
    encoded_paths = Path(listing).read_bytes().split(b"\0")
    GraphIndex(Path(database), Path(root)).index_files(map(os.fsdecode, encoded_paths))


if __name__ == "__main__":
    _main(*sys.argv[1:])
