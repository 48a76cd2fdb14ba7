"""Keeps the commands of a session's own worktree from running the code of the tree it came from.

The packages in the worktree already lead to it (`worktrees/local_files.py`). That leaves whatever
names the origin from outside: a command, a variable such as `PATH`, or an editable install in an
environment elsewhere. As for a sub-agent, the origin's path there means the worktree.
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pilothouse.core.workspace.outside_outputs import with_outputs_inside
from pilothouse.core.workspace.relocation import Relocation, is_plain
from pilothouse.core.workspace.view_methods import NO_SYNC, redirect_python, with_python_path


@dataclass(frozen=True)
class Origin:
    """The tree at `root`, as the worktree that came from it sees it."""

    root: Path
    worktree: Path
    home: Path
    """The user's."""

    @property
    def is_replaced(self) -> bool:
        """False for a project that holds the home or the worktree, and so much besides its own."""
        return not any(path.is_relative_to(self.root) for path in (self.worktree, self.home))

    def set_up(self) -> None:
        """Writes what lies beside the worktree, if it is missing or stale. Raises `OSError`."""
        link = self.worktree.with_name("origin")
        if link.resolve() == self.root and self._python_path.is_dir():
            return
        link.unlink(missing_ok=True)
        shutil.rmtree(self._python_path, ignore_errors=True)
        redirect_python(self._python_path, self.root, self.worktree)
        link.symlink_to(self.root)

    def variables(self, environ: Mapping[str, str], cwd: Path) -> dict[str, str]:
        """Returns the variables for commands in the worktree."""
        env = with_outputs_inside(self._relocated(environ), self.worktree, cwd, self.home)
        if not self.is_replaced:
            return env
        env = with_python_path(env, self._python_path)
        env["PILOTHOUSE_ORIGIN"] = str(self.root)
        env["PILOTHOUSE_WORKTREE"] = str(self.worktree)
        environment = env.get("UV_PROJECT_ENVIRONMENT")
        if environment and not (self.worktree / environment).is_relative_to(self.worktree):
            env |= NO_SYNC
        return env

    def in_own_paths(self, command: str) -> str:
        """Returns a command with the worktree's path in place of the origin's."""
        if self.is_replaced and is_plain(self.worktree):
            return self._relocation.of_text(command)
        return command

    def is_still_named_in(self, command: str) -> bool:
        """Whether a command names the origin, and the worktree's path would need quoting there."""
        if not self.is_replaced or is_plain(self.worktree):
            return False
        return self._relocation.of_text(command) != command

    def _relocated(self, environ: Mapping[str, str]) -> dict[str, str]:
        return self._relocation.of_variables(environ) if self.is_replaced else dict(environ)

    @property
    def _relocation(self) -> Relocation:
        return Relocation(self.root, self.worktree, self.home)

    @property
    def _python_path(self) -> Path:
        return self.worktree.with_name(".python")
