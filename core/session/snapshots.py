"""A long session's folded state, cached beside its log so that resuming need not fold it again.

The rules:

- The log is the truth. A snapshot can be deleted at any time, and failing to write one is no error.
- The file is one line of `_Header`, and then the state, as `fold_codec.py` writes it.
- It is used only if the same code wrote it, it is whole, and the log still begins with the very
  bytes that it was folded from. Checksums of both say so; they cost far less than parsing.
- What the log has gained since is its tail, which is folded on top. If the tail has a rewind to
  before the snapshot, or a damaged line, the snapshot is not used.
- It is written when the journal closes, never in a step. After a crash, the last one still serves.
"""

import logging
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import pydantic

from pilothouse.core.base.atomic import replace_cache
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.session.fold_codec import decode_fold, encode_fold
from pilothouse.core.session.log import Log
from pilothouse.core.session.rewind import current_entries
from pilothouse.core.session.state import State

SNAPSHOT_NAME: Final = "snapshot.jsonl"
_CORE_FOLDER: Final = Path(__file__).parents[1]

logger = logging.getLogger(__name__)


@dataclass
class Snapshot:
    """All that a journal learns by reading its log."""

    state: State
    has_rewinds: bool
    damaged_lines: list[int]
    log_size: int
    """How many of the log's bytes the stored state was folded from."""


class _Header(Frozen):
    """Says which code and which log a snapshot belongs to."""

    code: int
    log_size: int
    log_checksum: int
    body_checksum: int


def load_snapshot(log: Log) -> Snapshot | None:
    """Returns the snapshot of a claimed log, with its tail folded in, if there is one that fits."""
    try:
        snapshot = _read(log)
    except (OSError, ValueError) as error:
        logger.debug("Folding the whole log, as its snapshot cannot be used: %s", error)
        return None
    state = snapshot.state
    rewinds = log.rewinds(snapshot.log_size)
    if any(set_aside.start <= state.last_id for set_aside in rewinds):
        return None
    for entry in current_entries(log, snapshot.log_size):
        state.apply(entry)
    if log.damaged_lines:  # Only a reading from the start can give their numbers.
        return None
    snapshot.has_rewinds |= bool(rewinds)
    return snapshot


def save_snapshot(log: Log, snapshot: Snapshot, running_since: float) -> None:
    """Writes nothing if the code has changed since `running_since`, as older code folded it."""
    try:
        if any(source.stat().st_ctime > running_since for source in _sources()):
            return
        body = encode_fold(snapshot)
        header = _Header(
            code=_code_checksum(),
            log_size=snapshot.log_size,
            log_checksum=log.checksum(snapshot.log_size),
            body_checksum=zlib.crc32(body),
        )
        first_line = header.model_dump_json().encode() + b"\n"
        replace_cache(log.path.with_name(SNAPSHOT_NAME), first_line + body)
    except (OSError, TypeError, ValueError, RecursionError):
        logger.warning("Could not write a snapshot of the session", exc_info=True)


def _read(log: Log) -> Snapshot:
    with log.path.with_name(SNAPSHOT_NAME).open("rb") as file:
        header = _Header.model_validate_json(file.readline())
        if header.code != _code_checksum():
            raise ValueError("Other code wrote it")
        if header.log_size > log.size or header.log_checksum != log.checksum(header.log_size):
            raise ValueError("The log has changed")
        body = file.read()
    snapshot = decode_fold(body) if zlib.crc32(body) == header.body_checksum else None
    if not isinstance(snapshot, Snapshot):
        raise ValueError("It is damaged")
    return snapshot


def _code_checksum() -> int:
    """Stands for a version, and needs nobody to remember to raise it when a fold changes."""
    checksum = zlib.crc32(f"{sys.version} {pydantic.VERSION}".encode())
    for source in _sources():
        checksum = zlib.crc32(source.read_bytes(), checksum)
    return checksum


def _sources() -> list[Path]:
    return sorted(_CORE_FOLDER.rglob("*.py"))
