"""Keeps the stashes of a session's workspaces apart.

All worktrees of a repository share one stash. Two workers that each run `git stash; pytest;
git stash pop` would otherwise end up with each other's changes. One that had nothing to stash would
take the user's own entry.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pilothouse.core.safety.git.command_line import GitCommand
from pilothouse.core.system.repository import stash_entries


class Stashes:
    """Knows in which tree each of the session's stash entries was made."""

    def __init__(self) -> None:
        self._trees: dict[str, Path] = {}
        self._workers_trees: set[Path] = set()
        self._lock = asyncio.Lock()

    def add_worker(self, tree: Path) -> None:
        """Says that the entries which the session did not make are not this tree's."""
        self._workers_trees.add(tree)

    @asynccontextmanager
    async def taking_turns(
        self, command: GitCommand, tree: Path, repository: Path
    ) -> AsyncIterator[list[str]]:
        """Surrounds a git command, and gives the arguments to add to it."""
        if command.subcommand != "stash":
            yield []
            return
        async with self._lock:
            before = stash_entries(repository)
            try:
                yield self._own_entry(command, tree, before)
            finally:
                added = set(stash_entries(repository)).difference(before)
                self._trees |= dict.fromkeys(added, tree)

    def _own_entry(self, command: GitCommand, tree: Path, entries: list[str]) -> list[str]:
        """Names the newest entry that is not another tree's, if git would take one that is."""
        if command.operands not in (["pop"], ["apply"], ["drop"]):
            return []
        owners = (tree,) if tree in self._workers_trees else (tree, None)
        own = (number for number, id in enumerate(entries) if self._trees.get(id) in owners)
        # With none, this is past the end, and git says that there is no such entry.
        number = next(own, len(entries))
        return [f"stash@{{{number}}}"] if number else []
