"""Records which projects' settings files the person has accepted.

A record holds a digest of the files as they were accepted, so any change to them ends the trust.
"""

import hashlib
import json
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.settings.home import Home

VERSION: Final = 1
_RECORD_NAME_LENGTH: Final = 16


def digest_of_files(files: dict[str, str]) -> str:
    """`files` maps each file's name to its text."""
    return hashlib.sha256(json.dumps(sorted(files.items())).encode()).hexdigest()


def trusted_digest(home: Home, root: Path) -> str | None:
    """Returns the digest that was accepted for `root`. A damaged record counts as none."""
    try:
        record = json.loads(_record_path(home, root).read_bytes())
        return str(record["digest"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def trust(home: Home, root: Path, files: dict[str, str]) -> None:
    """Records that the person accepts `files` for the project at `root`. Raises `OSError`."""
    path = _record_path(home, root)
    make_private(path.parent)
    record = {"version": VERSION, "folder": str(root), "digest": digest_of_files(files)}
    replace_file(path, json.dumps(record).encode(), new_mode=0o600)


def _record_path(home: Home, root: Path) -> Path:
    name = hashlib.sha256(bytes(root)).hexdigest()[:_RECORD_NAME_LENGTH]
    return home.data / "trusted" / f"{name}.json"
