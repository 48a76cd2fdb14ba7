"""What the git commands of one command line are approved for."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pilothouse.core.safety.git.command_line import GitCommand, parse_git
from pilothouse.core.safety.git.kinds import (
    Kind,
    changes_repository,
    discard_reason,
    folders_made_or_removed,
    kind_of,
    runs_programs,
)
from pilothouse.core.safety.git.tree_hooks import HookState
from pilothouse.core.safety.wrappers import SimpleCommand
from pilothouse.core.system.repository import find_root


class GitPart(NamedTuple):
    """One git command on a command line."""

    part: SimpleCommand
    command: GitCommand

    @property
    def kind(self) -> Kind:
        # A subcommand that is only known when it runs counts as unknown, and so as local.
        return kind_of(self.command)

    def may_become(self, command: GitCommand) -> bool:
        """Whether the shell could expand it to `command`."""
        if command.subcommand != self.command.subcommand:
            return False
        expands = any(word.varies or set(word.text) & set("~*?[{") for word in self.part.written)
        return expands or command == self.command


@dataclass(frozen=True)
class GitGrant:
    """The git commands that get more than the rest of their command line does."""

    parts: tuple[GitPart, ...]
    discarding: tuple[GitPart, ...] = ()
    """Those of them that were judged to discard work."""
    outside: tuple[Path, ...] = ()
    """The working trees beyond the workspace that they make, change or remove."""
    credentials: bool = True
    """Those that reach a remote may use the user's credentials."""
    hooks: HookState = frozenset()
    """The hooks in the working tree that those may run, as they were when it was judged."""
    changed_hooks: HookState = frozenset()
    """Those of them that the person has not had before."""

    @property
    def self_contained(self) -> list[SimpleCommand]:
        """The parts that do nothing that the question about git leaves out."""
        return [
            each.part
            for each in self.parts
            if not each.part.writes and not runs_programs(each.command)
        ]

    def of_kind(self, kind: Kind) -> list[GitPart]:
        return [part for part in self.parts if part.kind == kind]

    def covers(self, command: GitCommand, cwd: Path) -> bool:
        """Whether the approval extends to a command with the arguments that it really has."""
        if discard_reason(command, cwd):
            return any(part.may_become(command) for part in self.discarding)
        if kind_of(command) == "remote":
            return any(part.may_become(command) for part in self.of_kind("remote"))
        return bool(self.of_kind("local"))


def git_parts(parts: Iterable[SimpleCommand]) -> list[GitPart]:
    """Returns the parts that run the installed git. `./git` is some other program."""
    return [
        GitPart(part, parse_git([word.text for word in part.written[1:]]))
        for part in parts
        if part.program == "git" and part.written[0].text.startswith(("git", "/"))
    ]


def grant_for(
    parts: Sequence[SimpleCommand],
    calls: Sequence[tuple[GitCommand, Path]],
    open_folders: Sequence[Path],
    home: Path,
) -> GitGrant | None:
    """Returns what to ask for, or None if the command line's git commands need nothing.

    `calls` are those commands as they are foreseen, each with the folder where it starts.
    `open_folders` are those that any command may write.
    """
    needy = [part for part in git_parts(parts) if part.kind in ("local", "remote")]
    if not needy:
        return None
    discarding = [part for part in needy if discarded_by(part, calls)]
    touched = [folder for command, cwd in calls for folder in _trees_touched(command, cwd)]
    outside = [folder for folder in touched if not _is_open(folder, open_folders, home)]
    return GitGrant(tuple(needy), tuple(discarding), tuple(dict.fromkeys(outside)))


def discarded_by(part: GitPart, calls: Sequence[tuple[GitCommand, Path]]) -> str:
    """Says what work the part would discard, as written or as foreseen, or returns ""."""
    candidates = [(command, cwd) for command, cwd in calls if part.may_become(command)]
    candidates += [(part.command, cwd) for _, cwd in candidates or calls]
    return next(filter(None, (discard_reason(*candidate) for candidate in candidates)), "")


def _trees_touched(command: GitCommand, cwd: Path) -> list[Path]:
    folder = command.folder(cwd)
    if not changes_repository(command):
        return []
    named = folders_made_or_removed(command)
    trees = [folder / name for name in named]
    if command.subcommand in ("clone", "init"):
        trees = trees or [folder]
    elif folder.is_dir():
        trees.append(find_root(Path(os.path.realpath(folder))))
    # A path that cannot be foreseen has control characters in it, and gets no access.
    return [Path(os.path.realpath(tree)) for tree in trees if str(tree).isprintable()]


def _is_open(folder: Path, open_folders: Sequence[Path], home: Path) -> bool:
    """The innermost folder decides, because a home can lie in a temporary folder."""
    for parent in (folder, *folder.parents):
        if parent in open_folders:
            return True
        if parent == home:
            return False
    return False
