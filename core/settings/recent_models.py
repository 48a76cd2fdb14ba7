"""The models that the user has worked with lately, for the top of the picker."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.atomic import make_private, replace_file

VERSION: Final = 1
MOST_KEPT: Final = 6


class RecentModel(NamedTuple):
    """What it takes to choose a model again."""

    name: str
    thinking: str = ""
    base_url: str | None = None


def recent_models(path: Path) -> list[RecentModel]:
    """Returns the latest first. A file that cannot be used counts as empty."""
    return _read(path) or []


def remember_model(path: Path, model: RecentModel) -> None:
    """Puts a model at the head of the list. The list is a convenience, so this never fails."""
    earlier = _read(path)
    if earlier is None or earlier[:1] == [model]:
        return
    models = [model, *(other for other in earlier if other.name != model.name)]
    stored = {"version": VERSION, "models": [kept._asdict() for kept in models[:MOST_KEPT]]}
    with suppress(OSError):
        make_private(path.parent)
        replace_file(path, json.dumps(stored).encode(), new_mode=0o600)


def _read(path: Path) -> list[RecentModel] | None:
    """Returns None for the file of a later version, which must be left as it is."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            return None
        return [
            RecentModel(str(row["name"]), str(row["thinking"]), str(row["base_url"] or "") or None)
            for row in stored["models"]
        ]
    except (OSError, ValueError, KeyError, TypeError):
        return []
