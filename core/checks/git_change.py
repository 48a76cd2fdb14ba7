"""The change between a commit and the working tree, whether committed, staged or neither.

- Git says which paths differ, by the user's own settings. It works on copies of the index, so that
  nothing in the repository is written, and it runs no hook.
- A file's new version is what is on disk. Its old one is what a checkout would write, so that line
  endings and filters such as LFS apply to both alike.
- A submodule's files count like any others, against the commit that the old tree records for it.
- What git ignores, a repository that it does not track, and what a sparse checkout leaves out are
  part of both trees.
"""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.text import clean
from pilothouse.core.checks.change import MOST_FILES_COMPARED, FileVersions, TreeChange
from pilothouse.core.system.checkpoint_store import MAX_STORED_BYTES
from pilothouse.core.system.git import GitError, join_with_nuls, run_git, split_at_nuls
from pilothouse.core.system.git_status import own_filter_settings
from pilothouse.core.system.repository import git_folder
from pilothouse.core.workspace.views import Swap

_ABSENT_MODE: Final = "000000"
_SUBMODULE_MODE: Final = "160000"
_WITHOUT_SIDE_EFFECTS: Final = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
)
_NEVER_WORK: Final = (
    "/.pilothouse/",
    "__pycache__/",
    "node_modules/",
    ".venv/",
    ".*_cache/",
    "*.egg-info/",
    ".coverage",
    ".DS_Store",
)
"""While they are untracked, these are left out even if the project forgot to ignore them."""


class _Difference(NamedTuple):
    """How git says that one path differs. The defaults are those of an untracked file."""

    old_mode: str = _ABSENT_MODE
    new_mode: str = ""
    old_id: str = ""

    @property
    def was_file(self) -> bool:
        return self.old_mode not in (_ABSENT_MODE, _SUBMODULE_MODE)


class ChangedFiles(NamedTuple):
    """The files that differ from a commit, sorted by path."""

    files: list[FileVersions]
    unknown: str
    """Why some may be missing, if so."""
    pending: int
    """How many paths came after the `first`, and were not compared."""
    too_large: tuple[str, ...] = ()
    """New files that are left out for their size."""


async def change_since(
    commit: str | None,
    root: Path,
    env: Mapping[str, str],
    scratch: Path,
    is_left_out: Callable[[Path], bool],
) -> TreeChange:
    """Compares the working tree with `commit`, or with no files. Raises `GitError` and `OSError`.

    `scratch` is a folder that the caller removes. `is_left_out` is asked about untracked files.
    """
    changed = await files_changed_since(commit, root, env, scratch, is_left_out)
    return await TreeChange.of(changed.files, unknown=changed.unknown)


async def files_changed_since(
    commit: str | None,
    root: Path,
    env: Mapping[str, str],
    scratch: Path,
    is_left_out: Callable[[Path], bool],
    *,
    runs_own_filters: bool = True,
    first: int | None = None,
) -> ChangedFiles:
    """As `change_since`, with no counts. With `first`, only so many paths are read.

    A repository's own filters are those that it configures, as against the user's.
    """
    comparison = _Comparison(root, env, scratch, is_left_out, runs_own_filters, first)
    await comparison.add_repository(root, commit)
    files = sorted(comparison.files, key=lambda file: file.path)
    return ChangedFiles(files, comparison.unknown, comparison.pending, tuple(comparison.too_large))


@dataclass
class _Comparison:
    """Gathers the changed files of a repository and of its submodules."""

    root: Path
    env: Mapping[str, str]
    scratch: Path
    is_left_out: Callable[[Path], bool]
    runs_own_filters: bool
    first: int | None
    files: list[FileVersions] = field(default_factory=list)
    unknown: str = ""
    pending: int = 0
    too_large: list[str] = field(default_factory=list)

    async def add_repository(self, folder: Path, commit: str | None) -> None:
        unset = [] if self.runs_own_filters else await own_filter_settings(folder, self.env)
        repository = _Repository(
            folder, self.env, Path(tempfile.mkdtemp(dir=self.scratch)), unset, self.runs_own_filters
        )
        tree = commit or await repository.empty_tree()
        differences = await repository.differences_from(tree)
        for path in await repository.untracked_files():
            if not self.is_left_out(folder / path):
                differences.setdefault(path, _Difference())
        if len(differences) > MOST_FILES_COMPARED:
            differences = dict(list(differences.items())[:MOST_FILES_COMPARED])
            self.unknown = f"over {MOST_FILES_COMPARED:,} files changed"
        if self.first and len(differences) > self.first:
            self.pending += len(differences) - self.first
            differences = {path: differences[path] for path in sorted(differences)[: self.first]}

        old_paths = [path for path, difference in differences.items() if difference.was_file]
        old_folder = await repository.check_out(tree, old_paths, differences.keys())
        await asyncio.to_thread(self._add_files, differences, old_folder, folder)
        for path, difference in differences.items():
            if _SUBMODULE_MODE in (difference.old_mode, difference.new_mode):
                await self._add_submodule(folder / path, difference)

    def _add_files(
        self, differences: Mapping[str, _Difference], old_folder: Path, folder: Path
    ) -> None:
        for path, difference in differences.items():
            name = str((folder / path).relative_to(self.root))
            if _is_too_large(old_folder / path) or _is_too_large(folder / path):
                if difference.was_file:
                    self.unknown = f"{clean(name)} is too large to compare"
                else:
                    self.too_large.append(name)
                continue
            old = read_version(old_folder / path)
            new = read_version(folder / path)
            should_be_on_disk = difference.new_mode not in (_ABSENT_MODE, _SUBMODULE_MODE)
            is_outside_sparse_checkout = new is None and should_be_on_disk
            if old != new and not is_outside_sparse_checkout:
                self.files.append(FileVersions(name, old, new))

    async def _add_submodule(self, folder: Path, difference: _Difference) -> None:
        name = clean(str(folder.relative_to(self.root)))
        was_submodule = difference.old_mode == _SUBMODULE_MODE
        if difference.new_mode != _SUBMODULE_MODE:
            self.unknown = f"the submodule {name} was removed"
        elif os.path.lexists(folder / ".git"):
            try:
                await self.add_repository(folder, difference.old_id if was_submodule else None)
            except GitError:
                self.unknown = f"the old commit of the submodule {name} has not been fetched"


@dataclass(frozen=True)
class _Repository:
    """Runs git in one working tree, with all that it writes going to `scratch`."""

    folder: Path
    env: Mapping[str, str]
    scratch: Path
    unset: Collection[str]
    """Settings that are to be empty."""
    runs_own_filters: bool

    @property
    def _submodule_option(self) -> str:
        """To see if a submodule is dirty, git would run that one's filters."""
        return f"--ignore-submodules={'none' if self.runs_own_filters else 'dirty'}"

    async def empty_tree(self) -> str:
        """Its id depends on the repository's hash function."""
        return (await self._git("hash-object", "-t", "tree", "--stdin")).decode().strip()

    async def differences_from(self, tree: str) -> dict[str, _Difference]:
        with suppress(FileNotFoundError):
            # With its time, by which git knows whose times are too recent to be trusted.
            shutil.copy2(git_folder(self.folder) / "index", self.scratch / "index")
        # Or a file that was only touched would be listed.
        await self._git("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
        listing = await self._git("diff-index", "--raw", "-z", self._submodule_option, tree)
        fields = split_at_nuls(listing)
        differences = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, *_ = header.removeprefix(":").split()
            differences[path] = _Difference(old_mode, new_mode, old_id)
        return differences

    async def untracked_files(self) -> list[str]:
        excludes = [f"--exclude={pattern}" for pattern in _NEVER_WORK]
        listing = await self._git("ls-files", "--others", "--exclude-standard", "-z", *excludes)
        return [path for path in split_at_nuls(listing) if not path.endswith("/")]

    async def check_out(self, tree: str, paths: Collection[str], changed: Collection[str]) -> Path:
        """Writes these files of `tree` into a new folder, and returns it. It comes last."""
        target = self.scratch / "old"
        target.mkdir()
        if not paths:
            return target
        await self._git("read-tree", tree)
        command = ["checkout-index", "-z", "--stdin"]
        if any(Path(path).name == ".gitattributes" for path in changed):
            # In an empty working tree, git takes the attributes from the index: the old ones.
            command.insert(0, f"--work-tree={target}")
        else:
            # A filter may be a script in the project, which it finds only from the real tree.
            command.append(f"--prefix={target}/")
        await self._git(*command, stdin=join_with_nuls(paths))
        return target

    async def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        overrides = [*_WITHOUT_SIDE_EFFECTS, *(f"{key}=" for key in self.unset)]
        settings = [word for setting in overrides for word in ("-c", setting)]
        env = {**self.env, "GIT_INDEX_FILE": str(self.scratch / "index")}
        return await run_git(*settings, *arguments, cwd=self.folder, env=env, stdin=stdin)


def _is_too_large(path: Path) -> bool:
    try:
        return path.lstat().st_size > MAX_STORED_BYTES
    except OSError:
        return False


def read_version(path: Path) -> Swap | None:
    """Returns None for a folder, and for what lies behind a link, which git does not follow."""
    if os.path.realpath(path.parent) != str(path.parent):
        return None
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        target = os.readlink(os.fsencode(path))  # noqa: PTH115  A Path would normalise it.
        return Swap(target, is_link=True)
    if stat.S_ISREG(mode):
        return Swap(path.read_bytes(), executable=bool(mode & stat.S_IXUSR))
    return None
