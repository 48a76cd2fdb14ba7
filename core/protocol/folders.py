"""A folder's path in an event. JSON cannot hold a name that is not UTF-8, so that goes in hex."""

import os
from pathlib import Path
from typing import TypedDict

from pilothouse.core.base.text import clean


class FolderFields(TypedDict):
    """The fields in which an event names a folder."""

    cwd: str
    cwd_hex: str


def folder_fields(folder: Path) -> FolderFields:
    shown = clean(str(folder))
    return {"cwd": shown, "cwd_hex": "" if shown == str(folder) else os.fsencode(folder).hex()}


def exact_folder(cwd: str, cwd_hex: str) -> Path:
    try:
        return Path(os.fsdecode(bytes.fromhex(cwd_hex)) or cwd)
    except ValueError:
        return Path(cwd)
