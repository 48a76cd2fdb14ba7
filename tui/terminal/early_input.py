"""Reads the terminal, and shows a stand-in for the screen, while Textual loads.

- A thread reads and draws, since the main one is importing.
- Nothing is acted on here. All input is kept, and Textual gets it before any that comes later. So
  a key does just what it would have done a moment later.
- Input is kept in the bursts in which it came, since that is how an unmarked paste is told from
  typing, and Esc from the start of a sequence.
- Textual takes over the alternate screen as it is, and leaves it in the end. If it never starts,
  `reading` leaves it.
"""

import codecs
import os
import select
import shutil
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Final, Protocol

from pilothouse.tui.terminal.plain_pastes import Pasted, PasteFinder, has_input_within

ESCAPE: Final = "\x1b"
READ_BYTES: Final = 4096

_STDIN: Final = 0
_STDOUT: Final = 1
# The alternate screen, no cursor, no wrapping, and marks around pastes.
_ENTER: Final = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
_LEAVE: Final = "\x1b[?2004l\x1b[?7h\x1b[?1049l\x1b[?25h"
_RESIZE_POLL_SECONDS: Final = 0.05
_ESCAPE_SECONDS: Final = 0.05
_GIVE_UP: Final = "\x03" * 3
"""Two of Ctrl+C quit once Textual is there. A third does not wait for that."""


class EarlyScreen(Protocol):
    """What shows until Textual's first frame."""

    def feed(self, part: str | Pasted) -> None: ...

    def draw(self, width: int, height: int) -> list[str]:
        """Returns each row of the screen, with its escape codes."""


class EarlyInput:
    """Owns the terminal from the start of `reading` until `hand_over`."""

    def __init__(self, stand_in: EarlyScreen) -> None:
        self.bursts: list[str] = []
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        """The next reader goes on with it, since a read can end mid-character."""
        self.modes_before = termios.tcgetattr(_STDIN)
        self.is_handed_over = False
        self._stand_in = stand_in
        self._paste_finder = PasteFinder(has_input_within, is_command=lambda _: False)
        self._shown: set[tuple[int, str]] = set()
        self._size: os.terminal_size | None = None
        self._stop_reader, self._stop_writer = os.pipe()
        self._thread = threading.Thread(target=self._run, name="early-input", daemon=True)

    @contextmanager
    def reading(self) -> Iterator[None]:
        raw = list(self.modes_before)
        raw[tty.IFLAG] &= ~(termios.ICRNL | termios.IXON)
        raw[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO | termios.ISIG | termios.IEXTEN)
        usual_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        # A parent such as a script's background job may have left it ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            termios.tcsetattr(_STDIN, termios.TCSANOW, raw)
            _write(_ENTER)
            self._paint()
            self._thread.start()
            yield
        finally:
            self._stop()
            os.close(self._stop_reader)
            os.close(self._stop_writer)
            with suppress(OSError, termios.error):  # The terminal may have closed.
                if not self.is_handed_over:
                    _write(_LEAVE)
                termios.tcsetattr(_STDIN, termios.TCSANOW, self.modes_before)
            signal.signal(signal.SIGTERM, usual_handler)

    def hand_over(self) -> None:
        """Stops reading and drawing, and leaves the screen as it is."""
        self._stop()
        self.is_handed_over = True

    def _stop(self) -> None:
        if self._thread.is_alive():
            os.write(self._stop_writer, b".")
            self._thread.join()

    def _run(self) -> None:
        sources = [_STDIN, self._stop_reader]
        with suppress(OSError, EOFError):  # The terminal has closed.
            while True:
                readable, _, _ = select.select(sources, [], [], _RESIZE_POLL_SECONDS)
                if self._stop_reader in readable:
                    return
                if readable:
                    self._read_burst()
                self._paint()

    def _read_burst(self) -> None:
        burst = ""
        parts: list[str | Pasted] = []
        while not parts or (burst.endswith(ESCAPE) and has_input_within(_ESCAPE_SECONDS)):
            data = os.read(_STDIN, READ_BYTES)
            if not data:
                raise EOFError
            piece = self.decoder.decode(data)
            burst += piece
            parts = self._paste_finder.feed(piece)
            for part in parts:
                self._stand_in.feed(part)
        if burst:
            self.bursts.append(burst)
        if "".join(self.bursts[-len(_GIVE_UP) :]).endswith(_GIVE_UP):
            os.kill(os.getpid(), signal.SIGINT)

    def _paint(self) -> None:
        """Writes the rows that have changed."""
        size = shutil.get_terminal_size()
        if size != self._size:
            self._size = size
            self._shown = set()
        rows = set(enumerate(self._stand_in.draw(size.columns, size.lines), start=1))
        _write("".join(f"\x1b[{number};1H{row}" for number, row in sorted(rows - self._shown)))
        self._shown = rows


def _write(text: str) -> None:
    data = text.encode(errors="replace")
    while data:
        data = data[os.write(_STDOUT, data) :]
