"""Works out, from the file system as it is now, what a sandboxed command gets to see.

Everything is readable and nothing is writable, except as the mounts say. A deeper mount beats a
shallower one, and of two for the same path the later wins. So `SandboxLayout.mounts` lists them
from the general to the particular:

1. Temporary folders and tools' caches are writable, and the user's home is not.
2. The workspace is writable if the confinement says so, but never its `.git` or `.pilothouse`,
   nor the hooks that live in the tree (`git/tree_hooks.py`), nor a plugin,
   nor Claude Code's settings and hooks.
3. Git LFS's store is writable, because even `git status` writes there.
4. Credentials and Pilothouse's home are hidden, and so are the tokens in tools' settings.
5. The few folders of Pilothouse's home that the model needs are readable again.
6. An approved git command adjusts all that, to open its repository (`workspace/git`).

A command in a view of the tree gets `SandboxLayout.mounts_around_view` instead, and the view's own.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pilothouse.core.base.paths import lies_in
from pilothouse.core.safety.git.folders import lfs_mounts, nested_git_folders
from pilothouse.core.safety.git.grants import GitGrant
from pilothouse.core.safety.git.tree_hooks import HookPath, HookState, find_hook_paths, state_of
from pilothouse.core.safety.mounts import Mount, access_at, not_revealing
from pilothouse.core.safety.secrets import credential_paths
from pilothouse.core.safety.stand_in import StandIn, moved
from pilothouse.core.safety.tool_settings import SettingsFile
from pilothouse.core.safety.toolchains import Cache
from pilothouse.core.system.repository import common_git_folder


@dataclass(frozen=True)
class Confinement:
    """What one sandboxed command may do, besides reading and using scratch folders."""

    writes: bool = False
    """It may write to the workspace."""
    git: GitGrant | None = None
    """What its git commands may do besides. The rest of it gets none of that."""
    network: bool = False
    discards_writes: bool = False
    """It may not write to the workspace but may need to, so it runs in a throwaway view."""


@dataclass(frozen=True)
class SandboxLayout:
    """The folders that matter to a workspace's sandbox."""

    root: Path
    home: Path
    """The user's home, not Pilothouse's."""
    temporary: tuple[Path, ...]
    tool_caches: tuple[Cache, ...]
    settings_files: tuple[SettingsFile, ...] = ()
    extra_paths: tuple[Path, ...] = ()
    """Folders outside `root` that count as part of the workspace."""
    private_folders: tuple[Path, ...] = ()
    """Pilothouse's home, which is hidden."""
    readable_folders: tuple[Path, ...] = ()
    """The parts of Pilothouse's home that stay readable."""
    read_only: tuple[Path, ...] = ()
    """Folders that stay readable and no more, even if they lie in a temporary folder."""
    plugins: list[Path] = field(default_factory=list, compare=False)
    """Folders that may be read and run, but not changed. A reload changes this list in place."""
    stand_in: StandIn | None = None
    """For a worktree that commands see at its project's path. `mounts` is as if they did not."""
    git_config_files: tuple[Path, ...] = ()
    """The user's and the system's."""
    origins: tuple[Path, ...] = ()
    """For a worker's worktree: the trees that its changes are merged into."""
    claude_paths: list[HookPath] = field(default_factory=list, compare=False)
    """Claude Code's settings, and what its hooks run. A relative path is from the root."""
    adjustments: tuple[Callable[[list[Mount]], list[Mount]], ...] = ()

    def adjusted(self, adjust: Callable[[list[Mount]], list[Mount]]) -> "SandboxLayout":
        """Returns a layout whose mounts are last of all passed through `adjust`."""
        return replace(self, adjustments=(*self.adjustments, adjust))

    def mounts(self, confinement: Confinement, hooks: list[HookPath] | None = None) -> list[Mount]:
        """`hooks` are the `hook_paths`, from a caller that has just looked them up."""
        if hooks is None:
            hooks = self.hook_paths()
        mounts = [Mount(path, "write") for path in self.temporary]
        if self.home not in (*self.temporary, Path("/")):
            mounts.append(Mount(self.home, "read"))  # It may lie in a temporary folder.
        mounts += [Mount(path, "write") for path in self.caches]
        mounts += [Mount(path, "read") for path in self.read_only]
        for tree in (*self.extra_paths, self.root):
            mounts.append(Mount(tree, "write" if confinement.writes else "read"))
        hidden = list(self._hidden_mounts())
        around_git = [Mount(path, "read") for path in self._protected_paths(hooks)]
        mounts += not_revealing([*around_git, *lfs_mounts(self.root)], [*mounts, *hidden])
        mounts += hidden
        mounts += [Mount(path, "read") for path in self.readable_folders]
        for adjust in self.adjustments:
            mounts = adjust(mounts)
        return mounts

    def mounts_around_view(self) -> list[Mount]:
        """Returns the mounts to put before those of a view, which stands in for the root.

        Nothing of the workspace is writable in them, and what is hidden stays hidden.
        """
        mounts = [
            mount
            for mount in self.mounts(Confinement())
            if mount.access == "hide"
            or mount.content is not None
            or mount.path in self.readable_folders
            or not mount.path.is_relative_to(self.root)
        ]
        # A linked worktree's repository is elsewhere, perhaps in a temporary folder.
        repository = common_git_folder(self.root)
        if not repository.is_relative_to(self.root) and access_at(repository, mounts) == "write":
            mounts.append(Mount(repository, "read"))
        return mounts

    @property
    def caches(self) -> tuple[Path, ...]:
        return tuple(cache.path for cache in self.tool_caches)

    def hidden_paths(self) -> list[Path]:
        return [mount.path for mount in self._hidden_mounts()]

    def hook_paths(self) -> list[HookPath]:
        """Returns the paths outside `.git` that decide what runs unconfined, and what is denied."""
        claudes = [
            replace(hook, path=Path(os.path.realpath(self.root / hook.path)))
            for hook in self.claude_paths
        ]
        return [*claudes, *self._git_hook_paths()]

    def _git_hook_paths(self) -> list[HookPath]:
        """Returns those that decide what git runs, here or once merged."""
        hooks = find_hook_paths((*self.extra_paths, self.root), self.home, self.git_config_files)
        for origin in self.origins:
            for hook in find_hook_paths([origin], self.home, self.git_config_files):
                hooks.append(replace(hook, path=moved(hook.path, origin, self.root)))
        return list(dict.fromkeys(hooks))

    def hook_state(self) -> HookState:
        """Returns what git's hooks in the workspace hold."""
        return state_of(self._in_workspace(self._git_hook_paths()), self.root)

    def hooks_folders(self, hooks: list[HookPath]) -> list[Path]:
        """Returns the folders of hooks in the workspace, whether or not they exist."""
        return [hook.path for hook in self._in_workspace(hooks) if hook.is_hooks_folder]

    def _in_workspace(self, hooks: list[HookPath]) -> list[HookPath]:
        trees = (*self.extra_paths, self.root)
        return [hook for hook in hooks if any(map(hook.path.is_relative_to, trees))]

    def _protected_paths(self, hooks: list[HookPath]) -> Iterator[Path]:
        yield from filter(os.path.exists, self.plugins)
        yield from filter(os.path.exists, (hook.path for hook in hooks))
        for tree in (*self.extra_paths, self.root):
            # A linked worktree's repository is elsewhere, perhaps in a temporary folder.
            repositories = [tree / ".git", common_git_folder(tree), *nested_git_folders(tree)]
            closed = dict.fromkeys([*repositories, tree / ".pilothouse"])
            for path in filter(os.path.exists, closed):
                yield path.resolve()

    def _hidden_mounts(self) -> Iterator[Mount]:
        candidates = [*credential_paths(self.home), *self.private_folders]
        candidates.append(Path(f"/run/user/{os.getuid()}"))  # The user's bus, keyring and agents.
        # Path.exists raises for a folder that we may not enter.
        existing = filter(os.path.exists, candidates)
        hidden = [Path(os.path.realpath(path)) for path in existing]
        for path in hidden:
            already_hidden = any(lies_in(path, other) and path != other for other in hidden)
            if path != self.root and not already_hidden:
                yield Mount(path, "hide", folder=path.is_dir())
        for file in self.settings_files:
            if (content := file.without_tokens()) is None:
                continue
            if file.path.is_relative_to(self.root) and not self.home.is_relative_to(self.root):
                # In a repository of dotfiles, git would take the cleaned file for a change.
                yield Mount(file.path, "hide", folder=False)
            elif not any(map(file.path.is_relative_to, hidden)):
                yield Mount(
                    file.path, "read", folder=False, content=content, variable=file.variable
                )
