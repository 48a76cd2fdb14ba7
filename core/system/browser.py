"""Opens a page in the person's browser.

Python's `webbrowser` reads only this process's variables, and may start a browser that takes over
the terminal.
"""

import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping


def is_web_address(url: str) -> bool:
    """Any other scheme could start some other program."""
    return url.lower().startswith(("https://", "http://")) and url.isprintable()


def open_in_browser(url: str, environ: Mapping[str, str]) -> bool:
    """Returns whether a browser was started. Over SSH there is usually none."""
    try:
        command = _browser_command(url, environ)
        if not command or not is_web_address(url):
            return False
        process = subprocess.Popen(
            command,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # It outlives us.
        )
    except (OSError, ValueError):
        return False
    threading.Thread(target=process.wait, daemon=True).start()
    return True


def _browser_command(url: str, environ: Mapping[str, str]) -> list[str] | None:
    if words := shlex.split(environ.get("BROWSER", "").split(os.pathsep)[0]):
        if any("%s" in word for word in words):
            return [word.replace("%s", url) for word in words]
        return [*words, url]
    if "SSH_CONNECTION" in environ:
        return None
    if sys.platform == "darwin":
        return ["open", url]
    if "WSL_DISTRO_NAME" in environ:
        return ["wslview", url]
    has_desktop = environ.get("DISPLAY") or environ.get("WAYLAND_DISPLAY")
    return ["xdg-open", url] if has_desktop else None
