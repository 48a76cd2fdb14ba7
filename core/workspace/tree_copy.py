"""Copies a tree for a view, with its files' modes and times.

The tree is listed first, so one that is too large is refused before anything is written. Hidden
paths, sockets and pipes are left out, and so is a file that vanishes or cannot be read.

Installed packages and git's objects are most of a tree, and commands seldom write to them. If a
sandbox will keep them read-only, they are shared instead of copied:

| Folder | In a copy at the same path | In a copy elsewhere |
|---|---|---|
| A virtualenv, or git's objects | Mounted at its own path | A folder of links |
| `node_modules` | A folder of links, into a mount inside it | A folder of links |

In a folder of links only the packages are links, so a tool can still keep its cache beside them,
and a workspace's own links lead to the copy. With no sandbox nothing is shared, because a write
would go through a link to the user's files.
"""

import os
import re
import shutil
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final

from pilothouse.core.safety.mounts import Mount
from pilothouse.core.safety.privileges import is_permitted_by_mode
from pilothouse.core.system.repository import common_git_folder, git_folder
from pilothouse.core.workspace.relocation import Relocation
from pilothouse.core.workspace.swaps import (
    PYTHON_CACHE,
    Swap,
    ViewDifferences,
    ViewError,
    write_differences,
)

MAX_FILES: Final = 100_000
MAX_BYTES: Final = 2 << 30
NO_DIFFERENCES: Final = ViewDifferences({}, frozenset(), frozenset())
_MAX_LISTING_SECONDS: Final = 20
_CHUNK_BYTES: Final = 4 << 20
"""Also the size of the largest file in which paths are relocated."""

_NODE_MODULES: Final = "node_modules"
_MOUNTED_PACKAGES: Final = ".pilothouse/node_modules"
"""Its last name lets the packages in it find each other."""
_PACKAGE_STORES: Final = (".pnpm", ".bun", ".deno", ".store")
"""Any other folder in `node_modules` whose name starts with a dot is a tool's, and is copied."""
_ENVIRONMENT_MARKS: Final = ("pyvenv.cfg", "conda-meta")
_OUTPUT_FOLDERS: Final = (_NODE_MODULES, ".venv", "venv", "target", "build", "dist", "out", ".git")
"""Commands write in these. With no sandbox, a link by such a name is copied as a folder."""
_INSTALLED_WITH_PATHS: Final = (
    r"(/\.?bin/[^/]+|/__editable__[^/]+|\.pth|\.egg-link|/direct_url\.json|/pyvenv\.cfg)$"
)
"""The files among installed packages that say where the tree is."""
_WORKTREE_FILES: Final = ("commondir", "gitdir", "config.worktree", "locked")
_WORKTREE_SETTINGS: Final = rb"(?mi)^\s*(worktree\s*=.*|bare\s*=\s*true)\n"


@dataclass(frozen=True)
class CopyOrder:
    """What to copy, and how the copy will be used."""

    root: Path
    tree: Path
    """Where to put the copy."""
    differences: ViewDifferences
    hidden: frozenset[Path]
    is_sandboxed: bool
    relocation: Relocation | None
    """None if the copy will be mounted at the root's own path."""
    only: Sequence[str] | None = None
    """If given, the only paths to copy, into a tree that may exist."""
    is_lasting: bool = False
    """It is made once for a whole session, so only the disk limits its size."""


@dataclass(frozen=True)
class _Folder:
    """A folder that is yet to be listed."""

    source: Path
    name: str
    """Its path in the copy, with a slash at the end. Empty for the root."""
    top: Path
    """The root, or the folder outside it that this one is copied with."""
    is_installed: bool = False
    """It is, or lies in, a folder of installed packages or of git's objects."""
    links_to: Path | None = None
    """If it becomes a folder of links, where those lead."""


@dataclass
class _Listing:
    """What the copy will hold, by path in the copy."""

    folders: dict[str, os.stat_result] = field(default_factory=dict)
    files: dict[str, tuple[str, bool]] = field(default_factory=dict)
    """Each file's source, and whether to relocate the paths in it."""
    links: dict[str, str] = field(default_factory=dict)
    mounts: dict[Path, Mount] = field(default_factory=dict)
    size: int = 0


def copy_tree(order: CopyOrder, stop: threading.Event) -> list[Mount]:
    """Makes the copy, with its differences, and returns the mounts of the folders that it shares.

    Raises `ViewError` if the tree is too large, and soon after `stop` is set.
    """
    listing = _Lister(order, stop).list_tree()
    order.tree.mkdir(parents=True, exist_ok=True)
    if listing.size > shutil.disk_usage(order.tree).free // 2:
        raise ViewError("the disk has too little room for a copy of the project")
    for name in listing.folders:
        (order.tree / name).mkdir(parents=True, exist_ok=True)
    for name, (source, relocates) in listing.files.items():
        _copy_file(source, f"{order.tree}/{name}", order.relocation if relocates else None, stop)
    for name, target in listing.links.items():
        _raise_if_stopped(stop)
        (order.tree / name).symlink_to(target)
    for mount in listing.mounts.values():
        if order.relocation is None:
            (order.tree / mount.path.relative_to(order.root)).mkdir(parents=True, exist_ok=True)
    if order.relocation and ".git/" in listing.folders:
        _detach_repository(order.tree / ".git/config")
    write_differences(_relocated_differences(order), order.tree)
    _finish_folders(order, listing)
    return list(listing.mounts.values())


class _Lister:
    """Walks the real tree, and decides what becomes of each thing in it."""

    def __init__(self, order: CopyOrder, stop: threading.Event) -> None:
        self._order = order
        self._stop = stop
        self._listing = _Listing()
        self._pending: list[_Folder] = []
        self._deadline = time.monotonic() + _MAX_LISTING_SECONDS
        self._hidden = set(map(str, order.hidden))
        differences = order.differences
        self._replaced = set(map(str, [*differences.written, *differences.removed]))
        self._needed_folders = set(map(str, differences.folders))
        self._has_extra_rights = order.is_sandboxed and os.geteuid() == 0
        """Root can copy any file, but must not show the sandbox one that it could not read."""

    def list_tree(self) -> _Listing:
        root = self._order.root
        only = self._order.only
        if only is None:
            self._listing.folders[""] = root.stat()
            self._pending.append(_Folder(root, "", root))
        else:
            self._add_only(only)
        borrows_repository = only is None and self._order.relocation and (root / ".git").is_file()
        if borrows_repository:
            self._replaced.add(".git")
            self._add_outside_folder(common_git_folder(root), ".git")
        while self._pending:
            folder = self._pending.pop()
            for entry in _entries(folder.source):
                self._check_limits()
                with suppress(FileNotFoundError, PermissionError):
                    self._add(entry, folder)
        self._check_limits()
        if borrows_repository and ".git/" in self._listing.folders:
            self._add_worktree_state(git_folder(root).resolve())
        return self._listing

    def _add_only(self, names: Sequence[str]) -> None:
        root = self._order.root
        paths = {str(root / name) for name in names}
        for source in {(root / name).parent for name in names}:
            prefix = "" if source == root else f"{source.relative_to(root)}/"
            for entry in _entries(source):
                if entry.path in paths:
                    with suppress(FileNotFoundError, PermissionError):
                        self._add(entry, _Folder(source, prefix, root))

    def _add(self, entry: os.DirEntry[str], parent: _Folder) -> None:
        name = parent.name + entry.name
        if name in self._replaced or entry.path in self._hidden:
            return
        status = entry.stat(follow_symlinks=False)
        if self._has_extra_rights and not is_permitted_by_mode(status, stat.S_IRGRP, stat.S_IROTH):
            return
        if stat.S_ISDIR(status.st_mode):
            self._add_folder(Path(entry.path), name, status, parent)
        elif name in self._needed_folders:
            return
        elif stat.S_ISLNK(status.st_mode):
            self._add_link(Path(entry.path), name, parent)
        elif stat.S_ISREG(status.st_mode):
            relocates = not parent.is_installed or re.search(_INSTALLED_WITH_PATHS, name)
            self._listing.files[name] = (entry.path, bool(relocates))
            self._listing.size += status.st_size

    def _add_folder(self, source: Path, name: str, status: os.stat_result, parent: _Folder) -> None:
        folder = _Folder(source, f"{name}/", parent.top, parent.is_installed)
        if parent.links_to and _is_package(source):
            self._listing.links[name] = str(parent.links_to / source.name)
            return
        if parent.links_to and source.name.startswith("@"):  # A scope, which holds packages.
            folder = replace(folder, links_to=parent.links_to / source.name)
        elif self._is_outdated_by_moving(source, parent):
            return
        elif not parent.is_installed and _holds_installed_files(source):
            folder = replace(folder, is_installed=True)
            if self._can_share(source, name):
                self._share(folder, status)
                return
        self._listing.folders[folder.name] = status
        self._pending.append(folder)

    def _is_outdated_by_moving(self, source: Path, parent: _Folder) -> bool:
        """Compiled Python holds its source's path, and its source may have been relocated."""
        if self._order.relocation is None or source.name != PYTHON_CACHE:
            return False
        return not parent.is_installed or parent.source.name == "site-packages"

    def _can_share(self, source: Path, name: str) -> bool:
        holds_hidden = any(path.is_relative_to(source) for path in self._order.hidden)
        return self._order.is_sandboxed and name not in self._needed_folders and not holds_hidden

    def _share(self, folder: _Folder, status: os.stat_result) -> None:
        self._listing.folders[folder.name] = status
        source = folder.source
        if self._order.relocation:
            self._listing.mounts[source] = Mount(source, "read")
            self._pending.append(replace(folder, links_to=source))
        elif source.name == _NODE_MODULES:
            inside = source / _MOUNTED_PACKAGES
            self._listing.mounts[source] = Mount(inside, "read", source=source)
            self._pending.append(replace(folder, links_to=inside))
        else:
            self._listing.mounts[source] = Mount(source, "read")

    def _add_link(self, link: Path, name: str, parent: _Folder) -> None:
        order = self._order
        if not order.is_sandboxed and parent.top == order.root and link.name in _OUTPUT_FOLDERS:
            target = Path(os.path.realpath(link))
            is_apart = not target.is_relative_to(order.root) and target not in order.root.parents
            if is_apart and target.is_dir():
                self._add_outside_folder(target, name)
                return
        text = os.readlink(link)  # noqa: PTH115 - A Path would tidy the text.
        if order.relocation:
            text = order.relocation.of_link(text, link, parent.top)
        self._listing.links[name] = text

    def _add_outside_folder(self, source: Path, name: str) -> None:
        if self._may_copy(source):
            self._listing.folders[f"{name}/"] = source.stat()
            self._pending.append(
                _Folder(source, f"{name}/", source, _holds_installed_files(source))
            )

    def _add_worktree_state(self, folder: Path) -> None:
        """Gives the copy of a linked worktree's repository that worktree's `HEAD` and index."""
        for entry in _entries(folder) if self._may_copy(folder) else ():
            if entry.is_file(follow_symlinks=False) and entry.name not in _WORKTREE_FILES:
                self._listing.files[f".git/{entry.name}"] = (entry.path, False)

    def _may_copy(self, folder: Path) -> bool:
        return os.path.isdir(folder) and not any(map(folder.is_relative_to, self._order.hidden))  # noqa: PTH112

    def _check_limits(self) -> None:
        _raise_if_stopped(self._stop)
        if self._order.is_lasting:
            return
        listing = self._listing
        if len(listing.files) + len(listing.links) + len(listing.folders) > MAX_FILES:
            raise ViewError(f"the project is too large to copy (over {MAX_FILES:,} files)")
        if listing.size > MAX_BYTES:
            raise ViewError(f"the project is too large to copy (over {MAX_BYTES >> 30} GB)")
        if time.monotonic() > self._deadline:
            raise ViewError(f"listing the project's files took over {_MAX_LISTING_SECONDS} s")


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        os.scandir(folder) as entries,
    ):
        yield from entries


def _holds_installed_files(folder: Path) -> bool:
    if folder.name == _NODE_MODULES:
        return True
    if folder.name in ("objects", "lfs") and os.path.lexists(folder.parent / "HEAD"):
        return True
    return any(os.path.lexists(f"{folder}/{mark}") for mark in _ENVIRONMENT_MARKS)


def _is_package(folder: Path) -> bool:
    return folder.name in _PACKAGE_STORES or not folder.name.startswith((".", "@"))


def _raise_if_stopped(stop: threading.Event) -> None:
    if stop.is_set():
        raise ViewError("the copy was stopped")


def _copy_file(
    source: str, target: str, relocation: Relocation | None, stop: threading.Event
) -> None:
    """Copies in chunks, which `shutil` cannot be stopped between."""
    _raise_if_stopped(stop)
    try:
        # It may have become a link or a pipe since it was listed.
        descriptor = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except (FileNotFoundError, PermissionError):
        return
    with open(descriptor, "rb") as reader, open(target, "xb") as writer:  # noqa: PTH123
        status = os.fstat(descriptor)
        if status.st_size <= _CHUNK_BYTES:
            data = reader.read(status.st_size)
            writer.write(relocation.of_file(data) if relocation else data)
        else:
            while chunk := reader.read(_CHUNK_BYTES):
                _raise_if_stopped(stop)
                writer.write(chunk)
        writer.flush()
        os.fchmod(writer.fileno(), status.st_mode & 0o777)
        os.utime(writer.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def _detach_repository(config: Path) -> None:
    """Drops the settings that would have git look for its working tree anywhere but in the copy."""
    if config.is_file() and not config.is_symlink():
        config.write_bytes(re.sub(_WORKTREE_SETTINGS, b"", config.read_bytes()))


def _relocated_differences(order: CopyOrder) -> ViewDifferences:
    relocation = order.relocation
    if relocation is None:
        return order.differences
    written = {}
    for path, swap in order.differences.written.items():
        if swap.is_link:
            target = relocation.of_link(os.fsdecode(swap.data), order.root / path, order.root)
            written[path] = Swap(os.fsencode(target), is_link=True)
        else:
            written[path] = replace(swap, data=relocation.of_file(swap.data))
    return replace(order.differences, written=written)


def _finish_folders(order: CopyOrder, listing: _Listing) -> None:
    """Sets modes and times last: a folder may be read-only, and each new file changes its time."""
    changed = {order.tree / folder for folder in order.differences.folders}
    for name, status in reversed(listing.folders.items()):
        folder = order.tree / name
        if folder not in changed:
            os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))
        if name:  # The root is always writable.
            folder.chmod(status.st_mode & 0o777)
