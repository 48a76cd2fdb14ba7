"""Reads the small text files that people write by hand."""

import re
from pathlib import Path
from typing import Final

from pilothouse.core.base.encoding import Encoding, decode_text
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean

LARGEST_FILE: Final = 1 << 20


def read_text(path: Path) -> tuple[str, Encoding]:
    """A missing file is an empty one."""
    try:
        if path.exists() and not path.is_file() and not path.is_fifo():
            raise UserError(f"{path} is not a file. Check the path.")
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (FileNotFoundError, NotADirectoryError):
        data = b""
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from None
    if len(data) > LARGEST_FILE:
        raise UserError(f"{path} is over {LARGEST_FILE >> 20} MB. Shorten or remove it.")
    if (decoded := decode_text(data)) is None:
        raise UserError(f"{path} is not a text file. Fix or remove it.")
    return decoded


def read_plain(path: Path) -> str:
    """For a file that is not written back."""
    return clean(re.sub(r"\r\n?", "\n", read_text(path)[0]))
