"""Writes to the terminal, in place of Textual's writer, which hands every write to a thread.

- A write goes out at once if the terminal takes it. Waking a thread costs more than a key's echo.
- What the terminal does not take goes to the thread, and so does all that follows until the thread
  has caught up. The order is kept, and the app waits only for a terminal that is far behind.
- A frame between the marks of synchronised output is one write.
- Once the terminal has closed, writes are dropped, so that the app can still end.
"""

import os
import select
import threading
from contextlib import suppress
from queue import Queue
from typing import Final, TextIO

_FRAME_START: Final = "\x1b[?2026h"
_FRAME_END: Final = "\x1b[?2026l"
_MOST_QUEUED_WRITES: Final = 10


class TerminalWriter(threading.Thread):
    """The terminal's output, from `start` until `stop`. Any thread may write."""

    def __init__(self, file: TextIO) -> None:
        super().__init__(daemon=True, name="terminal output")
        self._file = file
        self._nonblocking = _open_nonblocking(file)
        self._queue: Queue[bytes | None] = Queue(_MOST_QUEUED_WRITES)
        self._lock = threading.RLock()  # A signal's handler may write during a write.
        self._held = ""

    def write(self, text: str) -> None:
        with self._lock:
            self._held += text
            if text == _FRAME_END or not self._held.startswith(_FRAME_START):
                self._send_held()

    def flush(self) -> None:
        """Textual may call this. Only a frame is ever held back, and only until its end."""

    def stop(self) -> None:
        """Returns when all has been written."""
        with self._lock:
            self._send_held()
            if self._nonblocking is not None:
                os.close(self._nonblocking)
                self._nonblocking = None
        if self.is_alive():
            self._queue.put(None)
            self.join()

    def run(self) -> None:
        while (data := self._queue.get()) is not None:
            with suppress(OSError):
                self._write_all(data)
            self._queue.task_done()

    def _write_all(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._file.fileno(), data) :]
            except BlockingIOError:  # Another program has left the terminal in that mode.
                select.select([], [self._file], [])

    def _send_held(self) -> None:
        data = self._held.encode(self._file.encoding, "backslashreplace")
        self._held = ""
        if self._nonblocking is not None and not self._queue.unfinished_tasks:
            with suppress(OSError):
                data = data[os.write(self._nonblocking, data) :]
        if data and self.is_alive():
            self._queue.put(data)


def _open_nonblocking(file: TextIO) -> int | None:
    """Opens the terminal anew, because the file shares its mode with the shell.

    Returns None if that is not allowed, as after `su`, or if the file is no terminal.
    """
    try:
        return os.open(os.ttyname(file.fileno()), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return None
