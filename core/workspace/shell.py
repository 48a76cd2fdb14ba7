"""Runs commands in the working folder, with the user's environment and nobody at the keyboard."""

import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.workspace.capture import Capture
from pilothouse.core.workspace.processes import Ending, run_process

LARGEST_OUTPUT: Final = 30_000

_NO_EDITOR: Final = "sh -c 'echo No editor can open here: pass the text as an option. >&2; exit 1'"
_UNATTENDED: Final = {
    "EDITOR": _NO_EDITOR,
    "VISUAL": _NO_EDITOR,
    "GIT_EDITOR": _NO_EDITOR,
    "GIT_SEQUENCE_EDITOR": _NO_EDITOR,
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_PAGER": "cat",
    "PAGER": "cat",
    "PYTHONUNBUFFERED": "1",
}


def command_environment(environ: Mapping[str, str], hidden: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in hidden} | _UNATTENDED


@dataclass
class Shell:
    cwd: Path
    env: Mapping[str, str]
    outputs: Path
    """Where long output is saved."""
    output_limit: int = LARGEST_OUTPUT
    """Bytes of one call's output that reach the model."""

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.env.get("PATH"))

    def capture(self, on_text: Callable[[str], None] | None = None) -> Capture:
        return Capture(self.output_limit, self.outputs, on_text)

    async def run(self, command: str, capture: Capture, timeout: float) -> Ending:
        return await self.execute(
            [self.which("bash") or "/bin/sh", "-c", command], capture, timeout
        )

    async def execute(self, argv: Sequence[str], capture: Capture, timeout: float) -> Ending:
        try:
            return await run_process(
                argv, cwd=self.cwd, env=self.env, timeout=timeout, sink=capture.feed
            )
        finally:
            capture.close()
