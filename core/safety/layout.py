"""Works out, from the file system as it is now, what a sandboxed command gets to see."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.safety.mounts import Mount
from pilothouse.core.safety.secrets import CREDENTIALS
from pilothouse.core.system.repository import common_git_folder, git_folder

_CACHES: Final = (
    ".cache",
    ".npm",
    ".cargo/registry",
    ".cargo/git",
    ".gradle/caches",
    ".m2/repository",
    ".bun/install/cache",
    ".local/share/pnpm/store",
    "go/pkg",
    "Library/Caches",
)
_RUNS_CODE: Final = ("hooks", "config", "config.worktree", "commondir", "modules", "worktrees")
"""What in a git folder can make a later git command run a program."""


@dataclass(frozen=True)
class Confinement:
    writes: bool = False
    """To the workspace."""
    git: bool = False
    network: bool = False


@dataclass(frozen=True)
class SandboxLayout:
    root: Path
    home: Path
    temporary: tuple[Path, ...]
    caches: tuple[Path, ...]
    further_paths: tuple[Path, ...] = ()
    own_folders: tuple[Path, ...] = ()
    open_folders: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()

    def mounts(self, confinement: Confinement) -> list[Mount]:
        mounts = [Mount(path, "write") for path in self.temporary]
        if self.home not in (*self.temporary, Path("/")):
            mounts.append(Mount(self.home, "read"))  # It may lie in a temporary folder.
        mounts += [Mount(path, "write") for path in self.caches]
        mounts += [Mount(path, "read") for path in self.read_only]
        trees = (*self.further_paths, self.root)
        mounts += [Mount(tree, "write" if confinement.writes else "read") for tree in trees]
        for tree in trees if confinement.writes else ():
            closed = [tree / ".git", tree / ".pilothouse", *_nested_repositories(tree)]
            mounts += [Mount(path.resolve(), "read") for path in closed if path.exists()]
        if confinement.git:
            mounts += self._git_mounts()
        hidden = [*(self.home / name for name in CREDENTIALS), *self.own_folders]
        hidden.append(Path(f"/run/user/{os.getuid()}"))  # The user's bus, keyring and agents.
        hidden = [Path(os.path.realpath(path)) for path in hidden if os.path.exists(path)]  # noqa: PTH110
        mounts += [
            Mount(path, "hide", path.is_dir())
            for path in hidden
            if path != self.root and not any(parent in hidden for parent in path.parents)
        ]
        return mounts + [Mount(path, "read") for path in self.open_folders]

    def _git_mounts(self) -> Iterator[Mount]:
        for folder in dict.fromkeys(
            [common_git_folder(self.root), git_folder(self.root).resolve()]
        ):
            if (folder / "HEAD").is_file():
                with suppress(OSError):
                    (folder / "hooks").mkdir(exist_ok=True)
                yield Mount(folder, "write")
                yield from (Mount((folder / name).resolve(), "read") for name in _RUNS_CODE)


def _nested_repositories(tree: Path) -> list[Path]:
    with suppress(OSError), os.scandir(tree) as children:
        folders = (child for child in islice(children, 2000) if child.is_dir(follow_symlinks=False))
        return [Path(f"{c.path}/.git") for c in folders if os.path.lexists(f"{c.path}/.git")]
    return []


def scratch_folders(
    environ: Mapping[str, str], home: Path
) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """The temporary folders, and the tools' caches."""
    temporary = filter(None, ["/tmp", "/var/tmp", environ.get("TMPDIR")])
    caches = filter(None, [*(f"{home}/{name}" for name in _CACHES), environ.get("XDG_CACHE_HOME")])
    return (
        tuple(dict.fromkeys(Path(path).resolve() for path in temporary)),
        tuple(dict.fromkeys(Path(path).resolve() for path in caches)),
    )
