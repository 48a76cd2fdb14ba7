"""Merges two changed versions of a tree, in memory. It touches neither tree.

- `ours` is the origin's side and `theirs` the session's. Each side has every path of `base`.
- An edit follows a file that the other side renamed. Contents and the executable bit merge apart.
- The result is always a tree that can be written. Lines that conflict get git's markers. Any other
  conflict gets a file beside it that ends in `CONFLICT_SUFFIX`. `unresolved` finds both kinds.
"""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Final

from pilothouse.core.base.text import clean
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.system.git import GitError, run_git
from pilothouse.core.system.renames import find_renames
from pilothouse.core.workspace.swaps import Swap, Swaps

CONFLICT_SUFFIX: Final = ".pilothouse-conflict"
_OUR_LABEL: Final = "the project, as it is now"
_BASE_LABEL: Final = "what both began from"
_THEIR_LABEL: Final = "this session's work"
_MARKERS: Final = (
    f"<<<<<<< {_OUR_LABEL}".encode(),
    f"||||||| {_BASE_LABEL}".encode(),
    f">>>>>>> {_THEIR_LABEL}".encode(),
)
_BYTES_THAT_TELL_BINARY: Final = 8000
"""As in git."""


class Conflict(Frozen):
    """One file that the two sides disagree about."""

    path: str
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


@dataclass(frozen=True)
class Sides:
    """Three versions of the files that either side changed. None is no file."""

    base: Swaps
    ours: Swaps
    theirs: Swaps


@dataclass
class Merged:
    """The result of a merge."""

    files: dict[str, Swap | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)

    def differences_from(self, side: Swaps) -> dict[str, Swap | None]:
        return {path: file for path, file in self.files.items() if file != side.get(path)}

    def add_conflict(self, path: str, reason: str, aside: Swap | None = None) -> None:
        """For one that markers cannot show. `aside` is the version that has lost its place."""
        self.conflicts.append(Conflict(path=clean(path), reason=reason))
        self.files[path + CONFLICT_SUFFIX] = aside or Swap(f"{reason}\n".encode())


async def merge(sides: Sides, scratch: Path, env: Mapping[str, str]) -> Merged:
    """Raises `GitError` and `OSError`."""
    merged = Merged()
    aligned = _follow_renames(sides, merged)
    for path in sorted(aligned.base):
        await _merge_file(path, aligned, merged, scratch, env)
    folders = {
        str(folder)
        for path, file in merged.files.items()
        if file
        for folder in PurePosixPath(path).parents
    }
    for path in sorted(folders):
        if file := merged.files.get(path):
            merged.files[path] = None
            merged.add_conflict(path, "it is a file on one side and a folder on the other", file)
    return merged


def unresolved(sides: Sides) -> list[Conflict]:
    """Returns the conflicts of an earlier merge that are still in the session's files."""
    conflicts = []
    for path, file in sorted(sides.theirs.items()):
        if file is None or file == sides.base[path]:
            continue
        if path.endswith(CONFLICT_SUFFIX):
            conflicts.append(Conflict(path=clean(path), reason="it marks a conflict to resolve"))
        elif _has_markers(file) and not _has_markers(sides.base[path]):
            conflicts.append(Conflict(path=clean(path), reason="it still has conflict markers"))
    return conflicts


def _follow_renames(sides: Sides, merged: Merged) -> Sides:
    """Returns the sides with all three versions of a renamed file under its new name."""
    base = dict(sides.base)
    ours = dict(sides.ours)
    theirs = dict(sides.theirs)
    by_us = _new_names(base, ours)
    by_them = _new_names(base, theirs)
    for old in sorted(by_us.keys() | by_them.keys()):
        new = by_them.get(old) or by_us[old]
        other = ours if old in by_them else theirs
        if by_us.get(old) == by_them.get(old):
            base[new] = base[old]
        elif old in by_us and old in by_them:
            reason = f"the project renamed {clean(old)} to {clean(by_us[old])} instead"
            merged.add_conflict(new, reason)
        elif other[old] is None:
            merged.add_conflict(new, f"one side renamed {clean(old)} to it, and one deleted that")
        elif other[new] is None:
            base[new] = base[old]
            other[new] = other[old]
            other[old] = None
    return Sides(base, ours, theirs)


def _new_names(base: Swaps, side: Swaps) -> dict[str, str]:
    deleted = {path: file.data for path, file in base.items() if file and not side[path]}
    added = {path: file.data for path, file in side.items() if file and not base[path]}
    return {old: new for new, old in find_renames(deleted, added).items()}


async def _merge_file(
    path: str, sides: Sides, merged: Merged, scratch: Path, env: Mapping[str, str]
) -> None:
    ours = sides.ours[path]
    theirs = sides.theirs[path]
    base = _with_shared_line_endings(sides.base[path], ours, theirs)
    if theirs == base:
        merged.files.setdefault(path, ours)
        return
    merged.files[path] = theirs or (None if ours == base else ours)
    if ours in (base, theirs):
        return
    if ours is None:
        merged.add_conflict(path, "the project deleted it, and the session changed it")
    elif theirs is None:
        merged.add_conflict(path, "the session deleted it, and the project changed it")
    elif ours.is_link or theirs.is_link:
        merged.add_conflict(path, "both sides changed it, and one is a link", ours)
    else:
        start = base or Swap(b"")
        executable = (theirs if ours.executable == start.executable else ours).executable
        versions = (ours.data, start.data, theirs.data)
        data = _the_only_change(*versions) if base or ours.data == theirs.data else None
        if data is None and any(b"\0" in one[:_BYTES_THAT_TELL_BINARY] for one in versions):
            merged.add_conflict(path, "both sides changed it, and it is binary", ours)
            return
        if data is None:
            data, is_clean = await _merge_lines(versions, scratch, env)
            if not is_clean:
                reason = "both sides changed the same lines" if base else "both sides made it"
                merged.conflicts.append(Conflict(path=clean(path), reason=reason))
        merged.files[path] = replace(theirs, data=data, executable=executable)


def _with_shared_line_endings(
    base: Swap | None, ours: Swap | None, theirs: Swap | None
) -> Swap | None:
    """Git may check the base out with CRLF, although the file has never had that on disk."""
    if base and ours and theirs and b"\r\n" not in ours.data and b"\r\n" not in theirs.data:
        return replace(base, data=base.data.replace(b"\r\n", b"\n"))
    return base


def _the_only_change(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    if ours in (base, theirs):
        return theirs
    return ours if theirs == base else None


async def _merge_lines(
    versions: tuple[bytes, bytes, bytes], scratch: Path, env: Mapping[str, str]
) -> tuple[bytes, bool]:
    """Returns the merged text, and whether it is free of conflicts."""
    names = ("ours", "base", "theirs")
    labels = ("-L", _OUR_LABEL, "-L", _BASE_LABEL, "-L", _THEIR_LABEL)
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        for file, data in zip(names, versions, strict=True):
            (folder / file).write_bytes(data)
        try:
            await run_git("merge-file", "--diff3", *labels, *names, cwd=folder, env=env)
        except GitError:
            # Git also fails to say that it has written conflicts into the first file.
            data = (folder / "ours").read_bytes()
            if data == versions[0]:
                raise
            return data, False
        return (folder / "ours").read_bytes(), True


def _has_markers(file: Swap | None) -> bool:
    if file is None:
        return False
    return any(file.data.startswith(mark) or b"\n" + mark in file.data for mark in _MARKERS)
