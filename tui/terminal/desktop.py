"""Reaches past the screen: the clipboard, notifications and the terminal's title."""

import os
import shutil
import subprocess
import threading
from contextlib import suppress
from typing import Any, Final

from textual.app import App

from pilothouse.core.base.text import clean, one_line, printable
from pilothouse.tui.terminal.internals import write_to_terminal

# A program, after the variable that shows it can work here.
_CLIPBOARDS: Final = (
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
    ("PATH", ["pbcopy"]),
)


def copy(app: App[Any], text: str) -> None:
    """The terminal's own code works over SSH. tmux and some terminals ignore it."""
    app.copy_to_clipboard(text := clean(text))
    if "TMUX" in os.environ:
        _run(app, ["tmux", "load-buffer", "-w", "-"], text)
    usable = (argv for name, argv in _CLIPBOARDS if name in os.environ and shutil.which(argv[0]))
    if "SSH_CONNECTION" not in os.environ and (argv := next(usable, None)):
        _run(app, argv, text)


def call_back(app: App[Any], text: str) -> None:
    text = _harmless(text)
    older = os.environ.get("TERM", "").startswith(("foot", "rxvt"))
    code = f"\x1b]777;notify;Pilothouse;{text}\x07" if older else f"\x1b]9;Pilothouse: {text}\x07"
    if "TMUX" in os.environ:
        code = f"\x1bPtmux;\x1b{code}\x1b\\"
    write_to_terminal(app, f"\a{code}")
    deaf = {"VTE_VERSION", "ALACRITTY_WINDOW_ID", "KONSOLE_VERSION", "XTERM_VERSION"}
    if deaf & os.environ.keys() and shutil.which("notify-send"):
        _run(app, ["notify-send", "--", "Pilothouse", text.replace("<", "‹").replace("&", "+")], "")


def set_title(app: App[Any], title: str) -> None:
    write_to_terminal(app, f"\x1b]2;{_harmless(title)}\x07")


def _harmless(text: str) -> str:
    return printable(one_line(text, 120)).replace(";", ",")


def _run(app: App[Any], argv: list[str], given: str) -> None:
    def run() -> None:
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            subprocess.run(argv, input=given.encode(), stdout=quiet, stderr=quiet, timeout=5)

    if not app.is_headless:
        threading.Thread(target=run, daemon=True).start()
