"""Runs git and gh as the person would: outside the sandbox, with their settings and hooks."""

import asyncio
import os
import re
import signal
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import as_displayed, clip
from pilothouse.core.protocol.live import INTERRUPTED
from pilothouse.core.system.git import GitError, run_git
from pilothouse.core.system.processes import spawn

_CLEAN_UP_SECONDS: Final = 5.0
_LONGEST_OUTPUT: Final = 6000
_CANNOT_START: Final = 127
_WANTED_A_TERMINAL: Final = (
    r"(?i)/dev/tty|terminal prompts disabled|could not read (username|password)|passphrase"
    r"|permission denied \(.*(publickey|password)|host key verification failed|not a tty"
)


class Ran(NamedTuple):
    """How a program ended, and all that it printed."""

    exit_code: int
    output: str

    @property
    def wanted_a_terminal(self) -> bool:
        return self.exit_code != 0 and bool(re.search(_WANTED_A_TERMINAL, self.output))

    def as_error(self, sentence: str) -> UserError:
        if self.exit_code == -signal.SIGINT:
            return UserError(INTERRUPTED)
        output = clip(as_displayed(self.output).strip(), _LONGEST_OUTPUT)
        return UserError(f"{sentence}\n{output}".strip())


Terminal = Callable[[Sequence[str], Mapping[str, str], str], Awaitable[Ran]]
"""Runs a program in the person's terminal, with these extra variables, and says this reason."""


@dataclass(frozen=True)
class Repository:
    """The person's repository, and the environment that programs get in it."""

    root: Path
    env: Mapping[str, str]
    terminal: Terminal | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    """Ours, on top of `env` or of the terminal's own."""

    def with_index(self, index: Path) -> "Repository":
        return replace(self, variables={"GIT_INDEX_FILE": str(index)})

    async def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Runs a git command that prompts for nothing. Raises `GitError`."""
        env = {**self.env, **self.variables, "GIT_LITERAL_PATHSPECS": "1"}
        options = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
        return await run_git(*options, *arguments, cwd=self.root, env=env, stdin=stdin)

    async def ask(self, *arguments: str) -> str:
        """Returns git's answer, or "" where it says no, which it does by failing."""
        try:
            return (await self.git(*arguments)).decode(errors="replace").strip()
        except GitError:
            return ""

    async def head(self) -> str:
        """Returns the last commit's id, or "" before the first."""
        return await self.ask("rev-parse", "--verify", "--quiet", "HEAD")

    async def run(self, *argv: str, stdin: bytes = b"") -> Ran:
        """Runs a program that may run hooks or reach the network, with no terminal."""
        env = {**self.env, **self.variables, "GH_PROMPT_DISABLED": "1", "NO_COLOR": "1"}
        env.pop("GPG_TTY", None)  # Or a prompt would be drawn over the workbench.
        # Files, because a daemon that it starts, such as gpg's agent, would hold a pipe open.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
            given.write(stdin)
            given.seek(0)
            try:
                process = await spawn(
                    argv, cwd=self.root, env=env, stdin=given, stdout=output, stderr=output
                )
            except OSError as error:
                return Ran(_CANNOT_START, f"{argv[0]} cannot start ({error.strerror})")
            try:
                exit_code = await process.wait()
            finally:
                if process.returncode is None:
                    await uncancellable(_interrupt(process))
            output.seek(0)
            return Ran(exit_code, output.read().decode(errors="replace"))

    async def run_prompting(self, *argv: str, reason: str = "") -> Ran:
        """Runs a program again in the person's terminal, if it failed for want of one.

        With a `reason` to expect a prompt, it goes there at once, so that hooks run only once.
        """
        if self.terminal and reason:
            return await self.terminal(argv, self.variables, reason)
        ran = await self.run(*argv)
        if self.terminal and ran.wanted_a_terminal:
            return await self.terminal(argv, self.variables, "Git has something to ask you.")
        return ran


async def _interrupt(process: asyncio.subprocess.Process) -> None:
    """Acts as Ctrl+C does, since a hook may have put unstaged changes aside and must restore them.

    Git itself ends at once, so it is the whole group that is waited for.
    """
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGINT)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLEAN_UP_SECONDS):
                while True:
                    await asyncio.sleep(0.02)
                    os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
    await process.wait()
