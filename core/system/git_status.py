"""Asks git what is uncommitted, without running any program that the repository configures."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.system.git import GitError, run_git, split_at_nuls

_TIMEOUT: Final = 2.0
_HARMLESS: Final = ("--no-optional-locks", "-c", "core.fsmonitor=false")
_CODE_LENGTH: Final = 2


class Uncommitted(NamedTuple):
    """One line of `git status --short`."""

    code: str
    path: str


class GitStatus(NamedTuple):
    """The branch with its upstream, as git words it, and what differs from the last commit."""

    branch: str
    files: list[Uncommitted]


async def read_status(root: Path, environ: Mapping[str, str]) -> GitStatus | None:
    """Returns None if git fails or is slow."""
    env = {name: value for name, value in environ.items() if not name.startswith("GIT_")}
    # Submodules are not entered, as each has settings of its own.
    status = (
        "status",
        "--porcelain",
        "--branch",
        "--no-renames",
        "--ignore-submodules=dirty",
        "-z",
    )
    try:
        filters = await own_filter_settings(root, env)
        no_filters = [word for key in filters for word in ("-c", f"{key}=")]
        output = await run_git(
            *_HARMLESS, *no_filters, *status, cwd=root, env=env, timeout=_TIMEOUT
        )
    except GitError:
        return None
    heading, *lines = split_at_nuls(output)
    files = [Uncommitted(line[:_CODE_LENGTH].strip(), line[_CODE_LENGTH + 1 :]) for line in lines]
    return GitStatus(heading.removeprefix("## "), files)


async def own_filter_settings(root: Path, env: Mapping[str, str]) -> list[str]:
    """Returns the keys with which the repository itself sets up filters. Raises `GitError`.

    Git runs a file's filter to see whether the file has changed.
    """
    query = ("config", "--show-scope", "--name-only", "-z", "--get-regexp", r"^filter\.")
    fields = []
    with suppress(GitError):  # It fails when there is none.
        fields = split_at_nuls(await run_git(*query, cwd=root, env=env, timeout=_TIMEOUT))
    keys = []
    for scope, key in zip(fields[::2], fields[1::2], strict=True):
        if "=" in key:
            raise GitError("a filter has a name that cannot be overridden")
        if scope in ("local", "worktree"):
            keys.append(key)
    return keys
