"""Runs git for Pilothouse's own ends, and hands back its exact output."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from pilothouse.core.system.processes import spawn


class GitError(Exception):
    pass


async def run_git(
    *arguments: str, cwd: Path, env: Mapping[str, str], given: bytes = b"", timeout: float = 600
) -> bytes:
    try:
        process = await spawn(
            ["git", *arguments], cwd=cwd, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
    except OSError as error:
        raise GitError(f"git cannot start ({error.strerror})") from None
    try:
        async with asyncio.timeout(timeout):
            output, complaint = await _exchange(process, given)
    except TimeoutError:
        raise GitError(f"git took over {timeout:g} s") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
    if process.returncode:
        raise GitError(complaint.decode(errors="replace").strip() or "git failed")
    return output


async def _exchange(process: asyncio.subprocess.Process, given: bytes) -> tuple[bytes, bytes]:
    if not given and process.stdin:
        process.stdin.close()  # Python 3.11 leaves it open when there is nothing to send.
    return await process.communicate(given or None)
