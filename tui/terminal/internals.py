"""All use of Textual's private parts, which any new minor version may change."""

import select
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty
from types import SimpleNamespace
from typing import Any, Final

from textual import events
from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers import linux_driver
from textual.drivers._writer_thread import WriterThread
from textual.message import Message
from textual.screen import Screen
from textual.worker import WorkerFailed

from pilothouse.tui.terminal.plain_pastes import Pasted, PasteFinder

_STDIN: Final = 0
_WRITE_UNTIL_STOPPED: Final = WriterThread.run


class CrashKeepingApp(App[str]):
    """An app that closes on an unexpected error as usual, but leaves it to its caller to report.

    Textual would print the traceback with every local variable, keys and tokens among them.
    """

    crash: BaseException | None = None
    """The first unexpected error."""

    def _handle_exception(self, error: Exception) -> None:
        if self.crash is None:
            self.crash = error.error if isinstance(error, WorkerFailed) else error
        super()._handle_exception(error)
        self._exit_renderables.clear()


def write_to_terminal(app: App[Any], codes: str) -> None:
    """Sends escape codes straight to the terminal, if there is one."""
    if app._driver and not app.is_headless:
        app._driver.write(codes)


def add_later_mode(app: App[Any], mode: str, screen: Screen[Any]) -> None:
    """Adds a mode that is about to be shown, in an app that is running.

    A new screen gets the present styles as it mounts. Textual would still take them for stale, and
    parse every style sheet again, twice.
    """
    screen._css_update_count = app._css_update_count
    app.add_mode(mode, lambda: screen)


def forget_removed_widgets(app: App[Any]) -> None:
    """A text area watches the theme, and Textual keeps each one until the theme next changes."""
    for watchers in getattr(app, "__watchers", {}).values():
        watchers[:] = [(widget, callback) for widget, callback in watchers if not widget._closing]


def outlast_closed_terminal() -> None:
    """Lets the app end after its terminal has closed.

    Textual's writer dies on the first write that fails. Its queue then fills, and the next write
    would block the app for ever.
    """

    def run(writer: WriterThread) -> None:
        try:
            _WRITE_UNTIL_STOPPED(writer)
        except OSError:
            writer._queue.maxsize = sys.maxsize
            with suppress(Empty):
                writer._queue.get_nowait()  # Wakes a write that is blocked already.

    WriterThread.run = run  # type: ignore[method-assign, assignment]


def learn_plain_pastes(is_command: Callable[[str], bool]) -> None:
    """Teaches Textual's parser the pastes that a terminal does not mark.

    `is_command` is asked of a line that starts with a slash, in the thread that reads the terminal.
    """

    def has_more_within(seconds: float) -> bool:
        readable, _, _ = select.select([_STDIN], [], [], seconds)
        return bool(readable)

    class PasteFindingParser(XTermParser):
        """Gives a burst of lines as one paste."""

        def __init__(self, debug: bool = False) -> None:
            super().__init__(debug)
            self._paste_finder = PasteFinder(has_more_within, is_command)

        def feed(self, data: str) -> Iterator[Message]:
            for part in self._paste_finder.feed(data):
                if isinstance(part, Pasted):
                    yield events.Paste(part.text)
                else:
                    yield from super().feed(part)

    driver_module: Any = linux_driver
    driver_module.XTermParser = PasteFindingParser


def learn_alt_enter() -> None:
    """Teaches Textual's parser Alt+Enter.

    Most terminals send it as Esc and Enter, which Textual would take for a plain Enter.
    """
    sequences: Any = ANSI_SEQUENCES_KEYS
    sequences["\x1b\r"] = (SimpleNamespace(value="alt+enter"),)
