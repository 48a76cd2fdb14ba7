"""Lends the terminal to a program that may prompt, such as git for a passphrase."""

import os
import subprocess
import sys
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from textual.app import App, SuspendNotSupported

from pilothouse.tui.terminal.job_control import line_mode, outlasting_ctrl_c

_CANNOT_START: Final = 127
_NO_TERMINAL: Final = "This terminal cannot be lent to another program."
_POLL_SECONDS: Final = 0.05


def run_in_terminal(
    app: App[Any], argv: Sequence[str], cwd: Path, env: Mapping[str, str], reason: str
) -> tuple[int, str]:
    """Returns the exit code, and what the program printed, which the person has seen as well."""
    if not os.isatty(0):
        return _CANNOT_START, _NO_TERMINAL
    env = {**env, "GPG_TTY": os.ttyname(0)}
    try:
        with outlasting_ctrl_c(), app.suspend(), line_mode():
            _show(f"\n{reason} Ctrl+C stops it.\n".encode())
            outcome = _run(argv, cwd, env)
            # What is left of a mistimed passphrase must not land in the message.
            termios.tcflush(0, termios.TCIFLUSH)
            return outcome
    except (SuspendNotSupported, termios.error):
        return _CANNOT_START, _NO_TERMINAL


def _run(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> tuple[int, str]:
    try:
        process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        return _CANNOT_START, f"{argv[0]} cannot start ({error.strerror})"
    assert process.stdout is not None
    pipe = process.stdout.fileno()
    os.set_blocking(pipe, False)
    output = bytearray()
    with process:
        # Not to the end of the pipe, which a daemon that a hook started may hold open.
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            output += _pass_on(pipe)
        output += _pass_on(pipe)
    return process.returncode, output.decode(errors="replace")


def _pass_on(pipe: int) -> bytes:
    chunk = b""
    with suppress(BlockingIOError):
        chunk = os.read(pipe, 1 << 20)
    _show(chunk)
    return chunk


def _show(data: bytes) -> None:
    if sys.__stdout__:
        sys.__stdout__.buffer.write(data)
        sys.__stdout__.flush()
