"""Runs git on the user's repository and waits for it, as a session does before it has opened."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.system.git import DEFAULT_TIMEOUT, WITHOUT_HOOKS, GitError, split_at_nuls

OUR_IDENTITY: Final = {
    "GIT_AUTHOR_NAME": "Pilothouse",
    "GIT_AUTHOR_EMAIL": "pilothouse@localhost",
    "GIT_COMMITTER_NAME": "Pilothouse",
    "GIT_COMMITTER_EMAIL": "pilothouse@localhost",
}
"""For the commits that serve as a worktree's base, which are on no branch."""
_KEPT_GIT_VARIABLES: Final = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
"""The others may name another repository or index, as they do in a hook."""


@dataclass(frozen=True)
class Git:
    """Git in one working tree, with the user's settings but none of their hooks."""

    root: Path
    env: Mapping[str, str]

    @classmethod
    def at(cls, root: Path, environ: Mapping[str, str]) -> "Git":
        env = {
            name: value
            for name, value in environ.items()
            if name in _KEPT_GIT_VARIABLES or not name.startswith("GIT_")
        }
        # A tree that has lost its `.git` must not pass for part of a repository above it.
        return cls(root, env | {"GIT_CEILING_DIRECTORIES": str(root.parent), "LC_ALL": "C"})

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Returns git's output. Raises `GitError` unless it exits with code 0."""
        try:
            done = subprocess.run(
                ["git", *WITHOUT_HOOKS, *arguments],
                cwd=self.root,
                env=self.env,
                input=stdin,
                capture_output=True,
                timeout=DEFAULT_TIMEOUT,
                check=False,
            )
        except OSError as error:
            raise GitError(f"git cannot start in {self.root} ({error.strerror})") from None
        except subprocess.TimeoutExpired:
            raise GitError(f"git took over {DEFAULT_TIMEOUT:g} s") from None
        if done.returncode:
            raise GitError(done.stderr.decode(errors="replace").strip() or "git failed")
        return done.stdout

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).strip()

    def paths(self, command: str, *arguments: str) -> list[str]:
        return split_at_nuls(self.run(command, "-z", *arguments))

    def commit_of(self, name: str) -> str | None:
        """Returns the commit that a ref or an id stands for, or None if there is none."""
        try:
            return self.line("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
        except GitError:
            return None
