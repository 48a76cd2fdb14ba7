"""Finds what was probably meant by a path that does not exist."""

import difflib
import os
import unicodedata
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.lookalikes import with_plain_spaces
from pilothouse.core.system.generated import is_generated_name

_MOST_SIBLINGS: Final = 5000
_MOST_NAMES_WALKED: Final = 20_000
_MOST_SUGGESTED: Final = 3


def with_real_spaces(path: Path) -> Path:
    """Respells each missing part as the one name beside it that looks just the same, if any.

    A macOS screenshot has a narrow no-break space in its name, which models write as a plain one.
    """
    if (" " not in str(path) and str(path).isascii()) or os.path.lexists(path):
        return path
    real = Path(path.anchor)
    for name in path.relative_to(path.anchor).parts:
        twins = []
        if not os.path.lexists(real / name):
            look = _look_of(name)
            twins = [entry.name for entry in _entries(real) if _look_of(entry.name) == look]
        real /= twins[0] if len(twins) == 1 else name
    return real


def near_paths(path: Path, root: Path) -> list[Path]:
    """Returns those of the same name elsewhere under `root`, and a sibling of a similar name."""
    namesakes = _namesakes(path, root) if root in path.parents else []
    siblings = [entry.name for entry in _entries(path.parent) if entry.name != path.name]
    similar = difflib.get_close_matches(path.name, siblings, n=1)
    return [*namesakes, *(path.parent / name for name in similar)][:_MOST_SUGGESTED]


def _namesakes(path: Path, root: Path) -> list[Path]:
    """Those that share most folders' names with `path` come first."""
    # In a tree too large to walk, the folder that was named is the best place to look.
    nearest = next(folder for folder in path.parents if os.path.isdir(folder))  # noqa: PTH112
    for top in dict.fromkeys((nearest, root)):
        entries = islice(_walk(top), _MOST_NAMES_WALKED)
        if found := [Path(entry.path) for entry in entries if entry.name == path.name]:
            return sorted(found, key=lambda one: (-len({*one.parts} & {*path.parts}), one))
    return []


def _walk(top: Path) -> Iterator[os.DirEntry[str]]:
    """Goes breadth first, and stays out of links, hidden folders and dependencies."""
    folders = deque([top])
    while folders:
        for entry in _entries(folders.popleft()):
            yield entry
            is_skipped = entry.name.startswith(".") or is_generated_name(entry.name)
            if not is_skipped and entry.is_dir(follow_symlinks=False):
                folders.append(Path(entry.path))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, _MOST_SIBLINGS))
    except (OSError, ValueError):
        return []


def _look_of(name: str) -> str:
    return unicodedata.normalize("NFC", with_plain_spaces(name))
