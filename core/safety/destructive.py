"""Recognises commands that plainly destroy what cannot be had back. They ask at every level.

This catches accidents, not intent: it sees only the command line. These commands ask whatever the
checkpoints hold. `losses` is about those that are harmless as long as undo can reverse them.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import Forecast, Target
from pilothouse.core.safety.git.command_line import GitCommand, parse_git
from pilothouse.core.safety.git.grants import discarded_by, git_parts
from pilothouse.core.safety.wrappers import SimpleCommand

_DISK_DEVICE: Final = re.compile(r"(of=)?/dev/(r?disk|[shv]d|nvme|mmcblk|mapper)")
_WILDCARDS: Final = values.STAR + values.ANY_NAME + values.ALL_BELOW + values.SOME_BELOW
_CAN_DESTROY: Final = {"rm", "find", "mv", "cp", "rsync", "truncate", "shred", "dd", "sed", "tee"}
_LONGEST_DETAIL: Final = 120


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


def destructive_reason(
    commands: list[SimpleCommand], forecast: Forecast, places: Places, *, confined: bool
) -> str | None:
    """Returns the first destructive thing that a command line would do, as a sentence."""
    calls = git_calls(forecast, places.cwd)
    reasons = [discarded_by(part, calls) for part in git_parts(commands)]
    if reason := next(filter(None, [*reasons, *map(_reason_for, commands)]), None):
        return reason
    # What is certain is named before what depends on a mishap.
    for target in sorted(forecast.targets, key=lambda target: bool(target.doubt)):
        if reason := _wipe_reason(target, places):
            return reason
    if not confined and any(map(_may_destroy_anything, forecast.targets)):
        return "Which file it deletes or overwrites cannot be told, and no sandbox limits that."
    may_destroy = any(command.program in _CAN_DESTROY or command.writes for command in commands)
    if may_destroy and not forecast.is_complete:
        return "It is too involved to tell which files it would delete or overwrite."
    return None


def resolve_word(word: str, cwd: Path, home: Path) -> Path:
    """Returns the absolute path that a shell would take `word` for. Links are not followed."""
    word = re.sub(r"^(~|\$HOME|\$\{HOME[^}]*\})(?=/|$)", lambda _: str(home), word)
    word = re.sub(r"^(\$PWD|\$\{PWD\}|\$\(pwd\))(?=/|$)", ".", word)
    # `~name` is taken to lie beside the user's home.
    word = re.sub(r"^~(?=\w)", lambda _: f"{home.parent}/", word)
    return Path(os.path.normpath(cwd / word))


def git_calls(forecast: Forecast, cwd: Path) -> list[tuple[GitCommand, Path]]:
    """Returns the foreseen git commands, each with its folder. There is at least an empty one."""
    calls = [call for call in forecast.calls if call.program == "git"]
    return [(parse_git(call.arguments), Path(call.cwd)) for call in calls] or [(parse_git([]), cwd)]


def _reason_for(command: SimpleCommand) -> str | None:
    if _overwrites_disk(command):
        return "It overwrites a disk."
    if command.program in ("shutdown", "reboot", "poweroff", "halt"):
        return "It shuts the machine down."
    return None


def _overwrites_disk(command: SimpleCommand) -> bool:
    if command.program.startswith("mkfs") or command.program == "wipefs":
        return True
    targets = [word.text for word in command.writes]
    if command.program in ("dd", "shred"):
        targets += command.arguments
    return any(map(_DISK_DEVICE.match, targets))


def _may_destroy_anything(target: Target) -> bool:
    return target.anywhere and target.action in ("delete", "overwrite")


def _wipe_reason(target: Target, places: Places) -> str | None:
    """Says what the target wipes, unless that is ordinary clearing up."""
    path = target.path
    takes_all = target.recursive or values.has_any(path, values.ALL_BELOW + values.SOME_BELOW)
    while re.fullmatch(rf"\.?[{_WILDCARDS}]+", values.name_of(path)):
        path = values.parent_of(path)
        takes_all = True
    if target.action not in ("delete", "set_mode") or not takes_all:
        return None
    if target.anywhere:
        is_unbounded = target.action == "delete" and target.recursive and path == "/"
        return "Which folder it wipes cannot be told before it runs." if is_unbounded else None

    loss = _describe_loss(path, target, places)
    if loss is None:
        return None
    opening = f"If {one_line(target.doubt, _LONGEST_DETAIL)}, it" if target.doubt else "It"
    verb = "wipes" if target.action == "delete" else "changes the rights to"
    return f"{opening} {verb} {loss}."


def _describe_loss(path: str, target: Target, places: Places) -> str | None:
    is_whole = values.SOME_BELOW not in target.path
    if is_whole and values.matches(path, str(places.home), or_below=True):
        return "your home folder"
    if Path(path).is_relative_to(places.root) and (target.action != "delete" or not is_whole):
        return None
    if values.matches(path, str(places.root), or_below=True):
        return "the whole workspace"
    if values.matches(path, f"{places.root}/.git") and not values.has_any(path, values.DEEP_MARKS):
        return "the repository"
    if Path(path).is_relative_to(places.root) or _is_scratch(Path(target.path), places):
        return None
    if target.doubt and not os.path.lexists(values.split_at_first_mark(path)[0]):
        return None  # Even if it goes wrong, nothing is there.
    return f"{one_line(values.shown(path), _LONGEST_DETAIL)}, which is outside the workspace"


def _is_scratch(target: Path, places: Places) -> bool:
    in_home = target.is_relative_to(places.home)
    for folder in places.scratch:
        if target == folder or not target.is_relative_to(folder):
            continue
        # A home can itself lie in a temporary folder. That does not make its files scratch.
        if not in_home or folder.is_relative_to(places.home):
            return True
    return False
