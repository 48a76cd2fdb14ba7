"""Commands that plainly destroy what cannot be had back. They ask at every level."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from pilothouse.core.safety.wrappers import SimpleCommand

_LOSES_WORK: Final = "It discards uncommitted work."
_REWRITES: Final = "It overwrites or deletes history on the remote."
# For each subcommand of git: a pattern for its arguments, joined by spaces, and the reason.
_GIT: Final = {
    "push": (
        r"(^| )(--force\S*|--mirror|--delete|--prune|-[a-z]*[fd][a-z]*|[+:]\S+)( |$)",
        _REWRITES,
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
    "filter-branch": ("", "It rewrites the repository's history."),
    "filter-repo": ("", "It rewrites the repository's history."),
}
_DISK: Final = re.compile(r"(of=)?/dev/(r?disk|[shv]d|nvme|mmcblk|mapper)")


@dataclass(frozen=True)
class Places:
    cwd: Path
    root: Path
    home: Path
    scratch: tuple[Path, ...] = ()
    """Temporary folders, caches and the further paths of the workspace."""


def destruction(commands: list[SimpleCommand], places: Places) -> str | None:
    cwd = places.cwd
    for simple in commands:
        if simple.program in ("cd", "pushd"):
            cwd = resolved((simple.arguments or ["~"])[-1], cwd, places.home)
        elif reason := _harm(simple, cwd, places):
            return reason
    return None


def resolved(word: str, cwd: Path, home: Path) -> Path:
    word = re.sub(r"^(~|\$HOME|\$\{HOME[^}]*\})(?=/|$)", lambda _: str(home), word)
    word = re.sub(r"^(\$PWD|\$\{PWD\}|\$\(pwd\))(?=/|$)", ".", word)
    word = re.sub(r"^~(?=\w)", lambda _: f"{home.parent}/", word)
    return Path(os.path.normpath(cwd / word))


def _harm(simple: SimpleCommand, cwd: Path, places: Places) -> str | None:
    program, words = simple.program, simple.arguments
    if program == "git" and words and words[0] in _GIT:
        pattern, reason = _GIT[words[0]]
        # Checking out a path, rather than a branch, overwrites it.
        paths = words[0] == "checkout" and not {"-b", "-B"} & set(words)
        overwrites = paths and any(os.path.lexists(cwd / word) for word in words[1:] if word)
        return reason if overwrites or re.search(pattern, " ".join(words[1:])) else None
    targets = [word.text for word in simple.writes] + (words if program in ("dd", "shred") else [])
    if program.startswith("mkfs") or program == "wipefs" or any(map(_DISK.match, targets)):
        return "It overwrites a disk."
    if program in ("shutdown", "reboot", "poweroff", "halt"):
        return "It shuts the machine down."
    for word in _swept(simple):
        if what := _precious(resolved(word, cwd, places.home), places):
            return f"It wipes or overwrites {what}."
    return None


def _swept(simple: SimpleCommand) -> Iterator[str]:
    """The paths that the command removes or alters, with all that is in them."""
    program, words = simple.program, simple.arguments
    operands = [word for word in words if not word.startswith("-")]
    recursive = any(re.fullmatch(r"-\w*[rR]\w*|--rec\w*", word) for word in words)
    if program == "rm":
        yield from (word for word in operands if recursive or word.endswith("/*"))
    elif program in ("chmod", "chown") and recursive:
        yield from (word for word in operands[1:] if word.startswith(("/", "~", "$HOME")))
    elif program == "find" and ("-delete" in words or "rm" in words):
        starts = words[: next(i for i, word in enumerate([*words, "-"]) if word[:1] in "-(!")]
        narrowed = any(re.fullmatch(r"-i?(name|path|regex)|-empty", word) for word in words)
        outside = [word for word in starts if word.startswith(("/", "~", "$HOME", ".."))]
        yield from [f"{word}/some" for word in outside] if narrowed else starts or ["."]


def _precious(path: Path, places: Places) -> str | None:
    if path.name in ("*", ".*", "**"):
        path = path.parent
    real = Path(os.path.realpath(path.parent)) / path.name

    def holds(place: Path) -> bool:
        return any(fnmatchcase(str(p), str(real)) or p == real for p in (place, *place.parents))

    if holds(places.home):
        return "your home folder"
    if holds(places.root):
        return "the whole workspace"
    if real == places.root / ".git":
        return "the repository"
    spare = (folder for folder in places.scratch if real != folder and real.is_relative_to(folder))
    # A home can itself lie in a temporary folder.
    if real.is_relative_to(places.root) or any(
        folder.is_relative_to(places.home) or not real.is_relative_to(places.home)
        for folder in spare
    ):
        return None
    return f"{real}, which is outside the workspace"
