"""The file that says what went wrong in Pilothouse itself. It is not a session's log.

Modules write to it through `logging.getLogger(__name__)`. It holds warnings and tracebacks, and
with `--debug` also requests and timings.

- Only the user can read the file, every record is redacted, and the file is rotated.
- Every Pilothouse process of one user appends to the same file, so none holds it open.
- A file that cannot be written stops nothing, and prints nothing.
- `open_debug_log` changes only the `pilothouse` logger, so it is safe in a program that uses our
  API. `capture_libraries` and `capture_stderr` change the whole process, which must be our own.
"""

import faulthandler
import io
import logging
import os
import sys
import threading
import traceback
from collections import deque
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Final
from weakref import WeakSet

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.base.text import one_line

LARGEST_FILE: Final = 5 << 20
OLD_FILES_KEPT: Final = 2
_FORMAT: Final = "%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"
_LONGEST_SUMMARY: Final = 200
_STDERR: Final = 2

_our_logger = logging.getLogger("pilothouse")
# A program that embeds us must not get our records, which its handlers would not redact.
_our_logger.propagate = False
_our_logger.addHandler(logging.NullHandler())

_redactors: WeakSet[Redactor] = WeakSet()
_recent_redactors: deque[Redactor] = deque(maxlen=8)
"""Kept alive, because an error that ends a session is logged after that session has closed."""


class _LogFile(RotatingFileHandler):
    """A private, rotated, redacted file that several processes share."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=LARGEST_FILE, backupCount=OLD_FILES_KEPT, delay=True)
        self.setFormatter(logging.Formatter(_FORMAT))
        self.serves_whole_process = False
        self.is_stderr = False
        self.last_write_failed = False

    def format(self, record: logging.LogRecord) -> str:
        return _redact(super().format(record))

    def emit(self, record: logging.LogRecord) -> None:
        self.last_write_failed = False
        super().emit(record)
        # Opened anew for each record, in case another process rotates the file meanwhile.
        if self.stream:
            stream = self.stream
            self.stream = None
            try:
                stream.close()
            except OSError:
                self.handleError(record)

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A full disk must not print tracebacks over the screen."""
        self.last_write_failed = True

    def _open(self) -> io.TextIOWrapper:
        descriptor = open_for_appending(Path(self.baseFilename))
        if self.is_stderr:
            # Or after a few rotations, a crash would be reported to a file that has been deleted.
            os.dup2(descriptor, _STDERR)
        return os.fdopen(descriptor, "a", encoding="utf-8", errors="backslashreplace")


class _LoggedStream(io.TextIOBase):
    """Stands in for `sys.stderr`, and logs whole lines, so that no secret is cut in two."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._logger = logging.getLogger("pilothouse.stderr")
        self._unfinished_line = ""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return _STDERR

    def write(self, text: str) -> int:
        lines, _, self._unfinished_line = (self._unfinished_line + text).rpartition("\n")
        if lines:
            self._logger.warning("%s", lines)
        return len(text)


def open_debug_log(path: Path, redactor: Redactor, *, debug: bool = False) -> None:
    """Sends Pilothouse's records to `path` from now on. The file is made by the first of them.

    After `capture_libraries` this only adds the redactor, and the process keeps its file and its
    level. So the log of the demo outlasts the scratch home that its session is in.
    """
    _redactors.add(redactor)
    _recent_redactors.append(redactor)
    file = _current_file()
    if file and file.serves_whole_process:
        return
    _our_logger.setLevel(logging.DEBUG if debug else logging.WARNING)
    if file and file.baseFilename == str(path):
        return
    if file:
        _our_logger.removeHandler(file)
        file.close()
    _our_logger.addHandler(_LogFile(path))


def capture_libraries() -> None:
    """Also logs the warnings of Python and of libraries. For a process that is our own."""
    if file := _current_file():
        file.serves_whole_process = True
        logging.getLogger().addHandler(file)
        logging.captureWarnings(capture=True)


def capture_stderr() -> None:
    """Also logs uncaught errors and all that Python prints to stderr. For a process with no screen.

    What native code writes to the descriptor cannot be redacted, and reaches the file as it is. A
    pipe would let us redact that too, but would lose the last words of a process that crashes.
    """
    if file := _current_file():
        file.is_stderr = True
        sys.stderr = _LoggedStream()
        sys.excepthook = lambda _kind, error, _traceback: report_bug(error, "the main thread")
        threading.excepthook = _report_thread_failure
        with suppress(OSError):
            faulthandler.enable(_STDERR)


def open_for_appending(path: Path) -> int:
    """Returns a descriptor of the file, which is made for the user alone if it is missing."""
    make_private(path.parent)
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def report_bug(error: BaseException, doing: str) -> str:
    """Logs an unexpected error with its traceback. Returns the one line to show the person."""
    _our_logger.error("Unexpected error in %s", doing, exc_info=error)
    description = "".join(traceback.format_exception_only(error))
    summary = one_line(_redact(description), _LONGEST_SUMMARY)
    request = f"Pilothouse hit a bug ({summary}). Please report it"
    file = _current_file()
    if file is None:
        return f"{request}."
    if file.last_write_failed:
        return f"{request}. The details could not be saved to {file.baseFilename}"
    return f"{request} with {file.baseFilename}"


def _report_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
        report_bug(failure.exc_value, "a thread")


def _redact(text: str) -> str:
    for redactor in list(_redactors):
        text = redactor.redact(text)
    return text


def _current_file() -> _LogFile | None:
    files = (handler for handler in _our_logger.handlers if isinstance(handler, _LogFile))
    return next(files, None)
