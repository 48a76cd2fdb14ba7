"""Takes any amount of output in bounded memory: its head, its tail, and the whole in a file."""

import asyncio
import codecs
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.screen import Screen
from pilothouse.core.base.text import as_displayed, clean

SAVED_LIMIT: Final = 64 << 20
"""Bytes of one output that are saved to its file."""
LIVE_INTERVAL: Final = 0.05
LIVE_LIMIT: Final = 16 << 10
"""Bytes that a watcher gets in each interval. The newest win."""
_UNFINISHED_CODE: Final = r"\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,2000}\x1b?|[ -/])?\Z"


class Capture:
    """Collects one command's output.

    Up to `limit` bytes are held whole. Of more, only the head and the tail are held, and the whole
    goes to a file in `folder`. `on_text` gets the output as it comes. `on_saved` gets the file, if
    there is one, once it is closed.

    Output to a terminal first goes through its `screen`, so that colours and redrawn lines take up
    none of the limit. Its last rows are then in the text only once the capture is closed.
    """

    def __init__(
        self,
        limit: int,
        folder: Path,
        on_text: Callable[[str], None] | None = None,
        on_saved: Callable[[Path], None] = lambda _: None,
        screen: Screen | None = None,
    ) -> None:
        self._half_limit = limit // 2
        self._head = b""
        self._tail = b""
        self._total_bytes = 0
        self._file = _OverflowFile(folder, on_saved)
        self._live = _LiveOutput(on_text) if on_text else None
        self._displayed = _DisplayedOutput(screen) if screen else None

    @property
    def saved(self) -> str | None:
        """The path of the file that holds the whole output, if there is one."""
        return self._file.path

    @property
    def _overflowed(self) -> bool:
        return self._total_bytes > 2 * self._half_limit

    def feed(self, chunk: bytes) -> None:
        self._keep(self._displayed.feed(chunk) if self._displayed else chunk)
        if self._live:
            self._live.feed(chunk)

    def _keep(self, chunk: bytes) -> None:
        had_overflowed = self._overflowed
        self._total_bytes += len(chunk)
        if had_overflowed:
            self._file.write(chunk)
        elif self._overflowed:
            # Up to this chunk, the head and the tail together are the whole output.
            self._file.write(self._head + self._tail + chunk)
        head_room = self._half_limit - len(self._head)
        self._head += chunk[:head_room]
        self._tail = _append_bounded(self._tail, chunk[head_room:], self._half_limit)

    def close(self) -> None:
        if self._displayed:
            self._keep(self._displayed.rest())
        if self._live:
            self._live.close()
        self._file.close()

    def text(self) -> str:
        """Returns the output so far, with a note in place of any middle that is left out."""
        if not self._overflowed:
            return _readable(self._head + self._tail)
        head = _without_partial_last_line(self._head)
        tail = _without_partial_first_line(self._tail)
        left_out = self._total_bytes - len(head) - len(tail)
        note = f"[… {left_out:,} bytes left out; {self._where_saved()} …]"
        return f"{_readable(head)}\n{note}\n{_readable(tail)}"

    def _where_saved(self) -> str:
        """`Shell.saved_from` reads the path back out of these words."""
        file = self._file
        if file.path is None:
            return "the whole could not be saved"
        if file.size < self._total_bytes:
            return f"the first {file.size >> 20} MB are in {file.path}"
        return f"the whole output is in {file.path}"


class _DisplayedOutput:
    """Turns what a program sends to a terminal into the text that it leaves there."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished_code = ""
        self._has_news = False

    def feed(self, chunk: bytes) -> bytes:
        """Returns the text that can no longer change."""
        text = self._unfinished_code + self._decoder.decode(chunk)
        code = re.search(_UNFINISHED_CODE, text)
        self._unfinished_code = code[0] if code else ""
        self._screen.write(text.removesuffix(self._unfinished_code))
        self._has_news = True
        return self._screen.take_settled().encode()

    def rest(self) -> bytes:
        if not self._has_news:
            return b""
        self._has_news = False
        return self._screen.take_all().encode()


class _OverflowFile:
    """The file for an output that is too long to hold. The first write makes it."""

    def __init__(self, folder: Path, on_saved: Callable[[Path], None]) -> None:
        self.path: str | None = None
        """None before the first write, and after one that failed."""
        self.size = 0
        self._folder = folder
        self._on_saved = on_saved
        self._descriptor: int | None = None
        self._failed = False

    def write(self, chunk: bytes) -> None:
        if self._failed or self.size >= SAVED_LIMIT:
            return
        try:
            if self._descriptor is None:
                make_private(self._folder)
                self._descriptor, self.path = tempfile.mkstemp(".txt", "", self._folder)
            self.size += os.write(self._descriptor, chunk[: SAVED_LIMIT - self.size])
        except OSError:
            self._failed = True
            self.path = None

    def close(self) -> None:
        if self._descriptor is None:
            return
        os.close(self._descriptor)
        self._descriptor = None
        if self.path:
            self._on_saved(Path(self.path))


class _LiveOutput:
    """Passes output on as it comes, at a rate that a screen can follow."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._pending = b""
        self._dropped_some = False
        self._timer: asyncio.TimerHandle | None = None
        # A read can end mid-character, so the decoder must outlive the chunk.
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, chunk: bytes) -> None:
        if len(self._pending) + len(chunk) > LIVE_LIMIT:
            self._dropped_some = True
        self._pending = _append_bounded(self._pending, chunk, LIVE_LIMIT)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(LIVE_INTERVAL, self._flush)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._flush()

    def _flush(self) -> None:
        output = self._pending
        self._pending = b""
        self._timer = None
        if self._dropped_some:
            self._dropped_some = False
            self._decoder.reset()
            _, _, whole_lines = output.partition(b"\n")
            output = "\n…\n".encode() + (whole_lines or output)
        if output:
            self._on_text(self._decoder.decode(output))


def _append_bounded(buffer: bytes, chunk: bytes, limit: int) -> bytes:
    """Returns the last `limit` bytes of the two, without copying all of a large chunk."""
    return (buffer + chunk[-limit:])[-limit:]


def _without_partial_last_line(head: bytes) -> bytes:
    """Cuts at a line's end, unless that would lose much of what there is room for."""
    line_end = head.rfind(b"\n")
    return head[:line_end] if line_end > len(head) // 2 else head


def _without_partial_first_line(tail: bytes) -> bytes:
    """Cuts at a line's start, unless that would lose much of what there is room for."""
    line_end = tail.find(b"\n")
    return tail[line_end + 1 :] if 0 <= line_end < len(tail) // 2 else tail


def _readable(output: bytes) -> str:
    return clean(as_displayed(output.decode("utf-8", "replace"))).rstrip()
