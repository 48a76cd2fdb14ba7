"""Stops the workbench as a job of its shell, until `fg`.

- The whole process group stops, so that a launcher such as `uv run` hands the terminal back too.
  The engine is in a session of its own, and goes on.
- The signal is SIGTSTP, which the kernel drops if no shell is there to continue the job. Textual's
  own handler would send SIGSTOP, and leave such a terminal stuck for good.
- After `bg`, the first change to the terminal stops the job again.
- A stopped job cannot run a handler, so `kill` and a hang-up end it outright. The caller saves
  first.
"""

import os
import signal
import sys
import termios
import tty
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Final

from textual.app import App

_SAVE_AND_CLEAR_TITLE: Final = "\x1b[22;2t\x1b]2;\x07"
_RESTORE_TITLE: Final = "\x1b[23;2t"

_Handler = Callable[..., object] | signal.Handlers


def suspend(app: App[Any], farewell: str) -> bool:
    """Returns once the job is in the foreground again, or False if it could not be stopped."""
    if app.is_headless:
        return False
    continuations = []
    handlers: dict[int, _Handler] = {
        signal.SIGCONT: lambda *_: continuations.append(True),
        signal.SIGTSTP: signal.SIG_DFL,
        signal.SIGTTOU: signal.SIG_DFL,
        signal.SIGTERM: signal.SIG_DFL,
        signal.SIGHUP: signal.SIG_DFL,
    }
    with app.suspend(), _handling(handlers), suppress(OSError, termios.error), line_mode():
        print(f"{_SAVE_AND_CLEAR_TITLE}{farewell}", flush=True)
        os.killpg(os.getpgrp(), signal.SIGTSTP)
        print(_RESTORE_TITLE, end="", flush=True)
    return bool(continuations)


def outlasting_ctrl_c() -> AbstractContextManager[None]:
    """Leaves Ctrl+C to the program that has the terminal."""
    # The program would inherit SIG_IGN, but it does not inherit a handler.
    return _handling({signal.SIGINT: lambda *_: None})


@contextmanager
def _handling(handlers: Mapping[int, _Handler]) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def line_mode() -> Iterator[None]:
    """Turns echo and line editing back on, since not every shell does that for itself."""
    terminal = sys.stdin.fileno()
    held = termios.tcgetattr(terminal)
    usual = list(held)
    usual[tty.IFLAG] |= termios.ICRNL
    usual[tty.LFLAG] |= termios.ICANON | termios.ECHO
    termios.tcsetattr(terminal, termios.TCSANOW, usual)
    yield
    termios.tcsetattr(terminal, termios.TCSANOW, held)
