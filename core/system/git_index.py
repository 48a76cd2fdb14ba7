"""Reads the entries of a git index, in the format of gitformat-index(5), versions 2 to 4.

Git prints the size that an entry records only in a form that is meant for debugging.
"""

import hashlib
import struct
from typing import Final, NamedTuple

_HEADER: Final = struct.Struct(">4sII")
"""The signature, the version and the number of entries."""
_ENTRY_START: Final = struct.Struct(">II16xI8xI20sH")
"""The ctime in two parts, the mode, the size, the hash and the flags. The rest is passed over."""
_EXTENSION_START: Final = struct.Struct(">4sI")
_CHECKSUM_BYTES: Final = 20
_VERSIONS: Final = (2, 3, 4)
_COMPRESSED_VERSION: Final = 4
_ALIGNMENT: Final = 8
_SPECIAL_FLAGS: Final = 0xF000
_EXTENDED_FLAG: Final = 0x4000
_EXTENDED_FLAGS_BYTES: Final = 2
_MORE_DIGITS: Final = 0x80
_FORBIDDEN_PARTS: Final = (b"//", b"/./", b"/../", b"/.git/")


class IndexEntry(NamedTuple):
    """One tracked file."""

    path: bytes
    mode: int
    size: int
    """Of the file on disk when git last read it, which need not be that of the blob."""
    ctime: tuple[int, int]
    """The file's at that moment, in seconds and nanoseconds."""
    blob: str
    is_special: bool
    """It is in conflict, assumed unchanged, skipped in the worktree or only intended."""


class Index(NamedTuple):
    """What an index says of its files."""

    entries: list[IndexEntry]
    without_extensions: bytes
    """An index of the same entries, with none of the caches that git would take on trust."""


def count_entries(data: bytes) -> int:
    """Raises `ValueError`."""
    return _read_header(data)[1]


def read_index(data: bytes) -> Index:
    """Raises `ValueError` for an index that is damaged, sparse or split. Hashes must be SHA-1."""
    version, count = _read_header(data)
    entries = []
    start = _HEADER.size
    path = b""
    try:
        for _ in range(count):
            seconds, nanoseconds, mode, size, blob, flags = _ENTRY_START.unpack_from(data, start)
            name_start = start + _ENTRY_START.size
            if flags & _EXTENDED_FLAG:
                name_start += _EXTENDED_FLAGS_BYTES
            if version == _COMPRESSED_VERSION:
                path, start = _read_compressed_path(data, name_start, path)
            else:
                name_end = data.index(0, name_start)
                path = data[name_start:name_end]
                start = name_end + _ALIGNMENT - (name_end - start) % _ALIGNMENT
            ctime = (seconds, nanoseconds)
            is_special = bool(flags & _SPECIAL_FLAGS)
            entries.append(IndexEntry(path, mode, size, ctime, blob.hex(), is_special))
        _require_only_optional_extensions(data, start)
    except (struct.error, IndexError):
        raise ValueError("the index is cut short") from None
    _require_paths_in_tree(entries)
    bare = data[:start]
    return Index(entries, bare + hashlib.sha1(bare, usedforsecurity=False).digest())


def _read_header(data: bytes) -> tuple[int, int]:
    """Returns the version and the number of entries."""
    signature, version, count = _HEADER.unpack_from(data.ljust(_HEADER.size))
    if signature != b"DIRC" or version not in _VERSIONS:
        raise ValueError("the index has an unknown format")
    return version, count


def _read_compressed_path(data: bytes, position: int, previous: bytes) -> tuple[bytes, int]:
    """Returns a path, and where it ends. It is stored as what to cut from the last, and to add."""
    cut = data[position] % _MORE_DIGITS
    while data[position] & _MORE_DIGITS:
        position += 1
        cut = (cut + 1) * _MORE_DIGITS + data[position] % _MORE_DIGITS
    end = data.index(0, position + 1)
    return previous[: len(previous) - cut] + data[position + 1 : end], end + 1


def _require_paths_in_tree(entries: list[IndexEntry]) -> None:
    """Git checks a path when it adds one, but not when it reads an index."""
    parts = b"/%s/" % b"/".join(entry.path for entry in entries).lower()
    if entries and any(part in parts for part in _FORBIDDEN_PARTS):
        raise ValueError("the index has a path that git would refuse")


def _require_only_optional_extensions(data: bytes, position: int) -> None:
    """One with a name in lower case changes what the entries mean."""
    end = len(data) - _CHECKSUM_BYTES
    while position < end:
        name, size = _EXTENSION_START.unpack_from(data, position)
        if not name[:1].isupper():
            raise ValueError(f"the index has the extension {name!r}")
        position += _EXTENSION_START.size + size
    if position != end:
        raise ValueError("the index is cut short")
