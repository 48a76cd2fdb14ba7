"""Bytes in, the data of server-sent events out. Any chunking gives the same events."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Final

_IGNORED_FIELDS: Final = (b":", b"event:", b"id:", b"retry:")


class EventSplitter:
    """Splits a stream into events. Unlike a strict decoder, it keeps lines that belong to none.

    Some servers report a failure as bare JSON in mid-stream, and some ignore `stream`.
    """

    def __init__(self) -> None:
        self._line_pieces: list[bytes] = []
        self._data_lines: list[bytes] = []
        self._stray_lines: list[bytes] = []
        self._ended_with_cr = False

    def feed(self, chunk: bytes) -> Iterator[str]:
        if not chunk:
            return
        # A CRLF that is split between two chunks ends only one line.
        new_bytes = chunk.removeprefix(b"\n") if self._ended_with_cr else chunk
        self._ended_with_cr = chunk.endswith(b"\r")
        # `bytes.splitlines` breaks at CR and LF only; JSON may hold U+2028 and its like.
        for piece in new_bytes.splitlines(keepends=True):
            self._line_pieces.append(piece)
            if piece.endswith((b"\n", b"\r")):
                yield from self._end_line()

    def end(self) -> Iterator[str]:
        """Yields the last event, which may be cut short, and then all stray lines as one."""
        yield from self._end_line()
        yield from self._end_event()
        if self._stray_lines:
            yield _decode(self._stray_lines)

    def _end_line(self) -> Iterator[str]:
        line = b"".join(self._line_pieces).rstrip(b"\r\n").removeprefix(BOM_UTF8)
        self._line_pieces.clear()
        if not line:
            yield from self._end_event()
        elif line.startswith(b"data:"):
            self._data_lines.append(line.removeprefix(b"data:").removeprefix(b" "))
        elif not line.startswith(_IGNORED_FIELDS):
            self._stray_lines.append(line)

    def _end_event(self) -> Iterator[str]:
        if self._data_lines:
            data = _decode(self._data_lines)
            self._data_lines.clear()
            yield data


def _decode(lines: list[bytes]) -> str:
    return b"\n".join(lines).decode("utf-8", "replace")
