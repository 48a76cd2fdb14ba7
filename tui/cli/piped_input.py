"""Reads what is piped to `pilothouse run`.

Many callers leave stdin open and never write to it. So a run that has other work to do waits only
a while for the first byte. Once a producer has begun, it is waited for however slow it is, because
half of a diff or a log would pass for the whole.
"""

import os
import select
import sys
from typing import Final

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.commands.turns import LONGEST_MESSAGE
from pilothouse.tui.cli.printing import print_to_stderr

PATIENCE_SECONDS: Final = 10.0
_MOST_BYTES: Final = 4 * (LONGEST_MESSAGE + 1)
"""No encoding takes more than four bytes for a character, or for its byte order mark."""
_READ_BYTES: Final = 1 << 20
_TOO_LONG: Final = (
    f"The piped input is over {LONGEST_MESSAGE:,} characters. Save it and name the file instead."
)


def read_piped_input(*, is_needed: bool, patience: float = PATIENCE_SECONDS) -> str:
    """Returns stdin's text, or none from a terminal. Input that `is_needed` is always awaited."""
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    descriptor = sys.stdin.fileno()
    if not _is_readable(descriptor, patience):
        if not is_needed:
            print_to_stderr(
                f"Nothing was piped in {patience:g} s, so the run goes on without it. "
                "To skip this wait, add </dev/null. For a slow command, save its output first."
            )
            return ""
        print_to_stderr("There is no prompt, so waiting for piped input.")
        _is_readable(descriptor, None)

    decoded = decode_text(_read_to_end(descriptor, patience))
    if decoded is None:
        raise UserError("The piped input is not text. Save it, and name the file instead.")
    text, _encoding = decoded
    if len(text) > LONGEST_MESSAGE:
        raise UserError(_TOO_LONG)
    return text.strip()


def _read_to_end(descriptor: int, patience: float) -> bytes:
    data = bytearray()
    timeout: float | None = patience
    while len(data) <= _MOST_BYTES:
        if not _is_readable(descriptor, timeout):
            print_to_stderr("Waiting for the rest of the piped input.")
            timeout = None
            continue
        try:
            piece = os.read(descriptor, _READ_BYTES)
        except OSError as error:
            if not data:
                return b""  # `nohup` leaves a stdin that is open only for writing.
            raise UserError(f"The piped input broke off: {error.strerror}. Try again.") from None
        if not piece:
            return bytes(data)
        data += piece
    raise UserError(_TOO_LONG)


def _is_readable(descriptor: int, timeout: float | None) -> bool:
    readable, _, _ = select.select([descriptor], [], [], timeout)
    return bool(readable)
