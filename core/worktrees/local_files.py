"""Gives a worktree what git ignores but the project needs: packages, `.env` files and the like.

They are real copies, with the origin's path in them replaced by the worktree's. So the user's own
terminal and editor run the worktree's code too, and an install there leaves the origin alone.
"""

import os
import shlex
import threading
from collections.abc import Iterator, Sequence, Set
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Final

from pilothouse.core.system.generated import is_generated_name
from pilothouse.core.workspace.dependencies import find_dependencies
from pilothouse.core.workspace.relocation import Relocation, is_plain
from pilothouse.core.workspace.swaps import ViewError
from pilothouse.core.workspace.tree_copy import NO_DIFFERENCES, CopyOrder, copy_tree
from pilothouse.core.worktrees.git import Git
from pilothouse.core.worktrees.uncommitted import EXCLUDES

INCLUDE_FILE: Final = ".worktreeinclude"
"""Patterns, as in `.gitignore`, for more ignored files to copy. Claude Code reads it too."""
_LOCAL_FILES: Final = """
    .env .env.* *.env .envrc .dev.vars .flaskenv .npmrc .tool-versions .python-version .nvmrc
    .node-version .ruby-version *.local.md *.local.json *.local.toml *.local.yml *.local.yaml
    local.properties local_settings.py AGENTS.md AGENTS.override.md CLAUDE.md GEMINI.md
    .cursorrules
"""
_LOCAL_FOLDERS: Final = """
    .husky/_ .pilothouse/agents .pilothouse/commands .pilothouse/skills .pilothouse/workflows
    .claude/agents .claude/commands .claude/rules .claude/skills .agents/skills .opencode/commands
    .opencode/skills .cursor/rules .github/instructions .pi/agents .pi/prompts .pi/skills
    .github/agents .github/skills .codex/skills
"""


def copy_local_files(
    origin: Git, relocation: Relocation, also: Sequence[str], hidden: Set[Path]
) -> list[str]:
    """Returns a warning for each folder of packages that had to be left out.

    `also` are more paths to copy. Raises `GitError` and `OSError`.
    """
    tree = relocation.copy
    ignored = origin.paths("ls-files", "--others", "--ignored", "--directory", *EXCLUDES)
    found = find_dependencies(origin.root, tree, ignored)
    warnings = []

    def copy(names: Sequence[str]) -> None:
        order = CopyOrder(
            root=origin.root,
            tree=tree,
            differences=NO_DIFFERENCES,
            hidden=frozenset(hidden),
            is_sandboxed=False,
            relocation=relocation,
            only=names,
            is_lasting=True,
        )
        copy_tree(order, threading.Event())

    for name in (*found.packages, *found.links):
        try:
            copy([name])
        except ViewError as error:
            warnings.append(f"The worktree has no {name}: {error}. Install the packages there.")
        else:
            _quote_interpreters(tree / name, tree)

    wanted = [*found.files, *_local_paths(ignored), *also, *_included(origin)]
    try:
        copy(_make_room_for(wanted, origin.root, tree))
    except ViewError as error:
        warnings.append(f"The worktree has none of the ignored files: {error}. Copy them there.")
    return warnings


def _local_paths(ignored: Sequence[str]) -> Iterator[str]:
    yield from _LOCAL_FOLDERS.split()
    patterns = _LOCAL_FILES.split()
    for entry in ignored:
        path = PurePosixPath(entry)
        is_candidate = not entry.endswith("/") and not is_generated_name(path.parent.name)
        if is_candidate and any(fnmatch(path.name, pattern) for pattern in patterns):
            yield entry


def _included(origin: Git) -> list[str]:
    if not (origin.root / INCLUDE_FILE).is_file():
        return []
    return origin.paths("ls-files", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")


def _make_room_for(names: Sequence[str], origin: Path, tree: Path) -> list[str]:
    """Returns those that the origin has and the worktree lacks, and makes their folders."""
    chosen: set[str] = set()
    for name in sorted({os.path.normpath(name) for name in names}):
        target = tree / name
        is_inside = not name.startswith(("/", "../")) and target.parent.resolve() == target.parent
        is_covered = any(str(folder) in chosen for folder in PurePosixPath(name).parents)
        is_missing = os.path.lexists(origin / name) and not os.path.lexists(target)
        if is_inside and is_missing and not is_covered and "__pycache__" not in target.parts:
            target.parent.mkdir(parents=True, exist_ok=True)
            chosen.add(name)
    return sorted(chosen)


def _quote_interpreters(packages: Path, tree: Path) -> None:
    """A `#!` line cannot hold a space, so such a script starts through the shell, as pip's do."""
    if is_plain(tree) or packages.is_symlink():
        return
    for script in packages.glob("bin/*"):
        if script.is_symlink() or not script.is_file():
            continue
        first_line, _, rest = script.read_bytes().partition(b"\n")
        if first_line.startswith(b"#!%s/" % bytes(tree)) and b"python" in first_line:
            python = os.fsencode(shlex.quote(os.fsdecode(first_line[2:].strip())))
            script.write_bytes(b"#!/bin/sh\n'''exec' %s \"$0\" \"$@\"\n' '''\n%s" % (python, rest))
