"""Finds the files outside `.git` that decide what git runs, so that they can be closed too.

They are what the repository's present settings lead to:

- The folder that `core.hooksPath` names. For husky's `.husky/_`, it is the folder around that.
- Whatever a hook, or the folder of hooks, is a link to.
- Each file that git's config includes, or is a link to.
- The settings of a hook manager, if an installed hook starts it.

A path counts whether or not it exists. The scripts that a hook goes on to run do not count, since
that could be any file of the project.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.paths import lies_in
from pilothouse.core.base.text import first_few, one_line
from pilothouse.core.safety.git.config_files import entries_of, path_of, start_of, with_includes
from pilothouse.core.safety.git.folders import git_folders, linked_worktree, nested_git_folders
from pilothouse.core.system.repository import common_git_folder, find_root, git_folder

_HOOK_NAMES: Final = (
    "applypatch-msg commit-msg post-applypatch post-checkout post-commit post-index-change "
    "post-merge post-rewrite pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push "
    "pre-rebase prepare-commit-msg reference-transaction sendemail-validate"
)
_LEFTHOOK_FILES: Final = tuple(
    f"{start}lefthook{local}.{ending}"
    for start in ("", ".", ".config/")
    for local in ("", "-local")
    for ending in ("yml", "yaml", "toml", "json", "jsonc")
)
# By a pattern for the text of a hook that starts the manager.
_MANAGERS_FILES: Final = {
    r"\bhook-impl\b|\b(pre-commit|prek) run\b": (".pre-commit-config.yaml",),
    r"\bprek\b": ("prek.toml", ".pre-commit-config.yml"),
    r"\blefthook\b": (*_LEFTHOOK_FILES, ".lefthook", ".lefthook-local"),
    r"\bOvercommit\b": (".overcommit.yml", ".git-hooks"),
}
_OWN_SETTINGS_FILE: Final = r"""hook-impl .*--config=["']?([^\s"')]+)"""
_HOOK_BYTES_SEARCHED: Final = 1 << 14
_MAX_FILES_IN_FOLDER: Final = 500
_MAX_NAMES: Final = 3
_LONGEST_NAME: Final = 80


@dataclass(frozen=True)
class HookPath:
    """A file or a folder that decides what git runs."""

    path: Path
    """It has no links in it."""
    role: str
    """What it is to git, worded to follow the name of a file in it."""
    is_hooks_folder: bool = False
    is_gits: bool = True
    """False for what Claude Code's hooks run, which is protected in the same way."""
    is_closed: bool = False
    """No file tool may change it either."""

    def holds(self, path: Path) -> bool:
        # In lower case, because the disk may ignore case.
        return Path(str(path).lower()).is_relative_to(str(self.path).lower())


@dataclass(frozen=True)
class HookFile:
    """What one file holds. It equals its unchanged copy in another worktree."""

    path_in_tree: Path
    digest: str
    name: str = field(compare=False)
    """From the workspace's root, if it lies there."""


HookState = frozenset[HookFile]


def find_hook_paths(
    folders: Sequence[Path], home: Path, user_config: Sequence[Path]
) -> list[HookPath]:
    """Returns those of the repositories at `folders`, and of the submodules and worktrees there."""
    found = (hook for tree in _trees_in(folders) for hook in _of_tree(tree, home, user_config))
    # What lies in `.git` is closed already, and git must be able to write its own config.
    return [hook for hook in dict.fromkeys(found) if not _is_in_git_folder(hook.path, folders)]


def hooks_of_new_repository(tree: Path) -> list[HookPath]:
    """Returns those that `git init` would bring. No mount closes them until that line has ended."""
    if os.path.lexists(tree / ".git"):
        return []
    return [
        HookPath(tree / ".git/hooks", "is among git's hooks", is_closed=True),
        HookPath(tree / ".git/config", "is part of git's config", is_closed=True),
    ]


def hook_holding(path: Path, hooks: Iterable[HookPath]) -> HookPath | None:
    return next((hook for hook in hooks if hook.holds(path)), None)


def state_of(hooks: Iterable[HookPath], root: Path) -> HookState:
    """Returns what the files hold now."""
    state = set()
    for hook in hooks:
        for file in islice(_files_at(hook.path), _MAX_FILES_IN_FOLDER):
            with suppress(OSError), file.open("rb") as opened:
                name = file.relative_to(root) if file.is_relative_to(root) else file
                digest = hashlib.file_digest(opened, "sha256").hexdigest()
                state.add(HookFile(file.relative_to(find_root(file.parent)), digest, str(name)))
    return frozenset(state)


def listed_names(state: HookState) -> str:
    """Names the first few files. Husky's own, in `_`, are named only if no other is."""
    names = sorted({file.name for file in state})
    names = [name for name in names if "/_/" not in name] or names
    return first_few([one_line(name, _LONGEST_NAME) for name in names], _MAX_NAMES)


def _trees_in(folders: Sequence[Path]) -> list[Path]:
    trees = list(folders)
    for folder in folders:
        trees += [dot_git.parent for dot_git in nested_git_folders(folder)]
        for inner in islice(git_folders(common_git_folder(folder)), 1, None):
            tree = linked_worktree(inner) or _submodule_tree(inner)
            if tree and tree.is_relative_to(folder):
                trees.append(tree)
    return [tree for tree in dict.fromkeys(trees) if os.path.lexists(tree / ".git")]


def _submodule_tree(repository: Path) -> Path | None:
    name = dict(entries_of(repository / "config")).get("core.worktree")
    return _real(repository / name) if name else None


def _of_tree(tree: Path, home: Path, user_config: Sequence[Path]) -> Iterator[HookPath]:
    repository = common_git_folder(tree)
    own_config = [repository / "config", git_folder(tree) / "config.worktree"]
    config = with_includes([*user_config, *own_config], home)
    folders = [repository / "hooks"]
    for file, entries in config.items():
        is_usual = file in user_config and not lies_in(file, tree)
        if not is_usual and not lies_in(file, repository):
            yield HookPath(file, "is part of git's config")
        names = [value for key, value in entries if key == "core.hookspath" and value]
        folders += [path_of(name, tree, home) for name in names]
    huskys = [folder.parent for folder in folders if folder.name == "_"]

    closed: list[Path] = []
    for folder in map(_real, [*huskys, *folders]):
        if lies_in(tree, folder):  # To close the folder would close the whole project.
            yield from (HookPath(folder / name, "is a git hook") for name in _HOOK_NAMES.split())
        elif not lies_in(folder, repository) and folder.parent not in closed:
            closed.append(folder)
            yield HookPath(folder, "is among git's hooks", is_hooks_folder=True)
        for hook in _installed_hooks(folder):
            if hook.is_symlink():
                yield HookPath(_real(hook), f"is git's {hook.name} hook")
            for name in _managers_files(start_of(hook, _HOOK_BYTES_SEARCHED)):
                yield HookPath(_real(tree / name), "says what git's hooks run")


def _installed_hooks(folder: Path) -> list[Path]:
    # Most are not there, and making a Path of each costs more than looking.
    return [folder / name for name in _HOOK_NAMES.split() if os.path.lexists(f"{folder}/{name}")]


def _managers_files(hook_text: str) -> Iterator[str]:
    yield from re.findall(_OWN_SETTINGS_FILE, hook_text)
    for pattern, names in _MANAGERS_FILES.items():
        if re.search(pattern, hook_text):
            yield from names


def _is_in_git_folder(path: Path, trees: Sequence[Path]) -> bool:
    inside = [path.relative_to(tree) for tree in trees if path.is_relative_to(tree)]
    # `/dev/null` is the usual way to switch hooks or a config file off.
    return path.is_relative_to(os.devnull) or any(".git" in each.parts for each in inside)


def _files_at(path: Path) -> Iterator[Path]:
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in sorted(names))
    yield from filter(os.path.isfile, [path])
    yield from filter(os.path.isfile, below)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
