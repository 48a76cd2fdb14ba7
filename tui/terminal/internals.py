"""All use of Textual's private parts, which any new minor version may change."""

import codecs
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile
from types import SimpleNamespace
from typing import Any, Final

from rich.console import Console, RenderableType
from textual import constants, events
from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._compositor import CompositorUpdate
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.driver import Driver
from textual.drivers import linux_driver
from textual.geometry import Offset, Region
from textual.message import Message
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget
from textual.worker import WorkerFailed

from pilothouse.tui.terminal.early_input import ESCAPE, READ_BYTES, EarlyInput
from pilothouse.tui.terminal.plain_pastes import Pasted, PasteFinder, has_input_within
from pilothouse.tui.terminal.writer import TerminalWriter

_ENTER_ALTERNATE_SCREEN: Final = "\x1b[?1049h"
_INPUT_POLL_SECONDS: Final = 0.1
_RESUME_ON_SIGCONT: Final = linux_driver.LinuxDriver._sigcont_application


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


class TakingOverApp(CrashKeepingApp):
    """An app that can take the terminal over from an `EarlyInput`, and notices when it closes.

    It shows no frame until it has acted on the early keys, or their text would blink.
    """

    _early_input: EarlyInput | None = None
    _holds_frames = False

    def take_over_from(self, early_input: EarlyInput) -> None:
        """Call it before `run`."""
        self._early_input = early_input

    def save_and_exit(self) -> None:
        """Called when the terminal has closed, which does not always bring a SIGHUP."""
        raise NotImplementedError

    def _build_driver(
        self, headless: bool, inline: bool, mouse: bool, size: tuple[int, int] | None
    ) -> Driver:
        if headless:
            return super()._build_driver(headless, inline, mouse, size)
        if self._early_input is None:
            return _Driver(self)
        self._holds_frames = True
        return _TakingOverDriver(self, self._early_input, self._show_frames_once_laid_out)

    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        if not self._holds_frames:
            super()._display(screen, renderable)

    def _show_frames_once_laid_out(self) -> None:
        # The first layout gives a text area its width, and only the second its height.
        widget = self.focused or self.screen
        widget.call_after_refresh(widget.call_after_refresh, self._show_frames)

    def _show_frames(self) -> None:
        self._holds_frames = False
        self.screen.refresh()


class _Driver(linux_driver.LinuxDriver):
    """Reads the terminal. Textual's reader spins once that has closed, and dies of a stray byte."""

    def __init__(self, app: TakingOverApp) -> None:
        super().__init__(app)
        self._on_closed = app.save_and_exit
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def run_input_thread(self) -> None:
        """Textual starts this anew after each suspension."""
        driver_module: Any = linux_driver
        parser = driver_module.XTermParser()
        self._replay(parser)
        while not self.exit_event.is_set():
            if has_input_within(_INPUT_POLL_SECONDS):
                data = self._read()
                if not data:
                    self.send_message(events.Callback(self._on_closed))
                    return
                if text := self._decoder.decode(data):
                    self._deliver(parser.feed(text))
            self._deliver(parser.tick())
        # As Textual does, so that the mouse's last reports are dropped and do not reach the shell.
        time.sleep(_INPUT_POLL_SECONDS)

    def _replay(self, parser: Any) -> None:
        """Feeds in what was read earlier. A sequence may lie across that and the rest."""

    def _read(self) -> bytes:
        """Returns nothing if the terminal has closed."""
        try:
            return os.read(self.fileno, READ_BYTES)
        except OSError:
            return b""

    def _deliver(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.process_message(message)


class _TakingOverDriver(_Driver):
    """Starts on the screen that an `EarlyInput` has drawn, and with the input that it has read."""

    def __init__(
        self, app: TakingOverApp, early_input: EarlyInput, after_early_keys: Callable[[], None]
    ) -> None:
        super().__init__(app)
        self._decoder = early_input.decoder
        self._early_input = early_input
        self._after_early_keys = after_early_keys
        self._is_taking_over = False
        self._has_replayed = False

    def start_application_mode(self) -> None:
        """Textual also calls this after each suspension."""
        self._is_taking_over = not self._early_input.is_handed_over
        self._early_input.hand_over()
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if self._is_taking_over:
            self.attrs_before = self._early_input.modes_before
            self._is_taking_over = False

    def write(self, data: str) -> None:
        # Entering the alternate screen again would clear it.
        if not (self._is_taking_over and data == _ENTER_ALTERNATE_SCREEN):
            super().write(data)

    def _replay(self, parser: Any) -> None:
        if self._has_replayed:
            return
        self._has_replayed = True
        parser.is_replaying = True
        for burst in self._early_input.bursts:
            self._deliver(parser.feed(burst))
            if burst.endswith(ESCAPE):  # Only a pause makes it the Esc key.
                time.sleep(constants.ESCAPE_DELAY)
                self._deliver(parser.tick())
        parser.is_replaying = False
        self.send_message(events.Callback(self._after_early_keys))


class _RowsUpdate(CompositorUpdate):
    """Some rows of one widget, by their numbers within it, for `App._display`."""

    def __init__(self, origin: Offset, rows: Mapping[int, Strip]) -> None:
        self._origin = origin
        self._rows = rows

    def render_segments(self, console: Console) -> str:
        left, top = self._origin
        return "".join(
            f"\x1b[{top + y + 1};{left + 1}H{strip.render(console)}"
            for y, strip in self._rows.items()
        )


def show_rows_now(widget: Widget, rows: Mapping[int, Strip]) -> bool:
    """Writes whole rows of a widget to the terminal. If it returns False, call `refresh` instead.

    A refresh takes many turns of the event loop, and then renders every widget on the screen.
    """
    region = _uncovered_region(widget)
    if region is None:
        return False
    update: Any = _RowsUpdate(region.offset, rows)
    widget.app._display(widget.screen, update)
    return True


def repaint_now(widget: Widget) -> None:
    """Carries out the refresh that a widget has asked for, if it needs no other widget's part."""
    if widget._repaint_required and (region := _uncovered_region(widget)):
        strips = widget.render_lines(region.reset_offset)
        show_rows_now(widget, dict(enumerate(strips)))
        widget._repaint_required = False
        widget._repaint_regions.clear()


def _uncovered_region(widget: Widget) -> Region | None:
    """Returns where a widget is, if all of it shows and it is not about to move."""
    app = widget.app
    if app._batch_count or not (widget.is_attached and app.is_running):
        return None
    screen = widget.screen
    if not screen.is_active or screen._layout_required or widget._layout_required:
        return None
    from_front_to_back = screen._compositor.visible_widgets
    if widget not in from_front_to_back:
        return None
    region, clip = from_front_to_back[widget]
    in_front = takewhile(lambda other: other is not widget, from_front_to_back)
    is_covered = any(region.overlaps(from_front_to_back[other][0]) for other in in_front)
    return region if clip.contains_region(region) and not is_covered else None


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


def use_own_writer() -> None:
    """Textual's writer is slower, and blocks the app for ever once its terminal has closed."""
    driver_module: Any = linux_driver
    driver_module.WriterThread = TerminalWriter


def resume_only_when_suspended() -> None:
    """Has Textual pass over a SIGCONT that follows no suspension, such as that of a hang-up.

    It would start another reader of the terminal, which can outlive the app and spin for ever.
    """

    def on_sigcont(driver: linux_driver.LinuxDriver, *_: object) -> None:
        if driver._must_signal_resume:
            _RESUME_ON_SIGCONT(driver)

    driver_class: Any = linux_driver.LinuxDriver
    driver_class._sigcont_application = on_sigcont


def learn_plain_pastes(is_command: Callable[[str], bool]) -> None:
    """Teaches Textual's parser the pastes that a terminal does not mark.

    `is_command` is asked of a line that starts with a slash, in the thread that reads the terminal.
    """

    class PasteFindingParser(XTermParser):
        """Gives a burst of lines as one paste."""

        def __init__(self, debug: bool = False) -> None:
            super().__init__(debug)
            self.is_replaying = False
            """Whether it is fed whole bursts that were read earlier."""
            self._paste_finder = PasteFinder(self._has_more_within, is_command)

        def _has_more_within(self, seconds: float) -> bool:
            return not self.is_replaying and has_input_within(seconds)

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
