"""Runs git for Pilothouse's own ends, and hands back its exact output."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Final

from pilothouse.core.system.processes import spawn

DEFAULT_TIMEOUT: Final = 600.0
WITHOUT_HOOKS: Final = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")
WITHOUT_TRACING: Final = {"GIT_TRACE2": "0", "GIT_TRACE2_EVENT": "0", "GIT_TRACE2_PERF": "0"}
_HOOK_VARIABLES: Final = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class GitError(Exception):
    """Git failed, could not start or took too long. The message says which."""


class GitTimeoutError(GitError):
    """Git took too long."""


async def run_git(
    *arguments: str,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes = b"",
    timeout: float = DEFAULT_TIMEOUT,
) -> bytes:
    """Returns git's standard output. Raises `GitError` unless it exits with code 0."""
    try:
        process = await spawn(
            ["git", *arguments], cwd=cwd, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
    except OSError as error:
        raise GitError(f"git cannot start ({error.strerror})") from None
    try:
        async with asyncio.timeout(timeout):
            stdout, stderr = await _communicate(process, stdin)
    except TimeoutError:
        raise GitTimeoutError(f"git took over {timeout:g} s") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
    if process.returncode:
        raise GitError(stderr.decode(errors="replace").strip() or "git failed")
    return stdout


def without_hook_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Leaves out what git sets for its hooks, which ties any other git to the hook's repository."""
    return {name: value for name, value in environ.items() if name not in _HOOK_VARIABLES}


def split_at_nuls(output: bytes) -> list[str]:
    """Returns the fields of an output in which a NUL ends each one, as with git's `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def join_with_nuls(fields: Iterable[str]) -> bytes:
    """Returns the input for a git command that was given `-z`."""
    return b"".join(os.fsencode(field) + b"\0" for field in fields)


async def _communicate(process: asyncio.subprocess.Process, stdin: bytes) -> tuple[bytes, bytes]:
    if not stdin and process.stdin:
        process.stdin.close()  # Python 3.11 leaves it open when there is nothing to send.
    return await process.communicate(stdin or None)
