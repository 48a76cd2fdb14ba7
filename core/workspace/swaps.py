"""Works out how a view differs from the real tree, and writes the files that differ.

Besides the swaps that were asked for, these follow from them:
- Python's compiled forms of a swapped file go. Python compares only the size and whole seconds.
- A folder goes with its last file, as in git. Python would import an empty one as a package.
- If a Makefile finds its sources by pattern, make cannot notice that one is gone. So a neighbour
  of the removed file gets a new time.

No link is ever followed, in the real tree or in the view: it could lead to the user's files.
"""

import os
import stat
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Final

PYTHON_CACHE: Final = "__pycache__"
_MAX_SOURCE_BYTES: Final = 4 << 20
_MAKEFILES: Final = ("GNUmakefile", "makefile", "Makefile")
_MAKE_PATTERNS: Final = (b"$(wildcard", b"${wildcard", b"$(shell")


class ViewError(Exception):
    """A view could not be made. The message is a short reason for the person."""


@dataclass(frozen=True)
class Swap:
    """What a view has in place of one file."""

    data: bytes
    """For a link, its target."""
    executable: bool = False
    is_link: bool = False


Swaps = Mapping[str, Swap | None]
"""By path relative to the root. None removes the file."""


@dataclass(frozen=True)
class ViewDifferences:
    """All that differs between a view and the real tree, by path relative to the root."""

    written: Mapping[PurePosixPath, Swap]
    removed: frozenset[PurePosixPath]
    """Each is in the real tree, and none lies in a folder that is itself removed or replaced."""
    folders: frozenset[PurePosixPath]
    """What must be a folder in the view, whatever it is in the real tree."""


def find_differences(
    root: Path, cwd: Path, swaps: Swaps, hidden: Collection[Path]
) -> ViewDifferences:
    """Raises `ViewError` for swaps that no tree could hold. Those of hidden paths are dropped."""
    asked = {_checked_path(name): swap for name, swap in swaps.items()}
    hidden_here = {PurePosixPath(p.relative_to(root)) for p in hidden if p.is_relative_to(root)}
    asked = {p: swap for p, swap in asked.items() if hidden_here.isdisjoint((p, *p.parents))}
    written = {path: swap for path, swap in asked.items() if swap is not None}

    working_folder = PurePosixPath(cwd.relative_to(root))
    folders = {working_folder, *working_folder.parents}
    folders.update(parent for path in written for parent in path.parents)
    if clashes := folders.intersection(written):
        raise ViewError(f"{min(clashes)} would have to be both a file and a folder")

    gone = {path for path in asked.keys() - written.keys() - folders if _status(root, path)}
    removed = gone.union(_compiled_forms(root, asked)) - written.keys()
    removed |= _emptied_folders(root, removed, gone, kept=folders | written.keys())
    replaced = removed | written.keys()
    removed = {path for path in removed if replaced.isdisjoint(path.parents)}

    neighbours = _neighbours_to_renew(root, gone, unavailable=replaced | hidden_here)
    neighbours = {path: swap for path, swap in neighbours.items() if path not in folders}
    written |= neighbours
    folders.update(parent for path in (*removed, *neighbours) for parent in path.parents)
    return ViewDifferences(written, frozenset(removed), frozenset(folders))


def write_differences(differences: ViewDifferences, tree: Path) -> None:
    """Makes the folders and writes the files in `tree`, which has none of those files yet."""
    for folder in sorted(differences.folders):
        with suppress(FileExistsError):
            (tree / folder).mkdir()
        # Where case is ignored, two names that differ can be one file.
        if not stat.S_ISDIR((tree / folder).lstat().st_mode):
            raise ViewError(f"{folder} would have to be both a file and a folder")
    # The kernel's own clock for files is coarse, and could give the time of the last build.
    now = time.time_ns()
    for path, swap in differences.written.items():
        if swap.is_link:
            (tree / path).symlink_to(os.fsdecode(swap.data))
        else:
            with (tree / path).open("xb") as file:
                file.write(swap.data)
            (tree / path).chmod(0o755 if swap.executable else 0o644)
        os.utime(tree / path, ns=(now, now), follow_symlinks=False)


def real_folder_mode(root: Path, path: PurePosixPath) -> int | None:
    """Returns the permissions of a folder of the real tree, or None if there is no such folder."""
    status = _status(root, path)
    return stat.S_IMODE(status.st_mode) if status and stat.S_ISDIR(status.st_mode) else None


def _checked_path(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if not path.parts or path.is_absolute() or ".." in path.parts or "\0" in name:
        raise ViewError(f"{name!r} is not a path in the project")
    return path


def _status(root: Path, path: PurePosixPath) -> os.stat_result | None:
    """Returns the status of what is at a path, or None if nothing is or a link leads there."""
    with suppress(OSError):
        if all(stat.S_ISDIR((root / parent).lstat().st_mode) for parent in path.parents):
            return (root / path).lstat()
    return None


def _children(root: Path, folder: PurePosixPath) -> list[PurePosixPath]:
    with suppress(OSError):
        if real_folder_mode(root, folder) is not None:
            return sorted(folder / child.name for child in (root / folder).iterdir())
    return []


def _compiled_forms(root: Path, paths: Collection[PurePosixPath]) -> Iterator[PurePosixPath]:
    sources = {path for path in paths if path.suffix == ".py"}
    for folder in {source.parent for source in sources}:
        # Such as cart.cpython-313.pyc, and pytest's cart.cpython-313-pytest-8.4.1.pyc.
        for compiled in _children(root, folder / PYTHON_CACHE):
            if folder / f"{compiled.name.partition('.')[0]}.py" in sources:
                yield compiled
    for source in sources:
        if _status(root, source.with_suffix(".pyc")):
            yield source.with_suffix(".pyc")


def _emptied_folders(
    root: Path,
    removed: set[PurePosixPath],
    gone: set[PurePosixPath],
    kept: set[PurePosixPath],
) -> set[PurePosixPath]:
    """Returns the folders of the files that are `gone` in which only Python's cache is left."""
    emptied: set[PurePosixPath] = set()
    candidates = {parent for path in gone for parent in path.parents} - kept
    for folder in sorted(candidates, reverse=True):  # A folder comes after those in it.
        left = set(_children(root, folder)) - removed - emptied
        if left <= {folder / PYTHON_CACHE}:
            emptied.add(folder)
    return emptied


def _neighbours_to_renew(
    root: Path, gone: set[PurePosixPath], unavailable: set[PurePosixPath]
) -> dict[PurePosixPath, Swap]:
    """Returns one unchanged file of the same kind for each kind that a folder has lost."""
    neighbours = {}
    for folder, suffix in {(path.parent, path.suffix) for path in gone}:
        upwards = (folder, *folder.parents)
        if not any(_makes_by_pattern(root, parent) for parent in upwards):
            continue
        for path in (child for parent in upwards for child in _children(root, parent)):
            if path.suffix != suffix or not unavailable.isdisjoint((path, *path.parents)):
                continue
            if swap := _as_it_is(root, path):
                neighbours[path] = swap
                break
    return neighbours


def _makes_by_pattern(root: Path, folder: PurePosixPath) -> bool:
    makefiles = filter(None, (_as_it_is(root, folder / name) for name in _MAKEFILES))
    return any(pattern in makefile.data for makefile in makefiles for pattern in _MAKE_PATTERNS)


def _as_it_is(root: Path, path: PurePosixPath) -> Swap | None:
    """Returns a source file of the real tree, or None if there is none that can be read."""
    status = _status(root, path)
    with suppress(OSError):
        if status and stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_SOURCE_BYTES:
            return Swap((root / path).read_bytes(), bool(status.st_mode & stat.S_IXUSR))
    return None
