"""The sandbox on macOS, which can allow or deny a path, but cannot show anything else there.

- The loopback is the host's, so a command can reach the services on this machine.
- The host's Unix sockets lie in the usual temporary folders. So commands get a temporary folder of
  the session's own, where tools such as tsx and dotnet may have theirs, and the rest are denied.
- A settings file with a token in it is hidden if a variable can point its tool at a cleaned copy.
  Otherwise it stays readable, because the tool would misbehave without it.
"""

import json
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.safety.mounts import Mount, shallowest_first
from pilothouse.core.system.processes import CommandPrefix

_BASE_RULES: Final = (
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    # These three would have a program outside the sandbox act for the command.
    "(deny appleevent-send)",
    "(deny lsopen)",
    "(deny job-creation)",
    "(deny signal)",
    "(allow signal (target same-sandbox))",
    '(allow file-write* (regex #"^/dev/(null|zero|tty.*|ptmx|fd/.*|std.*)$"))',
    "(deny network*)",
)
_NETWORK_RULES: Final = (
    '(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))',
)
_LOOPBACK_RULES: Final = (
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)
_MSBUILD_SOCKETS: Final = '(path-regex #"^/private/tmp/MSBuild[0-9]+$")'
"""MSBuild pays no heed to `TMPDIR`."""


class Seatbelt:
    """Builds the `sandbox-exec` command line that confines a command."""

    shares_loopback = True
    can_move_folders = False

    def __init__(self, program: str) -> None:
        self._program = program
        self._folder: Path | None = None

    def cure(self) -> str:
        return "macOS allows no sandbox inside another, so start Pilothouse from a plain terminal."

    async def prepare(self, self_test: Callable[[], Awaitable[str]]) -> str:
        return await self_test()

    @contextmanager
    def wrap(self, mounts: list[Mount], cwd: Path, *, network: bool) -> Iterator[CommandPrefix]:
        folder = self._own_folder()
        temporary = folder / "tmp"
        variables = {"TMPDIR": f"{temporary}/"}
        mounts = [*mounts, Mount(folder, "read"), Mount(temporary, "write")]
        for mount in shallowest_first(mounts):
            if mount.content is not None and mount.variable:
                copy = folder / f"{mount.variable}{mount.path.suffix}"
                replace_file(copy, mount.content, new_mode=0o600)
                variables[mount.variable] = str(copy)
                mounts.append(Mount(mount.path, "hide", folder=False))
        profile = seatbelt_profile(mounts, network=network, sockets=temporary)
        assignments = [f"{name}={value}" for name, value in variables.items()]
        yield CommandPrefix([self._program, "-p", profile, "/usr/bin/env", *assignments], _started)

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _own_folder(self) -> Path:
        """It is in `/tmp`, because a socket's path may have only 104 bytes."""
        if self._folder is None or not self._folder.is_dir():  # The system clears out old ones.
            self._folder = Path(tempfile.mkdtemp(prefix="pilothouse-", dir="/tmp")).resolve()
        (self._folder / "tmp").mkdir(exist_ok=True)
        return self._folder


def _started(exit_code: int, output: str) -> bool:
    # sandbox-exec has no other way to tell its own failure from the command's.
    if "sandbox_apply" in output:  # The self-test got past that, so this is a tool's own sandbox.
        return True
    return exit_code == 0 or not output.startswith("sandbox-exec: ")


def seatbelt_profile(mounts: list[Mount], *, network: bool, sockets: Path) -> str:
    """Returns the rules, of which the last to match wins. Unix sockets may be in `sockets`."""
    rules = list(_BASE_RULES)
    rules += _NETWORK_RULES if network else _LOOPBACK_RULES
    for place in (f"(subpath {_quoted(sockets)})", _MSBUILD_SOCKETS):
        rules.append(f"(allow network-bind network-inbound (local unix-socket {place}))")
        rules.append(f"(allow network-outbound (remote unix-socket {place}))")
    for mount in shallowest_first(mounts):
        quoted_path = _quoted(mount.path)
        reading = "deny" if mount.access == "hide" else "allow"
        writing = "allow" if mount.access == "write" else "deny"
        rules.append(f"({reading} file-read-data process-exec (subpath {quoted_path}))")
        rules.append(f"({writing} file-write* (subpath {quoted_path}))")
    return "\n".join(rules)


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
