"""Bytes in, the data of server-sent events out. Any chunking gives the same events."""

from collections.abc import Iterator
from typing import Final

_FIELDS: Final = (b":", b"event:", b"id:", b"retry:")


class EventSplitter:
    """Unlike a strict decoder, this keeps lines that belong to no event.

    Some servers report a failure as bare JSON in mid-stream, and some ignore `stream`.
    """

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._stray: list[bytes] = []
        self._after_cr = False

    def feed(self, chunk: bytes) -> Iterator[str]:
        if not chunk:
            return
        skip_lf, self._after_cr = self._after_cr, chunk.endswith(b"\r")
        # `bytes.splitlines` breaks at CR and LF only; JSON may hold U+2028 and its like.
        for piece in (chunk.removeprefix(b"\n") if skip_lf else chunk).splitlines(keepends=True):
            self._line.append(piece)
            if piece.endswith((b"\n", b"\r")):
                yield from self._end_line()

    def end(self) -> Iterator[str]:
        """What was left when the stream closed. It may be cut short."""
        yield from self._end_line()
        yield from self._end_line()
        if self._stray:
            yield b"\n".join(self._stray).decode("utf-8", "replace")

    def _end_line(self) -> Iterator[str]:
        line = b"".join(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
        self._line.clear()
        if line.startswith(b"data:"):
            self._data.append(line[5:].removeprefix(b" "))
        elif line and not line.startswith(_FIELDS):
            self._stray.append(line)
        elif not line and self._data:
            data, self._data = b"\n".join(self._data), []
            yield data.decode("utf-8", "replace")
