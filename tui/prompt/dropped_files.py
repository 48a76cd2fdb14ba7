"""Tells whether a paste is the paths of image files, as when they are dragged into the terminal.

Terminals differ. One gives a path bare, another quotes or escapes it as for a shell, and a third
gives a `file:` URL. Under WSL it may be a path of Windows.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final
from urllib.parse import unquote

from pilothouse.core.base.paths import expand_home
from pilothouse.core.settings.home import user_home

_LONGEST_DROP: Final = 10_000
_WINDOWS_WORD: Final = r"""'([^']+)'|"([^"]+)"|(\S+)"""
_IMAGE_SUFFIXES: Final = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")


def dropped_images(pasted: str, environ: Mapping[str, str]) -> list[Path]:
    """Returns none unless all of the paste is whole paths of images that exist."""
    if len(pasted) > _LONGEST_DROP:
        return []
    for words in _readings(pasted.strip()):
        paths = [_as_path(word, environ) for word in words]
        if paths and all(map(_is_image_file, paths)):
            return paths
    return []


def _readings(text: str) -> Iterator[list[str]]:
    """Yields each way in which the text may be a list of paths."""
    yield [line.strip() for line in text.splitlines() if line.strip()]
    with suppress(ValueError):  # A quote is not closed.
        yield shlex.split(text)
    # Windows quotes as a shell does, but its backslashes escape nothing.
    yield ["".join(parts) for parts in re.findall(_WINDOWS_WORD, text)]


def _as_path(word: str, environ: Mapping[str, str]) -> Path:
    if url := re.fullmatch(r"file:(?://[^/]*)?(?P<path>/.*)", word):
        return Path(unquote(url["path"], errors="surrogateescape"))
    if word.startswith("~/"):
        return Path(expand_home(word, user_home(environ)))
    if "WSL_DISTRO_NAME" in environ:
        word = from_windows(word)
    return Path(word)


def from_windows(path: str) -> str:
    """Returns where WSL has a path of Windows. Any other path is returned as it is."""
    slashed = path.replace("\\", "/")
    if drive := re.fullmatch(r"(?P<letter>[A-Za-z]):(?P<rest>/.*)", slashed):
        return f"/mnt/{drive['letter'].lower()}{drive['rest']}"
    share = re.fullmatch(r"//wsl(?:\$|\.localhost)/[^/]+(?P<rest>/.*)", slashed)
    return share["rest"] if share else path


def _is_image_file(path: Path) -> bool:
    """A bare name, such as `logo.png`, is more likely a word of the message than a dragged file."""
    if not path.is_absolute() or path.suffix.lower() not in _IMAGE_SUFFIXES:
        return False
    # Unlike pathlib's, this test does not raise on a name that is too long.
    return os.path.isfile(path)  # noqa: PTH113
