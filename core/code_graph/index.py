"""Which files define and call which names. Run as a program, it takes in a list of files.

It only points to files. What is shown of them is parsed afresh, so it is never stale.
"""

import os
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.code_graph.symbols import parse_file

VERSION: Final = 1
_SCHEMA: Final = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS files(id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp TEXT);
CREATE TABLE IF NOT EXISTS names(
    file INTEGER, name TEXT, depth INTEGER, calls INTEGER, PRIMARY KEY (file, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_name ON names(name, depth, calls);
"""
# A name counts for each other file that calls it. One that is defined in many places, or is a
# method, is less likely to be the one that is meant.
_RANKS: Final = """
WITH totals AS (
    SELECT name, count(depth) AS defined, sum(calls > 0 AND depth IS NULL) AS users
    FROM names GROUP BY name HAVING defined > 0)
SELECT path, name, (users + 0.2) / defined / defined * (CASE depth WHEN 0 THEN 1 ELSE 0.02 END)
FROM names JOIN totals USING (name) JOIN files ON id = file
WHERE depth IS NOT NULL AND (length(?1) = 0 OR instr(path, ?1) = 1)
ORDER BY 3 DESC, path LIMIT 3000
"""


class GraphIndex:
    def __init__(self, database: Path, root: Path) -> None:
        self._root = root
        database.touch(0o600)
        self._db = sqlite3.connect(database, timeout=30)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def stale_among(self, names: Iterable[str]) -> list[str]:
        """Also forgets the files that are not among them."""
        known = dict(self._db.execute("SELECT path, stamp FROM files"))
        stale = [name for name in names if known.pop(os.fsencode(name), None) != self._stamp(name)]
        with self._db:
            for path in known:
                self._forget(path)
        return stale

    def take_in(self, names: Iterable[str]) -> None:
        for name in names:
            stamp, parsed = self._stamp(name), parse_file(self._root / name)
            calls = Counter(call for call, _ in parsed.calls) if parsed else Counter[str]()
            symbols = sorted(parsed.symbols, key=lambda one: -one.depth) if parsed else []
            depths = {one.name: one.path.count(".") for one in symbols}
            with self._db:
                self._forget(path := os.fsencode(name))
                file = self._db.execute(
                    "INSERT INTO files VALUES (NULL, ?, ?)", (path, stamp)
                ).lastrowid
                rows = ((file, one, depths.get(one), calls[one]) for one in {*calls, *depths})
                self._db.executemany("INSERT INTO names VALUES (?, ?, ?, ?)", rows)

    def files_with(self, name: str, *, defined: bool) -> list[str]:
        kind = "depth IS NOT NULL" if defined else "calls > 0"
        found = (
            f"SELECT path FROM names JOIN files ON id = file WHERE name = ? AND {kind} ORDER BY 1"
        )
        return [os.fsdecode(path) for (path,) in self._db.execute(found, [name])]

    def ranks(self, folder: str) -> list[tuple[str, str, float]]:
        rows = self._db.execute(_RANKS, [os.fsencode(folder)])
        return [(os.fsdecode(path), name, rank) for path, name, rank in rows]

    def _forget(self, path: bytes) -> None:
        self._db.execute(
            "DELETE FROM names WHERE file IN (SELECT id FROM files WHERE path = ?)", [path]
        )
        self._db.execute("DELETE FROM files WHERE path = ?", [path])

    def _stamp(self, name: str) -> str:
        with suppress(OSError):
            status = os.stat(f"{self._root}/{name}")  # noqa: PTH116
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return ""


if __name__ == "__main__":
    os.nice(10)
    names = Path(sys.argv[3]).read_bytes().split(b"\0")
    GraphIndex(Path(sys.argv[1]), Path(sys.argv[2])).take_in(map(os.fsdecode, names))
