"""Reaches past the screen: the clipboard, notifications and the terminal's title.

None of these can report success, and terminals differ in what they support. So each uses every way
that may work, and a way that fails is ignored.
"""

import os
import shutil
import subprocess
import threading
from contextlib import suppress
from typing import Any, Final

from textual.app import App

from pilothouse.core.base.text import clean, one_line, printable
from pilothouse.tui.terminal.internals import write_to_terminal

_CLIPBOARD_COMMANDS: Final = (
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
    ("PATH", ["pbcopy"]),
)
"""Each command comes after the environment variable that shows that it can work here."""
_OSC_777_TERMINALS: Final = ("foot", "rxvt")
"""The starts of `TERM` for terminals that notify on the older OSC 777, and not on OSC 9."""
_NO_NOTIFICATION_VARIABLES: Final = (
    "VTE_VERSION",
    "ALACRITTY_WINDOW_ID",
    "KONSOLE_VERSION",
    "XTERM_VERSION",
)
"""Terminals that ignore the notification's code set one of these."""
_LONGEST_OSC_TEXT: Final = 120
_COMMAND_TIMEOUT: Final = 5


def copy(app: App[Any], text: str) -> None:
    """Puts `text` on the clipboard."""
    text = clean(text)
    # This sends OSC 52, which works over SSH. tmux and some terminals ignore it.
    app.copy_to_clipboard(text)
    if "TMUX" in os.environ:
        _run_in_background(app, ["tmux", "load-buffer", "-w", "-"], stdin=text)
    # Over SSH, a program would reach the wrong machine's clipboard.
    if "SSH_CONNECTION" not in os.environ and (command := _clipboard_command()):
        _run_in_background(app, command, stdin=text)


def _clipboard_command() -> list[str] | None:
    for variable, command in _CLIPBOARD_COMMANDS:
        if variable in os.environ and shutil.which(command[0]):
            return command
    return None


def send_notification(app: App[Any], text: str) -> None:
    """Rings the terminal's bell and shows a desktop notification."""
    text = _safe_for_osc(text)
    write_to_terminal(app, f"\a{_notification_code(text)}")
    terminal_ignores_it = any(name in os.environ for name in _NO_NOTIFICATION_VARIABLES)
    if terminal_ignores_it and shutil.which("notify-send"):
        # A notification's body may be read as markup.
        body = text.replace("<", "‹").replace("&", "+")
        _run_in_background(app, ["notify-send", "--", "Pilothouse", body])


def _notification_code(text: str) -> str:
    if os.environ.get("TERM", "").startswith(_OSC_777_TERMINALS):
        code = f"\x1b]777;notify;Pilothouse;{text}\x07"
    else:
        code = f"\x1b]9;Pilothouse: {text}\x07"
    if "TMUX" in os.environ:
        # This asks tmux to pass the code on to the terminal around it.
        return f"\x1bPtmux;\x1b{code}\x1b\\"
    return code


def set_title(app: App[Any], title: str) -> None:
    write_to_terminal(app, f"\x1b]2;{_safe_for_osc(title)}\x07")


def _safe_for_osc(text: str) -> str:
    """Returns `text` without what could end an escape code, or add a field to it."""
    return printable(one_line(text, _LONGEST_OSC_TEXT)).replace(";", ",")


def _run_in_background(app: App[Any], command: list[str], stdin: str = "") -> None:
    def run() -> None:
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                command,
                input=stdin.encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_COMMAND_TIMEOUT,
            )

    if not app.is_headless:
        threading.Thread(target=run, daemon=True).start()
