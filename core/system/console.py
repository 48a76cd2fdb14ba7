"""What a program's input and output are connected to.

| Kind | Output | Input |
|---|---|---|
| `pipe` | A pipe, which is several times as fast as a terminal | None |
| `display` | A terminal, so the program uses colour and knows its width | None |
| `interactive` | A terminal | The same terminal, which also controls the program |

A `display` does not control the program and cannot be read, so whatever asks for a password or a
key fails at once, as it does with a pipe.

An `interactive` program must lead a session of its own *inside* any sandbox. Otherwise Ctrl+C
would reach the sandbox's own process, and end everything in it.
"""

import asyncio
import fcntl
import os
import struct
import subprocess
import sys
import termios
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.base.screen import HEIGHT, Screen

Kind = Literal["pipe", "display", "interactive"]

# It is fixed now, because Pilothouse may be installed in the workspace, where a command writes.
PYTHON: Final = os.path.realpath(sys.executable)
_COLUMNS_UNWATCHED: Final = 120
_FEWEST_COLUMNS: Final = 40
_MOST_COLUMNS: Final = 500
_LONGEST_LINE: Final = 4095 if sys.platform == "linux" else 1023
"""In bytes. A terminal that collects whole lines drops the rest of a longer one."""
_READ_BYTES: Final = 1 << 20
_MOST_LAST_READS: Final = 64
_WRITE_PAUSE: Final = 0.01
_TERMINAL_VARIABLES: Final = {
    "TERM": "xterm-256color",
    # For a program that starts less by name, whatever PAGER says: show the end, and quit.
    "LESS": "-FRX +Gq",
    "PYTHON_BASIC_REPL": "1",
    # What the model types is kept out of the user's histories, and theirs from the model.
    "HISTFILE": "",
    "PYTHON_HISTORY": "/nonexistent/history",  # An empty one would mean the usual file.
    "NODE_REPL_HISTORY": "",
}
_TAKE_TERMINAL: Final = """
import fcntl, os, signal, sys, termios
if os.getsid(0) != os.getpid():
    os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


class Window:
    """The place where a client shows commands' output. A session's terminals are as wide as it."""

    def __init__(self) -> None:
        self.columns = _COLUMNS_UNWATCHED
        self.is_shown = False
        self.consoles: set[Console] = set()

    def resize(self, columns: int) -> None:
        self.columns = min(max(columns, _FEWEST_COLUMNS), _MOST_COLUMNS)
        self.is_shown = True
        for console in self.consoles:
            console.fit_window()


class Console:
    """Our end of one program's input and output."""

    def __init__(
        self, kind: Kind = "pipe", window: Window | None = None, *, may_outlive_us: bool = False
    ) -> None:
        self.kind = kind
        self.may_outlive_us = may_outlive_us
        self.screen = None if kind == "pipe" else Screen(takes_input=kind == "interactive")
        self.descriptor: int | None = None
        """None unless the program is running."""
        self.group = 0
        """The process group that the program was started in."""
        self.mark = ""
        """The watchdog's mark on the program."""
        self.is_handed_over = False
        """Another process reads the output now, and the program is to be left running."""
        self._window = window or Window()

    @property
    def groups(self) -> set[int]:
        """The program's process group, and the one that has the terminal."""
        return {self.group, self._foreground_group()} - {0}

    @property
    def folder(self) -> Path | None:
        """The working folder of whatever has the terminal. Only Linux tells."""
        with suppress(OSError):
            return Path(f"/proc/{self._foreground_group()}/cwd").readlink()
        return None

    def command_line(self, argv: Sequence[str]) -> Sequence[str]:
        if self.kind == "interactive":
            return [PYTHON, "-I", "-S", "-c", _TAKE_TERMINAL, *argv]
        return argv

    def environment(self, env: Mapping[str, str]) -> Mapping[str, str]:
        if self.kind == "pipe":
            return env
        # These two would beat the terminal's own size.
        inherited = {name: env[name] for name in env if name not in ("COLUMNS", "LINES")}
        return inherited | _TERMINAL_VARIABLES

    @contextmanager
    def open(self, stdin: int = subprocess.DEVNULL) -> Iterator[tuple[int, int]]:
        """Gives the program's input and output. Raises `OSError`."""
        with ExitStack() as stack:
            ours, theirs = os.pipe() if self.kind == "pipe" else os.openpty()
            # Their end stays open too, because macOS drops unread output when a terminal closes.
            stack.callback(os.close, theirs)
            stack.callback(os.close, ours)
            stack.callback(self._forget_descriptor)
            os.set_blocking(ours, False)
            self.descriptor = ours
            if self.kind != "pipe":
                _leave_output_as_written(theirs)
                self._window.consoles.add(self)
                self.fit_window()
            if self.kind == "display":
                theirs = os.open(os.ttyname(theirs), os.O_WRONLY | os.O_NOCTTY)
                stack.callback(os.close, theirs)
            yield (theirs if self.kind == "interactive" else stdin), theirs

    @contextmanager
    def reading(self, sink: Callable[[bytes], object]) -> Iterator[None]:
        """Hands the output to `sink` during the block, and then what is left of it."""
        descriptor = self.descriptor
        assert descriptor is not None
        loop = asyncio.get_running_loop()

        def read() -> bool:
            if self.is_handed_over:
                return False
            try:
                chunk = os.read(descriptor, _READ_BYTES)
            except BlockingIOError:
                return False
            except OSError:
                chunk = b""  # A terminal that was hung up.
            if chunk:
                sink(chunk)
            else:
                loop.remove_reader(descriptor)
            return bool(chunk)

        loop.add_reader(descriptor, read)
        try:
            yield
        finally:
            loop.remove_reader(descriptor)
            # One read empties a pipe, but a terminal gives 4 KB at a time.
            for _ in range(1 if self.kind == "pipe" else _MOST_LAST_READS):
                if not read():
                    break

    def fit_window(self) -> None:
        assert self.descriptor is not None and self.screen is not None
        self.screen.columns = self._window.columns
        size = struct.pack("HHHH", HEIGHT, self._window.columns, 0, 0)
        with suppress(OSError):
            fcntl.ioctl(self.descriptor, termios.TIOCSWINSZ, size)

    def would_cut(self, line: bytes) -> bool:
        """Whether the terminal would drop the end of this line."""
        if self.descriptor is None or len(line) <= _LONGEST_LINE:
            return False
        _, _, _, local_flags, *_ = termios.tcgetattr(self.descriptor)
        return bool(local_flags & termios.ICANON)

    async def type(self, keys: bytes) -> None:
        """Waits while the program does not read. Returns early if it ends."""
        while keys and self.descriptor is not None:
            try:
                keys = keys[os.write(self.descriptor, keys) :]
            except BlockingIOError:
                await asyncio.sleep(_WRITE_PAUSE)

    def _foreground_group(self) -> int:
        if self.kind == "interactive" and self.descriptor is not None:
            with suppress(OSError):
                group = os.tcgetpgrp(self.descriptor)
                return group if group > 1 else 0
        return 0

    def _forget_descriptor(self) -> None:
        self.descriptor = None
        self._window.consoles.discard(self)


def _leave_output_as_written(terminal: int) -> None:
    """By default a terminal adds a carriage return to each line, which is slow."""
    input_flags, output_flags, *others = termios.tcgetattr(terminal)
    attributes = [input_flags, output_flags & ~termios.OPOST, *others]
    termios.tcsetattr(terminal, termios.TCSANOW, attributes)
