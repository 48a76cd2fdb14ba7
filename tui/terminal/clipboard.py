"""Reads an image, or the names of copied files, from the desktop's clipboard.

No terminal passes an image on, so each desktop's own program is asked. Copied files come before an
image, because a file manager may offer their icon as one.
"""

import base64
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError

_IMAGE_TYPES: Final = ("image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp")
_FILES_TYPE: Final = "text/uri-list"
_TIMEOUT: Final = 3.0
_POWERSHELL_TIMEOUT: Final = 10.0
"""Its first start takes seconds."""
_POWERSHELL_PATH: Final = "/mnt/c/Windows/System32/WindowsPowerShell/v1.0"
"""WSL can be set to leave Windows' folders out of `PATH`."""
_POWERSHELL_SCRIPT: Final = (
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; "
    "$board = [Windows.Forms.Clipboard]; "
    "if ($board::ContainsFileDropList()) { 'files'; "
    "$names = $board::GetFileDropList() -join [char]10; "
    "[Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($names)) } "
    "elseif ($board::ContainsImage()) { 'image'; $png = New-Object IO.MemoryStream; "
    "$board::GetImage().Save($png, [Drawing.Imaging.ImageFormat]::Png); "
    "[Convert]::ToBase64String($png.ToArray()) }"
)
"""It prints a word, and then base64, which no code page can spoil."""


@dataclass(frozen=True)
class Copied:
    """What a clipboard holds. Both fields are empty if that is only text, or nothing."""

    image: bytes = b""
    files: str = ""
    """A path or a URL on each line."""


_Reader = Callable[[Mapping[str, str]], Copied]


def read_clipboard(environ: Mapping[str, str], platform: str = sys.platform) -> Copied:
    """Raises `UserError` if there is no way to read it."""
    readers = _readers(environ, platform)
    for program, read in readers.items():
        if shutil.which(program, path=environ.get("PATH")):
            return read(environ)
    if not readers:
        raise UserError("No clipboard can be reached from here. Paste the image's path instead.")
    program = next(iter(readers))
    package = "wl-clipboard" if program == "wl-paste" else program
    raise UserError(f"Pasting an image needs {package}. Install it, or paste the image's path.")


def _readers(environ: Mapping[str, str], platform: str) -> dict[str, _Reader]:
    """Returns the ways that may work here, best first, by the program that each needs."""
    readers: dict[str, _Reader] = {}
    # Over SSH, only a forwarded display leads to the person's own clipboard.
    if "SSH_CONNECTION" not in environ:
        if platform == "darwin":
            readers["osascript"] = _read_macos
        if "WSL_DISTRO_NAME" in environ:
            for program in ("powershell.exe", f"{_POWERSHELL_PATH}/powershell.exe"):
                readers[program] = partial(_read_windows, program)
    if environ.get("WAYLAND_DISPLAY"):
        readers["wl-paste"] = partial(
            _read_by_type, ["wl-paste", "--list-types"], ["wl-paste", "--no-newline", "--type"]
        )
    if environ.get("DISPLAY"):
        xclip = ["xclip", "-selection", "clipboard", "-out", "-target"]
        readers["xclip"] = partial(_read_by_type, [*xclip, "TARGETS"], xclip)
    return readers


def _read_by_type(
    list_types: Sequence[str], read_type: Sequence[str], environ: Mapping[str, str]
) -> Copied:
    offered = _output(list_types, environ).decode(errors="replace").split()
    if _FILES_TYPE in offered:
        urls = _output([*read_type, _FILES_TYPE], environ).decode(errors="replace").splitlines()
        # A browser may offer the address of an image along with the image.
        if files := [url for url in urls if url.startswith("file:")]:
            return Copied(files="\n".join(files))
    for image_type in _IMAGE_TYPES:
        if image_type in offered:
            return Copied(image=_output([*read_type, image_type], environ))
    return Copied()


def _read_macos(environ: Mapping[str, str]) -> Copied:
    def evaluate(script: str) -> str:
        return _output(["osascript", "-e", script], environ).decode(errors="replace").strip()

    # Asked outright for a file, AppleScript would make a path out of any text.
    if "furl" in evaluate("clipboard info"):
        return Copied(files=evaluate("POSIX path of (the clipboard as «class furl»)"))
    data = re.search(r"data PNGf([0-9A-Fa-f]+)", evaluate("the clipboard as «class PNGf»"))
    return Copied(image=bytes.fromhex(data[1])) if data else Copied()


def _read_windows(program: str, environ: Mapping[str, str]) -> Copied:
    command = [program, "-NoProfile", "-NonInteractive", "-STA", "-Command", _POWERSHELL_SCRIPT]
    match _output(command, environ, _POWERSHELL_TIMEOUT).split():
        case [b"image", *lines]:
            return Copied(image=base64.b64decode(b"".join(lines)))
        case [b"files", *lines]:
            return Copied(files=base64.b64decode(b"".join(lines)).decode(errors="replace"))
        case _:
            return Copied()


def _output(command: Sequence[str], environ: Mapping[str, str], timeout: float = _TIMEOUT) -> bytes:
    """Returns nothing if the program fails, which is how most say that the clipboard is empty."""
    try:
        done = subprocess.run(
            command,
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UserError("The clipboard did not answer. Copy the image again.") from None
    except OSError as error:
        problem = f"Cannot run {command[0]}: {error.strerror}."
        raise UserError(f"{problem} Paste the image's path instead.") from None
    return done.stdout if done.returncode == 0 else b""
