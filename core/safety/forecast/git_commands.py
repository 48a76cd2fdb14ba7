"""What git's subcommands do to the working tree. What they do inside `.git` does not count here."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.copying import move
from pilothouse.core.safety.forecast.effects import UNKNOWN_EFFECTS, Call, Effects, Target
from pilothouse.core.safety.forecast.file_tools import patched_files

# `commit` and `push` are not among these, because their hooks may fix files.
_LEAVE_THE_TREE_ALONE: Final = "add branch tag fetch remote config notes gc init update-index"


def _pathspecs(call: Call, names: list[str]) -> list[Target]:
    """Returns the paths as targets. Git holds what was in them, so nothing is lost."""
    # To git, a star also matches slashes.
    patterns = [name.replace("*", values.ALL_BELOW) for name in names]
    return call.targets(patterns, "move", recursive=True)


def _rm(call: Call) -> Effects:
    options = call.options()
    if options.has("--cached -n --dry-run"):
        return Effects()
    return Effects(_pathspecs(call, options.operands))


def _mv(call: Call) -> Effects:
    return Effects() if call.options().has("-n --dry-run") else move(call)


def _restore(call: Call) -> Effects:
    options = call.options("-s --source")
    if options.has("-S --staged") and not options.has("-W --worktree"):
        return Effects()
    return Effects(_pathspecs(call, options.operands))


def _checkout(call: Call) -> Effects:
    if "--" in call.arguments:
        return Effects(_pathspecs(call, list(call.arguments[call.arguments.index("--") + 1 :])))
    options = call.options("-b -B")
    if options.has("-b -B"):
        return UNKNOWN_EFFECTS if options.operands else Effects()
    if len(options.operands) > 1:
        is_path = os.path.lexists(call.path(options.operands[0]))
        return Effects(_pathspecs(call, options.operands if is_path else options.operands[1:]))
    # A folder's name may be a branch's too.
    if options.operands == ["."] or any(values.is_file(call.path(n)) for n in options.operands):
        return Effects(_pathspecs(call, options.operands))
    return UNKNOWN_EFFECTS


def _switch(call: Call) -> Effects:
    options = call.options("-c -C --create")
    return UNKNOWN_EFFECTS if options.operands else Effects()


def _reset(call: Call) -> Effects:
    return UNKNOWN_EFFECTS if call.options().has("--hard --merge --keep") else Effects()


def _clean(call: Call) -> Effects:
    options = call.options("-e --exclude")
    if options.has("-n --dry-run"):
        return Effects()
    some = values.SOME_BELOW if options.has("-x -X") else values.SOME_UNIGNORED
    names = [f"{name}/{some}" if call.is_folder(name) else name for name in options.operands or "."]
    return Effects(call.targets(names, "delete"), "possibly")


def _apply(call: Call) -> Effects:
    options = call.options("-p --directory --exclude --include")
    if options.has("--check --stat --numstat --summary --cached"):
        return Effects()
    files = [name for name in options.operands if name != "-"]
    diff = tuple(line for name in files for line in call.read_lines(name)) if files else call.stdin
    return patched_files(call.inside(options.last("--directory")), diff, options.last("-p") or "1")


def _clone(call: Call) -> Effects:
    operands = call.options("-b -o -c -j --branch --depth --origin --filter --reference").operands
    names = operands[1:2] or [values.name_of(url).removesuffix(".git") for url in operands]
    targets = call.targets(names, "edit", recursive=True)
    return Effects([replace(target, named=not os.path.lexists(target.path)) for target in targets])


GIT_COMMANDS: Final[dict[str, Callable[[Call], Effects]]] = {
    **{f"git {name}": lambda _: Effects() for name in _LEAVE_THE_TREE_ALONE.split()},
    "git rm": _rm,
    "git mv": _mv,
    "git restore": _restore,
    "git checkout": _checkout,
    "git switch": _switch,
    "git reset": _reset,
    "git clean": _clean,
    "git apply": _apply,
    "git clone": _clone,
}
