"""Works out what one approved git command may write, beyond what its command line may."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.paths import expand_home
from pilothouse.core.safety.git.command_line import GitCommand
from pilothouse.core.safety.git.folders import repository_mounts
from pilothouse.core.safety.git.kinds import (
    changes_repository,
    checks_files_out,
    folders_made_or_removed,
    runs_programs,
)
from pilothouse.core.safety.layout import SandboxLayout
from pilothouse.core.safety.mounts import Mount, access_at, not_revealing
from pilothouse.core.system.repository import common_git_folder, find_root

_HANDLE_INNER_TREES: Final = ("mv", "rm", "submodule", "worktree")


@dataclass(frozen=True)
class GitSite:
    """Where one git command works."""

    layout: SandboxLayout
    line_mounts: list[Mount]
    """Those of its command line."""
    outside: Sequence[Path]
    """The approved folders beyond the workspace."""
    folder: Path
    """Where it starts, after any `-C`."""
    had_repository: bool
    """The project's repository is older than the session."""

    @property
    def tree(self) -> Path:
        return find_root(self.folder)

    @property
    def repository(self) -> Path:
        return common_git_folder(self.tree)

    @property
    def trees(self) -> tuple[Path, ...]:
        return (self.layout.root, *self.layout.extra_paths, *self.outside)

    @property
    def belongs_to_project(self) -> bool:
        """Whether the repository is the one that the user gave, or that of a submodule of it."""
        project = common_git_folder(self.layout.root)
        return self.had_repository and self.repository.is_relative_to(project)

    @property
    def is_approved(self) -> bool:
        """A `.git` file that the model wrote could lead anywhere, so the tree is not enough."""
        if not (self.repository / "HEAD").is_file():
            return False
        if self.belongs_to_project or self.tree in (*self.layout.extra_paths, *self.outside):
            return True
        return any(map(self.repository.is_relative_to, self.trees))

    def can_write(self, path: Path) -> bool:
        return access_at(path, self.line_mounts) == "write"

    def is_out_of_bounds(self, tree: Path) -> bool:
        """Whether a working tree is another agent's, or otherwise hidden."""
        if self.can_write(tree):
            return False
        is_hidden = access_at(tree, self.line_mounts) == "hide"
        return is_hidden or any(map(tree.is_relative_to, self.layout.private_folders))


@dataclass(frozen=True)
class Rights:
    """How one git command's mounts differ from those of its command line."""

    repositories: tuple[Path, ...] = ()
    """Those that it may write."""
    added: tuple[Mount, ...] = ()
    lifted: tuple[Path, ...] = ()
    """Paths that are no longer closed. A mount would keep git from removing them."""

    def apply(self, mounts: list[Mount]) -> list[Mount]:
        kept = [mount for mount in mounts if mount.path not in self.lifted]
        return kept + not_revealing(self.added, kept)


def rights_of(
    command: GitCommand, site: GitSite, addresses: Sequence[str], *, opens_config: bool
) -> Rights:
    """`addresses` are those of the remotes that it may reach. This makes a new tree's folder."""
    if not changes_repository(command):
        return Rights()
    own = [site.repository] if site.is_approved else []
    is_push = "push" in (command.subcommand, command.action)
    pushed_to = _repositories_at(addresses, site) if is_push else []

    mounts = [Mount(folder, "write") for folder in _outside_folders(command, site)]
    for repository in (*pushed_to, *own):
        mounts += repository_mounts(
            repository,
            opens_config=opens_config and repository in own,
            is_out_of_bounds=site.is_out_of_bounds,
        )

    lifted = []
    if checks_files_out(command):
        lifted.append(site.tree / ".pilothouse")  # The project may track files there.
    lifted += _hooks_lifted(command, site)
    if opens_config:
        # Git rewrites the `.git` file of a submodule or a worktree, and removes it with them.
        pointers = [mount.path for mount in site.line_mounts if mount.path.name == ".git"]
        lifted += [path for path in pointers if path.is_file() and path.parent not in site.trees]
    return Rights((*pushed_to, *own), tuple(mounts), tuple(lifted))


def _hooks_lifted(command: GitCommand, site: GitSite) -> list[Path]:
    """Returns the hooks in the tree that git may replace with a commit's, or remove with a tree."""
    hooks = [hook.path for hook in site.layout.hook_paths()]
    hooks = [path for path in hooks if any(map(path.is_relative_to, site.trees))]
    if checks_files_out(command):
        return hooks
    if command.subcommand in _HANDLE_INNER_TREES and not runs_programs(command):
        return [path for path in hooks if site.tree in find_root(path).parents]
    return []


def _outside_folders(command: GitCommand, site: GitSite) -> list[Path]:
    names = folders_made_or_removed(command)
    named = [Path(os.path.realpath(site.folder / name)) for name in names]
    approved = [folder for folder in (site.tree, site.folder, *named) if folder in site.outside]
    if command.subcommand == "worktree" and command.action in ("remove", "move"):
        return [folder.parent if folder in named else folder for folder in approved]
    for folder in approved:
        with suppress(OSError):  # Git will say why it cannot.
            folder.mkdir(parents=True, exist_ok=True)
    return approved


def _repositories_at(addresses: Sequence[str], site: GitSite) -> list[Path]:
    """Returns the git folders of those remotes that are folders on this machine."""
    repositories = []
    for address in addresses:
        name = expand_home(address.removeprefix("file://"), site.layout.home)
        paths = [Path(os.path.realpath(site.tree / f"{name}{end}")) for end in ("", ".git")]
        for folder in (common_git_folder(paths[0]), *paths):
            is_repository = os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")  # noqa: PTH112, PTH113
            if is_repository and access_at(folder, site.line_mounts) != "hide":
                repositories.append(folder)
                break
    return repositories
