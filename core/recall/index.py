"""A full-text index of a session's log, in SQLite.

It holds only places, never text: what is shown is read from the log, or from a saved output. So it
can be thrown away and built again at any time. Its tables are:

- `entries`: the offset in the log of each entry that has text, and the call that it answers.
- `chunks`: the entry and the start of each chunk. A text is indexed in chunks that overlap.
- `words`: the words of each chunk, under that chunk's rowid.
- `rewound`: the ranges of entries that a rewind set aside. No answer includes those.
- `progress`: the offset of the next line to index, and the start of the next chunk within it.

Each method opens the database anew and commits at its end, so it may run on any thread.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple

from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.recall.query import parse_query
from pilothouse.core.recall.texts import recallable_text, separate_words

VERSION: Final = 1
_DATABASE_NAME: Final = "recall.db"
_CHUNK_BYTES: Final = 3000
_OVERLAP_BYTES: Final = 150
_SLICE_BYTES: Final = 1 << 20
"""What one call of `advance` indexes, so that the work can be stopped between two calls."""
_MAX_RANKED_CHUNKS: Final = 1000
"""Only so many of the newest chunks that match are ranked. A phrase with fewer matches is rare."""
_MAX_HITS_PER_ENTRY: Final = 2
_MAX_COMMON_PHRASES: Final = 3
_ALL_CHUNKS: Final = (0, 1 << 60)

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
_NOT_REWOUND: Final = "NOT EXISTS (SELECT 1 FROM rewound WHERE entries.id BETWEEN first AND last)"
_FIND_ENTRY: Final = f"SELECT offset FROM entries WHERE (id = ?1 OR call = ?1) AND {_NOT_REWOUND}"
_COUNT_MATCHES: Final = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
_CHUNKS_OF_ENTRY: Final = "SELECT min(rowid), max(rowid) FROM chunks WHERE entry = ?"
_RANK_CHUNKS: Final = f"""
SELECT id, offset, start FROM (
    SELECT rowid AS chunk, rank FROM words
    WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?)
JOIN chunks ON chunks.rowid = chunk JOIN entries ON id = entry
WHERE {_NOT_REWOUND} ORDER BY rank, chunk DESC
"""


class Source(NamedTuple):
    """The whole text of one entry, wherever it is kept. Positions in it are in bytes."""

    id: int
    kind: str
    text: bytes
    saved: Path | None
    """The file with the whole output, where `text` has only its ends."""

    @property
    def size(self) -> int:
        return self.saved.stat().st_size if self.saved else len(self.text)

    def chunk_at(self, start: int) -> str:
        return self.read(start, _CHUNK_BYTES + _OVERLAP_BYTES)

    def read(self, start: int, size: int) -> str:
        """Returns a part of the text. A character that is cut at either end is dropped."""
        if self.saved is None:
            return self.text[start : start + size].decode(errors="ignore")
        with self.saved.open("rb") as file:
            file.seek(start)
            return file.read(size).decode(errors="ignore")


class _Hit(NamedTuple):
    """A chunk that matches a query."""

    entry_id: int
    log_offset: int
    chunk_start: int


class RecallIndex:
    """Builds and searches the index of one log. The database lies beside the log."""

    def __init__(self, log: Path, redact: Callable[[str], str]) -> None:
        self._log = log
        self._database = log.with_name(_DATABASE_NAME)
        self._redact = redact

    def advance(self) -> bool:
        """Indexes one more slice of the log. Returns whether all of it is indexed."""
        with self._connect() as db, self._log.open("rb") as log:
            return _SliceWriter(db, self._redact).index(log)

    def search(self, query: str, limit: int, within: int | None = None) -> list[tuple[Source, int]]:
        """Returns each hit with its chunk's start. `within` is the id of the one entry to search.

        Hits with all the words come before those with some.
        """
        results = []
        with self._connect() as db, self._log.open("rb") as log:
            for hit in _best_hits(db, query, limit, within):
                if source := _read_source(log, hit.log_offset):
                    results.append((source, hit.chunk_start))
        return results

    def fetch(self, entry_or_call_id: str) -> Source | None:
        """Returns the text of an entry, or of a call's result. None if there is no such text."""
        with self._connect() as db, self._log.open("rb") as log:
            row = db.execute(_FIND_ENTRY, [entry_or_call_id]).fetchone()
            return _read_source(log, row[0]) if row else None

    def discard(self) -> None:
        """Deletes the database, with SQLite's own files beside it."""
        for path in self._database.parent.glob(f"{_DATABASE_NAME}*"):
            path.unlink(missing_ok=True)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Opens a transaction. Raises `sqlite3.Error` if the index must be built again."""
        self._database.touch(0o600)
        with closing(sqlite3.connect(self._database)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                db.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
            (indexed_bytes,) = db.execute("SELECT offset FROM progress").fetchone()
            if version not in (0, VERSION) or indexed_bytes > self._log.stat().st_size:
                raise sqlite3.DatabaseError("the index is of another log or version")
            yield db


class _SliceWriter:
    """Indexes one slice of the log, from where the last ended. It may end within an entry."""

    def __init__(self, db: sqlite3.Connection, redact: Callable[[str], str]) -> None:
        self._db = db
        self._redact = redact
        self._bytes_left = _SLICE_BYTES

    def index(self, log: BinaryIO) -> bool:
        """Returns whether it reached the end of the log."""
        log_offset, chunk_start = self._db.execute("SELECT offset, start FROM progress").fetchone()
        log.seek(log_offset)
        while self._bytes_left > 0:
            line = log.readline()
            if not line.endswith(b"\n"):  # The end, or a line that is still being written.
                break
            if chunk_start == 0:  # A line is charged only to the slice that begins it.
                self._bytes_left -= len(line)
            chunk_start = self._index_line(line, log_offset, chunk_start)
            if chunk_start == 0:
                log_offset += len(line)
        self._db.execute("UPDATE progress SET offset = ?, start = ?", (log_offset, chunk_start))
        return self._bytes_left > 0

    def _index_line(self, line: bytes, log_offset: int, first_chunk_start: int) -> int:
        """Returns the start of the chunk to go on with, or 0 if the entry is finished."""
        entry = parse_entry(line)
        if entry is None:
            return 0
        if entry.type == "rewound":
            self._db.execute("INSERT INTO rewound VALUES (?, ?)", (entry.to, entry.id))
        source = _source_of(entry)
        if source is None:
            return 0
        row = (source.id, log_offset, getattr(entry, "call_id", None))
        self._db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
        for chunk_start in range(first_chunk_start, source.size, _CHUNK_BYTES):
            # The first chunk is always indexed, so that every slice gets somewhere.
            if self._bytes_left <= 0 and chunk_start > first_chunk_start:
                return chunk_start
            self._index_chunk(source, chunk_start)
        return 0

    def _index_chunk(self, source: Source, start: int) -> None:
        text = source.chunk_at(start)
        if source.saved:
            # Unlike the log's own text, this may not be redacted yet, and has not been charged.
            text = self._redact(text)
            self._bytes_left -= _CHUNK_BYTES
        rowid = self._db.execute("INSERT INTO chunks VALUES (?, ?)", (source.id, start)).lastrowid
        row = (rowid, separate_words(text))
        self._db.execute("INSERT INTO words(rowid, text) VALUES (?, ?)", row)


def _best_hits(db: sqlite3.Connection, query: str, limit: int, within: int | None) -> list[_Hit]:
    max_per_entry = limit if within else _MAX_HITS_PER_ENTRY
    hits: list[_Hit] = []
    hits_per_entry = Counter[int]()
    for expression in _match_expressions(db, query):
        for hit in _rank_chunks(db, expression, within):
            if hit not in hits and hits_per_entry[hit.entry_id] < max_per_entry:
                hits.append(hit)
                hits_per_entry[hit.entry_id] += 1
            if len(hits) == limit:
                return hits
    return hits


def _match_expressions(db: sqlite3.Connection, query: str) -> Iterator[str]:
    """Yields the expression for all the words, and then the one for any of the rare words."""
    phrases = parse_query(query)
    if not phrases.required:
        return
    yield " AND ".join(phrases.required)
    if len(phrases.optional) > 1:
        # Only the newest matches are ranked, so a common word would crowd out the rare ones.
        rare = [phrase for phrase in phrases.optional if _is_rare(db, phrase)]
        yield " OR ".join(rare or phrases.optional[:_MAX_COMMON_PHRASES])


def _is_rare(db: sqlite3.Connection, phrase: str) -> bool:
    count: int = db.execute(_COUNT_MATCHES, (phrase, _MAX_RANKED_CHUNKS)).fetchone()[0]
    return count < _MAX_RANKED_CHUNKS


def _rank_chunks(db: sqlite3.Connection, expression: str, within: int | None) -> list[_Hit]:
    rowid_range = db.execute(_CHUNKS_OF_ENTRY, [within]).fetchone() if within else _ALL_CHUNKS
    rows = db.execute(_RANK_CHUNKS, (expression, *rowid_range, _MAX_RANKED_CHUNKS))
    return [_Hit(*row) for row in rows]


def _read_source(log: BinaryIO, offset: int) -> Source | None:
    log.seek(offset)
    entry = parse_entry(log.readline())
    return _source_of(entry) if entry else None


def _source_of(entry: LogEntry) -> Source | None:
    recallable = recallable_text(entry)
    if recallable is None:
        return None
    return Source(entry.id, recallable.kind, recallable.text.encode(), _saved_output(entry))


def _saved_output(entry: LogEntry) -> Path | None:
    """Returns the file with the entry's whole output, if it had one and that is still there."""
    saved: str | None = getattr(entry, "saved", None)
    if saved and Path(saved).is_file():
        return Path(saved)
    return None
