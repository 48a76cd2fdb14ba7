"""Runs commands in the working folder, with the user's environment and nobody at the keyboard."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import CommandPrefix, ExitStatus, run_process
from pilothouse.core.system.watchdog import Watchdog

LARGEST_OUTPUT: Final = 30_000

_NO_EDITOR: Final = "sh -c 'echo No editor can open here: pass the text as an option. >&2; exit 1'"
_UNATTENDED: Final = {
    "EDITOR": _NO_EDITOR,
    "VISUAL": _NO_EDITOR,
    "GIT_EDITOR": _NO_EDITOR,
    "GIT_SEQUENCE_EDITOR": _NO_EDITOR,
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_PAGER": "cat",
    "PAGER": "cat",
    "PYTHONUNBUFFERED": "1",
}


def command_environment(
    environ: Mapping[str, str], hidden: Collection[str], root: Path
) -> dict[str, str]:
    env = {name: value for name, value in environ.items() if name not in hidden} | _UNATTENDED
    # `uv run` and the like put Pilothouse's own virtualenv first. One in the project is the user's.
    ours = Path(sys.prefix).resolve()
    if sys.prefix != sys.base_prefix and not ours.is_relative_to(root):
        if "VIRTUAL_ENV" in env and Path(env["VIRTUAL_ENV"]).resolve() == ours:
            del env["VIRTUAL_ENV"]
        folders = env.get("PATH", os.defpath).split(os.pathsep)
        env["PATH"] = os.pathsep.join(f for f in folders if Path(f).resolve() != ours / "bin")
    return env


@dataclass
class Shell:
    cwd: Path
    env: Mapping[str, str]
    outputs: Path
    """Where long output is saved."""
    on_saved: Callable[[Path], None] = lambda _: None
    output_limit: int = LARGEST_OUTPUT
    """Bytes of one call's output that reach the model."""
    watchdog: Watchdog = field(default_factory=Watchdog)

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.env.get("PATH"))

    def capture(self, on_text: Callable[[str], None] | None = None) -> Capture:
        return Capture(self.output_limit, self.outputs, on_text, self.on_saved)

    def captured(self, text: str) -> Capture:
        """Treats a text like a command's output."""
        capture = self.capture()
        capture.feed(text.encode(errors="replace"))
        capture.close()
        return capture

    def saved_from(self, output: str) -> str | None:
        """The file that holds the whole of an output that was cut."""
        folder = re.escape(str(self.outputs))
        found = "left out;" in output and re.search(rf" in ({folder}/\w+\.txt) …\]", output)
        return found[1] if found else None

    async def run(
        self,
        command: str,
        sink: Callable[[bytes], object],
        timeout: float | None,
        wrapper: CommandPrefix | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> ExitStatus:
        argv = [self.which("bash") or "/bin/sh", "-c", command]
        return await run_process(
            argv,
            cwd=self.cwd,
            env=self.env,
            timeout=timeout,
            sink=sink,
            stdin=stdin,
            watchdog=self.watchdog,
            wrapper=wrapper,
        )
