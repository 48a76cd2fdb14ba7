"""Reads the small text files that people write by hand."""

import re
from pathlib import Path
from typing import Final

from pilothouse.core.base.encoding import Encoding, decode_text
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean

_LARGEST_FILE_MB: Final = 1
_LARGEST_FILE_BYTES: Final = _LARGEST_FILE_MB * 1024 * 1024


def read_text(path: Path) -> tuple[str, Encoding]:
    """Returns a file's exact text and its encoding. A missing file reads as an empty one."""
    try:
        if path.exists() and not path.is_file() and not path.is_fifo():
            raise UserError(f"{path} is not a file. Check the path.")
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        data = b""
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from None
    if len(data) > _LARGEST_FILE_BYTES:
        raise UserError(f"{path} is over {_LARGEST_FILE_MB} MB. Shorten or remove it.")
    decoded = decode_text(data)
    if decoded is None:
        raise UserError(f"{path} is not a text file. Fix or remove it.")
    return decoded


def read_plain(path: Path) -> str:
    """Returns a file's text, cleaned and with LF line endings, so not fit to be written back."""
    text, _ = read_text(path)
    return clean(re.sub(r"\r\n?", "\n", text))
