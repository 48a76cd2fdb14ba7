"""Takes any amount of output in bounded memory: its head, its tail, and the whole in a file."""

import asyncio
import codecs
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.text import as_displayed, clean

SAVED_LIMIT: Final = 64 << 20
LIVE_INTERVAL: Final = 0.05
LIVE_LIMIT: Final = 16 << 10
"""Bytes that a watcher gets in each interval. The newest win."""


class Capture:
    def __init__(
        self,
        limit: int,
        folder: Path,
        on_text: Callable[[str], None] | None = None,
        on_saved: Callable[[Path], None] = lambda _: None,
    ) -> None:
        self._on_saved = on_saved
        self._half, self._folder, self._on_text = limit // 2, folder, on_text
        self._head = self._tail = self._live = b""
        self._total = self._saved = 0
        self._file: int | None = None
        self._path: str | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._thinned = False
        # A read can end mid-character, so the decoder must outlive the chunk.
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @property
    def saved(self) -> str | None:
        return self._path

    def feed(self, chunk: bytes) -> None:
        before, self._total = self._total, self._total + len(chunk)
        if self._total > 2 * self._half:
            self._save(self._head + self._tail + chunk if before <= 2 * self._half else chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:][-self._half :])[-self._half :]
        if self._on_text:
            self._thinned |= len(self._live) + len(chunk) > LIVE_LIMIT
            self._live = (self._live + chunk[-LIVE_LIMIT:])[-LIVE_LIMIT:]
            if self._timer is None:
                self._timer = asyncio.get_running_loop().call_later(LIVE_INTERVAL, self._show)

    def _save(self, chunk: bytes) -> None:
        if self._saved >= SAVED_LIMIT:
            return
        try:
            if self._file is None:
                make_private(self._folder)
                self._file, self._path = tempfile.mkstemp(".txt", "", self._folder)
            self._saved += os.write(self._file, chunk[: SAVED_LIMIT - self._saved])
        except OSError:
            self._saved, self._path = SAVED_LIMIT, None

    def _show(self) -> None:
        live, self._live, self._timer = self._live, b"", None
        if self._thinned:
            self._decoder.reset()
            live, self._thinned = "\n…\n".encode() + (live.partition(b"\n")[2] or live), False
        if self._on_text and live:
            self._on_text(self._decoder.decode(live))

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._show()
        if self._file is not None:
            os.close(self._file)
            self._file = None
            if self._path:
                self._on_saved(Path(self._path))

    def text(self) -> str:
        if self._total <= 2 * self._half:
            return _readable(self._head + self._tail)
        head, tail = self._head, self._tail
        # Cut at line ends, unless that would lose much of what there is room for.
        if (end := head.rfind(b"\n")) > len(head) // 2:
            head = head[:end]
        if 0 <= (start := tail.find(b"\n")) < len(tail) // 2:
            tail = tail[start + 1 :]
        if self._path is None:
            whole = "the whole could not be saved"
        elif self._saved < self._total:
            whole = f"the first {self._saved >> 20} MB are in {self._path}"
        else:
            whole = f"the whole output is in {self._path}"
        left_out = self._total - len(head) - len(tail)
        return f"{_readable(head)}\n[… {left_out:,} bytes left out; {whole} …]\n{_readable(tail)}"


def _readable(output: bytes) -> str:
    return clean(as_displayed(output.decode("utf-8", "replace"))).rstrip()
