"""Recognises commands that plainly destroy what cannot be had back. They ask at every level.

This catches accidents, not intent: it sees only the command line, and expands only the usual
spellings of the home and the working folder.
"""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Final

from pilothouse.core.safety.wrappers import SimpleCommand

_LOSES_WORK: Final = "It discards uncommitted work."
_REWRITES_REMOTE: Final = "It overwrites or deletes history on the remote."
_REWRITES_HISTORY: Final = "It rewrites the repository's history."
# For each subcommand of git: a pattern for its arguments, joined by spaces, and the reason.
_DESTRUCTIVE_GIT: Final = {
    "push": (
        r"(^| )(--force\S*|--mirror|--delete|--prune|-[a-z]*[fd][a-z]*|[+:]\S+)( |$)",
        _REWRITES_REMOTE,
    ),
    "reset": (r"--ha|--merge", _LOSES_WORK),
    "clean": (r"^(?!.*(^| )(-[a-zA-Z]*n|--dry-run))", _LOSES_WORK),
    "checkout": (r"(^| )(--|\.|:/|-f|--force|--ours|--theirs|\S*\*\S*)( |$)", _LOSES_WORK),
    "restore": (r"^(?!.*(--staged|-S( |$)))|--worktree|-W", _LOSES_WORK),
    "switch": (r"(^| )(-f|--force|--discard-changes)( |$)", _LOSES_WORK),
    "stash": (r"^(drop|clear)", "It deletes stashed work."),
    "branch": (r"(^| )(-D|-df|-fd|(-d|--delete) (-f|--force))", "It deletes an unmerged branch."),
    "worktree": (r"^remove.* (-f|--force)", _LOSES_WORK),
    "reflog": (r"^(expire|delete)", "It deletes git's record of lost commits."),
    "filter-branch": ("", _REWRITES_HISTORY),
    "filter-repo": ("", _REWRITES_HISTORY),
}
_DISK_DEVICE: Final = re.compile(r"(of=)?/dev/(r?disk|[shv]d|nvme|mmcblk|mapper)")
_ABSOLUTE_PREFIXES: Final = ("/", "~", "$HOME")
_MATCH_EVERYTHING: Final = ("*", ".*", "**")


@dataclass(frozen=True)
class Places:
    """The folders against which a command's paths are resolved and judged."""

    cwd: Path
    root: Path
    """The workspace."""
    home: Path
    """The user's home, not Pilothouse's."""
    scratch: tuple[Path, ...] = ()
    """Temporary folders, caches and the further paths of the workspace."""


def destructive_reason(commands: list[SimpleCommand], places: Places) -> str | None:
    """Returns what the first destructive one of `commands` would do, as a sentence."""
    cwd = places.cwd
    for command in commands:
        if command.program in ("cd", "pushd"):
            destination = command.arguments[-1] if command.arguments else "~"
            cwd = resolve_word(destination, cwd, places.home)
        elif reason := _reason_for(command, cwd, places):
            return reason
    return None


def resolve_word(word: str, cwd: Path, home: Path) -> Path:
    """Returns the absolute path that a shell would take `word` for. Links are not followed."""
    word = re.sub(r"^(~|\$HOME|\$\{HOME[^}]*\})(?=/|$)", lambda _: str(home), word)
    word = re.sub(r"^(\$PWD|\$\{PWD\}|\$\(pwd\))(?=/|$)", ".", word)
    # `~name` is taken to lie beside the user's home.
    word = re.sub(r"^~(?=\w)", lambda _: f"{home.parent}/", word)
    return Path(os.path.normpath(cwd / word))


def _reason_for(command: SimpleCommand, cwd: Path, places: Places) -> str | None:
    arguments = command.arguments
    if command.program == "git" and arguments and arguments[0] in _DESTRUCTIVE_GIT:
        return _git_reason(arguments[0], arguments[1:], cwd)
    if _overwrites_disk(command):
        return "It overwrites a disk."
    if command.program in ("shutdown", "reboot", "poweroff", "halt"):
        return "It shuts the machine down."
    for target in _recursive_targets(command):
        if loss := _describe_loss(resolve_word(target, cwd, places.home), places):
            return f"It wipes or overwrites {loss}."
    return None


def _git_reason(subcommand: str, arguments: list[str], cwd: Path) -> str | None:
    pattern, reason = _DESTRUCTIVE_GIT[subcommand]
    if subcommand == "checkout" and _checks_out_a_path(arguments, cwd):
        return reason
    return reason if re.search(pattern, " ".join(arguments)) else None


def _checks_out_a_path(arguments: list[str], cwd: Path) -> bool:
    """Checking out a path, rather than a branch, overwrites it."""
    if "-b" in arguments or "-B" in arguments:
        return False
    return any(os.path.lexists(cwd / argument) for argument in arguments if argument)


def _overwrites_disk(command: SimpleCommand) -> bool:
    if command.program.startswith("mkfs") or command.program == "wipefs":
        return True
    targets = [word.text for word in command.writes]
    if command.program in ("dd", "shred"):
        targets += command.arguments
    return any(map(_DISK_DEVICE.match, targets))


def _recursive_targets(command: SimpleCommand) -> list[str]:
    """Returns the paths that the command removes or alters, with all that is in them."""
    arguments = command.arguments
    operands = [argument for argument in arguments if not argument.startswith("-")]
    recursive = any(re.fullmatch(r"-\w*[rR]\w*|--rec\w*", argument) for argument in arguments)
    match command.program:
        case "rm":
            return [path for path in operands if recursive or path.endswith("/*")]
        case "chmod" | "chown" if recursive:
            # The first operand is the mode or the owner.
            return [path for path in operands[1:] if path.startswith(_ABSOLUTE_PREFIXES)]
        case "find" if "-delete" in arguments or "rm" in arguments:
            return _deleted_by_find(arguments)
        case _:
            return []


def _deleted_by_find(arguments: list[str]) -> list[str]:
    starting_points = list(takewhile(lambda argument: argument[:1] not in "-(!", arguments))
    filtered = any(re.fullmatch(r"-i?(name|path|regex)|-empty", word) for word in arguments)
    if not filtered:
        return starting_points or ["."]
    # Only some files go, which matters only outside the workspace. A made-up name stands for them.
    may_be_outside = (*_ABSOLUTE_PREFIXES, "..")
    return [f"{path}/some" for path in starting_points if path.startswith(may_be_outside)]


def _describe_loss(target: Path, places: Places) -> str | None:
    """Names what wiping `target` would lose, unless that is ordinary clearing up."""
    if target.name in _MATCH_EVERYTHING:
        target = target.parent
    # The last part is not resolved, because removing a link leaves what it points to.
    target = Path(os.path.realpath(target.parent)) / target.name

    if _covers(target, places.home):
        return "your home folder"
    if _covers(target, places.root):
        return "the whole workspace"
    if target == places.root / ".git":
        return "the repository"
    if target.is_relative_to(places.root) or _is_scratch(target, places):
        return None
    return f"{target}, which is outside the workspace"


def _covers(target: Path, folder: Path) -> bool:
    """Whether `target`, which may hold wildcards, is `folder` or a folder above it."""
    return any(
        path == target or fnmatchcase(str(path), str(target)) for path in (folder, *folder.parents)
    )


def _is_scratch(target: Path, places: Places) -> bool:
    in_home = target.is_relative_to(places.home)
    for folder in places.scratch:
        if target == folder or not target.is_relative_to(folder):
            continue
        # A home can itself lie in a temporary folder. That does not make its files scratch.
        if not in_home or folder.is_relative_to(places.home):
            return True
    return False
