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

from pilothouse.core.base.screen import Screen
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.console import Console, Window
from pilothouse.core.system.processes import CommandPrefix, ExitStatus, run_process
from pilothouse.core.system.watchdog import Watchdog

MAX_OUTPUT_BYTES: Final = 30_000

_NO_EDITOR: Final = "sh -c 'echo No editor can open here: pass the text as an option. >&2; exit 1'"
_KEEP_THE_TEXT: Final = "sh -c 'echo No editor can open here, so the text stays as it is. >&2'"
"""Git proposes a text for a merge, a revert or a rebase, and refuses an empty message itself."""
_UNATTENDED_VARIABLES: Final = {
    "EDITOR": _NO_EDITOR,
    "VISUAL": _NO_EDITOR,
    "GIT_EDITOR": _KEEP_THE_TEXT,
    "GIT_SEQUENCE_EDITOR": _KEEP_THE_TEXT,
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "PYTHONUNBUFFERED": "1",
}
# A tool's own variable beats both PAGER and a pager that is named in the tool's settings.
_PAGER_VARIABLES: Final = (
    *("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER", "AWS_PAGER"),
    *("BAT_PAGER", "DELTA_PAGER", "PSQL_PAGER", "JJ_PAGER"),
)
_PAGERS_AS_CAT: Final = (
    'less() { while [ $# != 0 ] && [ "${1#[-+]}" != "$1" ]; do shift; done; cat "$@"; }; '
    'more() { less "$@"; }; '
)
"""On one line, so that the shell's errors give the command's own line numbers."""


def command_environment(
    environ: Mapping[str, str], hidden: Collection[str], root: Path
) -> dict[str, str]:
    """Returns the environment for commands: the user's, without the `hidden` variables."""
    env = {name: value for name, value in environ.items() if name not in hidden}
    env |= _UNATTENDED_VARIABLES
    env |= dict.fromkeys(_PAGER_VARIABLES, "cat")
    # `uv run` and the like put Pilothouse's own virtualenv first. One in the project is the user's.
    our_prefix = Path(sys.prefix).resolve()
    runs_in_virtualenv = sys.prefix != sys.base_prefix
    if runs_in_virtualenv and not our_prefix.is_relative_to(root):
        _deactivate_virtualenv(env, our_prefix)
    return env


def _deactivate_virtualenv(env: dict[str, str], virtualenv: Path) -> None:
    if "VIRTUAL_ENV" in env and Path(env["VIRTUAL_ENV"]).resolve() == virtualenv:
        del env["VIRTUAL_ENV"]
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    others = [folder for folder in folders if Path(folder).resolve() != virtualenv / "bin"]
    env["PATH"] = os.pathsep.join(others)


@dataclass(frozen=True)
class Shell:
    """Where commands run, with which environment, and what becomes of their output."""

    cwd: Path
    env: Mapping[str, str]
    outputs: Path
    """Where long output is saved."""
    on_saved: Callable[[Path], None] = lambda _: None
    """Gets each file in `outputs` once it is complete."""
    output_limit: int = MAX_OUTPUT_BYTES
    """Bytes of one call's output that reach the model."""
    descriptors: tuple[int, ...] = ()
    """Those that a sandboxed command inherits, besides its streams."""
    watchdog: Watchdog = field(default_factory=Watchdog)
    require_go_ahead: Callable[[], None] = lambda: None
    """Called just before each command. It raises if none may start."""
    window: Window = field(default_factory=Window)
    console: Console | None = None
    """For the one command that this shell will run. Without it, each command gets a pipe."""

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.env.get("PATH"))

    def capture(
        self, on_text: Callable[[str], None] | None = None, screen: Screen | None = None
    ) -> Capture:
        """Returns an empty capture with this shell's limit."""
        return Capture(self.output_limit, self.outputs, on_text, self.on_saved, screen)

    def capture_text(self, text: str) -> Capture:
        """Returns a closed capture of a text, which is cut and saved like a command's output."""
        capture = self.capture()
        capture.feed(text.encode(errors="replace"))
        capture.close()
        return capture

    def saved_from(self, output: str) -> str | None:
        """Returns the file that holds the whole of an output that `Capture` cut, if it did."""
        if "left out;" not in output:
            return None
        folder = re.escape(str(self.outputs))
        match = re.search(rf" in ({folder}/\w+\.txt) …\]", output)
        return match[1] if match else None

    async def run(
        self,
        command: str,
        sink: Callable[[bytes], object],
        timeout: float | None,
        wrapper: CommandPrefix | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> ExitStatus:
        """Runs a command with bash, or with `sh` where there is no bash."""
        self.require_go_ahead()
        has_terminal = self.console is not None and self.console.kind != "pipe"
        if has_terminal and re.search(r"(^|[\n;&|(]) *(less|more)\b", command):
            command = _PAGERS_AS_CAT + command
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
            console=self.console,
        )
