"""Finds how a name is really spelled, on a disk where several spellings lead to one file.

By default macOS and Windows ignore letter case, and macOS also ignores whether `é` is one code
point or two. There `button.tsx` still seems to exist after it was renamed to `Button.tsx`, and only
the folder's listing tells. It can differ from folder to folder, so nothing is assumed of a disk.
"""

import os
import unicodedata
from pathlib import Path


def folded(name: str) -> str:
    """Returns a key that is the same for all the spellings that a disk may take for one name."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).upper().casefold())


def as_spelled_on_disk(path: Path) -> Path:
    """Returns the path with each part that exists in its real spelling. Links are not resolved."""
    return Spellings().of(path)


def ignores_case(path: Path) -> bool:
    """Whether the disk ignores letter case there, going by the nearest part that can tell."""
    for part in (path, *path.parents):
        other_case = part.name.swapcase()
        if other_case != part.name and part.name.isascii() and os.path.lexists(part):
            twin = part.with_name(other_case)
            return os.path.lexists(twin) and as_spelled_on_disk(twin) == as_spelled_on_disk(part)
    return False


class Spellings:
    """Spells many paths at one moment, and lists no folder twice."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def of(self, path: Path) -> Path:
        """Does what `as_spelled_on_disk` does."""
        spelled = Path(path.anchor)
        for name in path.relative_to(path.anchor).parts:
            spelled /= self._real_name(spelled, name)
        return spelled

    def _real_name(self, folder: Path, name: str) -> str:
        if not _may_be_misspelled(folder, name):
            return name
        alike = self._listing(folder).get(folded(name), [name])
        return name if name in alike else alike[0]

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing: dict[str, list[str]] = {}
            try:
                names = [child.name for child in folder.iterdir()]
            except OSError:
                names = []
            for name in names:
                listing.setdefault(folded(name), []).append(name)
            self._listings[folder] = listing
        return self._listings[folder]


def _may_be_misspelled(folder: Path, name: str) -> bool:
    """Rules out most names with one `lstat`, where the disk tells cases apart."""
    if name.isascii():
        other_case = name.swapcase()
        if other_case == name or not os.path.lexists(folder / other_case):
            return False
    return os.path.lexists(folder / name)
