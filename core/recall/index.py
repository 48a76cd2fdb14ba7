"""A full-text index of a log. It holds only places, and can always be built again."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple

from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.recall.texts import recallable, spaced

VERSION: Final = 1
CHUNK: Final = 3000
OVERLAP: Final = 150
_SLICE: Final = 1 << 20
"""Bytes that one call of `advance` takes in, so that it can be stopped between two."""
_COMMON: Final = 1000
"""Of the chunks that match, only so many of the newest are ranked."""
_SCHEMA: Final = f"""
CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61');
CREATE TABLE entries(id INTEGER PRIMARY KEY, offset INTEGER, call TEXT);
CREATE INDEX by_call ON entries(call);
CREATE TABLE chunks(entry INTEGER, start INTEGER);
CREATE TABLE rewound(first INTEGER, last INTEGER);
CREATE TABLE progress(offset INTEGER, start INTEGER);
INSERT INTO progress VALUES (0, 0);
PRAGMA user_version = {VERSION};
"""
_STANDING: Final = "NOT EXISTS (SELECT 1 FROM rewound WHERE entries.id BETWEEN first AND last)"


class Source(NamedTuple):
    id: int
    kind: str
    text: bytes
    saved: Path | None
    """The whole, where `text` has only its ends."""

    @property
    def size(self) -> int:
        return self.saved.stat().st_size if self.saved else len(self.text)

    def chunk_at(self, start: int) -> str:
        return self.read(start, CHUNK + OVERLAP)

    def read(self, start: int, size: int) -> str:
        if self.saved is None:
            return self.text[start : start + size].decode(errors="ignore")
        with self.saved.open("rb") as file:
            file.seek(start)
            return file.read(size).decode(errors="ignore")


class RecallIndex:
    def __init__(self, log: Path, redact: Callable[[str], str]) -> None:
        self._log, self._path, self._redact = log, log.with_name("recall.db"), redact

    def advance(self) -> bool:
        """Takes in more of the log. Returns whether all of it is in."""
        with self._opened() as db, self._log.open("rb") as log:
            offset, start = db.execute("SELECT * FROM progress").fetchone()
            log.seek(offset)
            left = _SLICE
            while left > 0 and (line := log.readline()).endswith(b"\n"):
                left, start = self._take(db, line, offset, start, left - len(line) * (not start))
                offset += 0 if start else len(line)
            db.execute("UPDATE progress SET offset = ?, start = ?", (offset, start))
        return left > 0

    def search(self, query: str, most: int, within: int | None = None) -> list[tuple[Source, int]]:
        """Each hit with its chunk's start. Those with all the words come before those with some."""
        phrases = [" ".join(re.findall(r"[^\W_]+", spaced(word))) for word in query.split()[:24]]
        # A sentence in a script without spaces is one phrase, so its pairs are tried as well.
        pairs = [
            " ".join(p)
            for phrase in phrases
            if not phrase.isascii()
            for p in pairwise(phrase.split())
        ]
        whole, parts = (
            [f'"{one}"' for one in dict.fromkeys(group) if one]
            for group in (phrases, phrases + pairs[:24])
        )
        hits: dict[tuple[int, int], tuple[int, int]] = {}
        with self._opened() as db, self._log.open("rb") as log:
            rare = [one for one in parts if len(parts) > 1 and self._is_rare(db, one)]
            for match in filter(None, [" AND ".join(whole), " OR ".join(rare or parts[:3])]):
                for id, offset, start in (
                    self._ranked(db, match, within) if len(hits) < most else ()
                ):
                    if sum(known == id for known, _ in hits) < (most if within else 2):
                        hits.setdefault((id, start), (offset, start))
                    if len(hits) == most:
                        break
            return [(one, start) for offset, start in hits.values() if (one := _at(log, offset))]

    def fetch(self, id: str) -> Source | None:
        """Takes an entry's id, or a call's."""
        with self._opened() as db, self._log.open("rb") as log:
            found = f"SELECT offset FROM entries WHERE (id = ?1 OR call = ?1) AND {_STANDING}"
            return next((_at(log, offset) for (offset,) in db.execute(found, [id])), None)

    def discard(self) -> None:
        for path in self._path.parent.glob("recall.db*"):
            path.unlink(missing_ok=True)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.touch(0o600)
        with closing(sqlite3.connect(self._path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) == 0:
                db.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
            (done,) = db.execute("SELECT offset FROM progress").fetchone()
            if version not in (0, VERSION) or done > self._log.stat().st_size:
                raise sqlite3.DatabaseError("the index is of another log or version")
            yield db

    def _take(
        self, db: sqlite3.Connection, line: bytes, offset: int, start: int, left: int
    ) -> tuple[int, int]:
        """Returns what is left of the slice, and where to go on in this entry; 0 at its end."""
        if (entry := parse_entry(line)) and entry.type == "rewound":
            db.execute("INSERT INTO rewound VALUES (?, ?)", (entry.to, entry.id))
        if entry is None or (source := _source(entry)) is None:
            return left, 0
        row = source.id, offset, getattr(entry, "call_id", None)
        db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
        for at in range(start, source.size, CHUNK):
            if left <= 0 and at > start:
                return left, at
            text = source.chunk_at(at)
            if source.saved:
                text, left = self._redact(text), left - CHUNK
            chunk = db.execute("INSERT INTO chunks VALUES (?, ?)", (source.id, at)).lastrowid
            db.execute("INSERT INTO words(rowid, text) VALUES (?, ?)", (chunk, spaced(text)))
        return left, 0

    def _is_rare(self, db: sqlite3.Connection, phrase: str) -> bool:
        some = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
        return bool(db.execute(some, (phrase, _COMMON)).fetchone()[0] < _COMMON)

    def _ranked(
        self, db: sqlite3.Connection, match: str, within: int | None
    ) -> list[tuple[int, int, int]]:
        span = (0, 1 << 60)
        if within:
            span = db.execute(
                "SELECT min(rowid), max(rowid) FROM chunks WHERE entry = ?", [within]
            ).fetchone()
        return db.execute(
            f"""SELECT id, offset, start FROM (
                    SELECT rowid AS chunk, rank FROM words
                    WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?)
                JOIN chunks ON chunks.rowid = chunk JOIN entries ON id = entry
                WHERE {_STANDING} ORDER BY rank, chunk DESC""",
            (match, *span, _COMMON),
        ).fetchall()


def _at(log: BinaryIO, offset: int) -> Source | None:
    log.seek(offset)
    return _source(entry) if (entry := parse_entry(log.readline())) else None


def _source(entry: LogEntry) -> Source | None:
    if (said := recallable(entry)) is None:
        return None
    saved = Path(getattr(entry, "saved", None) or "/")
    return Source(entry.id, said[0], said[1].encode(), saved if saved.is_file() else None)
