"""Runs the workbench in this terminal, for each command that opens it.

Textual is imported late, so that a caller can start the engine first and both load at once.
"""

import gc
import os
import sys
import termios
import tty
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.terminal.early_input import EarlyInput

if TYPE_CHECKING:
    from pilothouse.core.session.replay import Replay
    from pilothouse.themes.loader import Theme
    from pilothouse.tui.app import MakeCover, Workbench
    from pilothouse.tui.session.host import Connect

_STDOUT: Final = 1
_STDERR: Final = 2
_SAVE_TITLE: Final = b"\x1b[22;2t"
_CLEAR_AND_RESTORE_TITLE: Final = b"\x1b]2;\x07\x1b[23;2t"


def is_at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def require_terminal(subject: str = "The workbench", instead: str = "pilothouse run") -> None:
    if not is_at_a_terminal():
        raise UserError(f"{subject} needs a terminal. In a pipe or a script, use: {instead}")


def first_theme(option: object, environ: Mapping[str, str]) -> "Theme":
    """Returns the theme for the first frame, from a quick look at the settings."""
    import tomllib

    from pilothouse.themes.loader import DEFAULT, load_theme

    home = Home.find(environ)
    if option:
        return load_theme(str(option), home.themes)
    saved = None
    with suppress(OSError, ValueError):
        saved = tomllib.loads(home.settings.read_text("utf-8-sig")).get("theme")
    with suppress(UserError):  # The workbench says what is wrong with it.
        return load_theme(str(environ.get("PILOTHOUSE_THEME") or saved or DEFAULT), home.themes)
    return load_theme(DEFAULT)


def open_workbench(
    launch: Launch,
    connect: "Connect",
    prompt: str = "",
    *,
    theme: "Theme | None" = None,
    banner: str = "",
    replay: "Replay | None" = None,
    cover: "MakeCover | None" = None,
) -> "Workbench":
    """Returns the app once it has closed. Raises `UserError` if its session failed."""
    _configure_textual()
    gc.disable()  # Imports make no garbage.
    theme = theme or first_theme(launch.options.get("theme"), launch.environ)
    has_prompt = replay is None and cover is None
    with _hold_terminal(), _early_prompt(theme) if has_prompt else nullcontext() as early_input:
        from pilothouse.tui.app import Workbench

        app = Workbench(
            launch, connect, theme, opening=prompt, banner=banner, replay=replay, cover=cover
        )
        if early_input:
            app.take_over_from(early_input)
        gc.freeze()
        gc.enable()
        app.run()
    for session in app.sessions:
        session.keeper.close()  # After a crash, the app may not have.
        # A secret stays out of the terminal's scrollback, unless there is no other copy of it.
        _print_unsent_text(
            session.unsent_text, session.launch.environ, redact=not session.keeper.problem
        )
    if app.crash:
        _report_crash(app.crash)
    elif app.failure:
        raise app.failure
    return app


def print_if_possible(text: str) -> None:
    """Prints a line, unless the terminal has closed."""
    with suppress(OSError):
        os.write(_STDOUT, f"{text}\n".encode(errors="replace"))


def _print_unsent_text(text: str, environ: Mapping[str, str], *, redact: bool) -> None:
    if not text:
        return
    from pilothouse.core.base.redaction import Redactor
    from pilothouse.core.settings.key_store import secrets_to_redact

    if redact:
        text = Redactor(secrets_to_redact(environ)).redact(text)
    print_if_possible(f"Not sent:\n{printable(text)}")


def _report_crash(error: BaseException) -> None:
    from pilothouse.core.base.debug_log import report_bug
    from pilothouse.core.client.process_log import open_process_log

    open_process_log(os.environ)
    line = report_bug(error, "the workbench")
    with suppress(OSError):
        print(f"pilothouse: {printable(line)}", file=sys.stderr)


def _configure_textual() -> None:
    """Textual reads these variables once, on import."""
    # Its own 100 ms would be half of what an interrupt has.
    os.environ.setdefault("ESCDELAY", "25")
    # The panes pace their own painting. At Textual's 60 a key would wait up to 17 ms more.
    os.environ.setdefault("TEXTUAL_FPS", "500")
    if os.environ.get("NO_COLOR") == "":
        del os.environ["NO_COLOR"]


@contextmanager
def _early_prompt(theme: "Theme") -> Iterator[EarlyInput | None]:
    """Shows a prompt that takes keys while Textual loads, if the terminal can show one."""
    # Textual draws on stderr.
    if os.environ.get("TERM", "dumb") in ("dumb", "unknown") or not os.isatty(_STDERR):
        yield None
        return
    from pilothouse.tui.prompt.early_prompt import EarlyPrompt

    prompt = EarlyPrompt(theme, os.environ)
    early_input = EarlyInput(prompt)
    try:
        with early_input.reading():
            yield early_input
    except Exception:  # Not after a signal, which may leave a module half imported.
        if not early_input.is_handed_over:
            typed = "\n".join([*prompt.sent, prompt.text]).strip()
            _print_unsent_text(typed, os.environ, redact=True)
        raise


@contextmanager
def _hold_terminal() -> Iterator[None]:
    """Keeps early keys as they were typed, and puts the window's title back afterwards."""
    terminal = sys.stdin.fileno()
    original = termios.tcgetattr(terminal)
    held = list(original)
    held[tty.IFLAG] &= ~termios.ICRNL
    held[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO)
    termios.tcsetattr(terminal, termios.TCSANOW, held)
    os.write(_STDOUT, _SAVE_TITLE)
    try:
        yield
    finally:
        with suppress(OSError, termios.error):  # The terminal may have closed.
            termios.tcsetattr(terminal, termios.TCSANOW, original)
            os.write(_STDOUT, _CLEAR_AND_RESTORE_TITLE)
