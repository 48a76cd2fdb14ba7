"""The file that says what went wrong in Pilothouse itself. It is not a session's log.

Modules write to it through `logging.getLogger(__name__)`. It holds warnings and tracebacks, and
with `--debug` also requests and timings. Only the user can read it, secrets are redacted, and it
is rotated. Every Pilothouse process of one user appends to the same file.
"""

import logging
import os
import traceback
from io import TextIOWrapper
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

_our_logger = logging.getLogger("pilothouse")
# A program that embeds us must not get our records, which its handlers would not redact.
_our_logger.propagate = False
_our_logger.addHandler(logging.NullHandler())
_redactors: WeakSet[Redactor] = WeakSet()


class _PrivateFile(RotatingFileHandler):
    """A rotated, redacted file that several processes share."""

    def __init__(self, path: Path, redactor: Redactor) -> None:
        super().__init__(path, maxBytes=LARGEST_FILE, backupCount=OLD_FILES_KEPT, delay=True)
        self.setFormatter(logging.Formatter(_FORMAT))
        self.first_redactor = redactor
        """Held here so that what it knows stays hidden after its session has closed."""

    def format(self, record: logging.LogRecord) -> str:
        return _redacted(super().format(record))

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        # Opened anew for each record, in case another process rotates the file meanwhile.
        if self.stream:
            stream = self.stream
            self.stream = None
            try:
                stream.close()
            except OSError:
                self.handleError(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk must not print tracebacks over the screen."""

    def _open(self) -> TextIOWrapper:
        descriptor = open_for_appending(Path(self.baseFilename))
        return os.fdopen(descriptor, "a", encoding="utf-8", errors="backslashreplace")


def open_debug_log(path: Path, redactor: Redactor, *, debug: bool = False) -> None:
    """Sends Pilothouse's records to `path` from now on. The file is made by the first of them."""
    _redactors.add(redactor)
    _our_logger.setLevel(logging.DEBUG if debug else logging.WARNING)
    current = _current_file()
    if current and current.baseFilename == str(path):
        return
    if current:
        _our_logger.removeHandler(current)
        current.close()
    _our_logger.addHandler(_PrivateFile(path, redactor))


def capture_libraries() -> None:
    """Also logs the warnings of Python and of libraries. For a process that is our own."""
    if file := _current_file():
        logging.getLogger().addHandler(file)
        logging.captureWarnings(True)


def open_for_appending(path: Path) -> int:
    make_private(path.parent)
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def report_bug(error: BaseException, doing: str) -> str:
    """Logs an unexpected error with its traceback. Returns the one line to show the person."""
    _our_logger.error("Unexpected error in %s", doing, exc_info=error)
    summary = one_line(_redacted(traceback.format_exception_only(error)[0]), 200)
    file = _current_file()
    where = f" with {file.baseFilename}" if file else "."
    return f"Pilothouse hit a bug ({summary}). Please report it{where}"


def _redacted(text: str) -> str:
    for redactor in list(_redactors):
        text = redactor.redact(text)
    return text


def _current_file() -> _PrivateFile | None:
    files = (handler for handler in _our_logger.handlers if isinstance(handler, _PrivateFile))
    return next(files, None)
