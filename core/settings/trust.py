"""Which folders' own settings the person has accepted, as they were when accepted."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.settings.home import Home

VERSION: Final = 1


def digest_of(files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(sorted(files.items())).encode()).hexdigest()


def trusted_digest(home: Home, root: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(_record(home, root).read_bytes())["digest"])
    return None


def trust(home: Home, root: Path, files: dict[str, str]) -> None:
    """Raises `OSError`."""
    make_private((record := _record(home, root)).parent)
    fields = {"version": VERSION, "folder": str(root), "digest": digest_of(files)}
    replace_file(record, json.dumps(fields).encode(), new_mode=0o600)


def _record(home: Home, root: Path) -> Path:
    return home.data / "trusted" / f"{hashlib.sha256(bytes(root)).hexdigest()[:16]}.json"
