"""The sandbox on macOS. Its rules deny Unix sockets, so the host's need no hiding."""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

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


class Seatbelt:
    """Builds the `sandbox-exec` command line that confines a command."""

    shares_loopback = True
    can_move_folders = False

    def __init__(self, program: str) -> None:
        self._program = program

    async def prepare(self, self_test: Callable[[], Awaitable[str]]) -> str:
        return await self_test()

    @contextmanager
    def wrap(self, mounts: list[Mount], cwd: Path, *, network: bool) -> Iterator[CommandPrefix]:
        profile = seatbelt_profile(mounts, network=network)
        yield CommandPrefix([self._program, "-p", profile], _started)

    def close(self) -> None:
        """Does nothing, because this sandbox holds nothing open."""


def _started(exit_code: int, output: str) -> bool:
    # sandbox-exec has no other way to tell its own failure from the command's.
    return exit_code == 0 or not output.startswith("sandbox-exec: ")


def seatbelt_profile(mounts: list[Mount], *, network: bool) -> str:
    """Returns the sandbox's rules. The last one that matches wins."""
    rules = list(_BASE_RULES)
    rules += _NETWORK_RULES if network else _LOOPBACK_RULES
    for mount in shallowest_first(mounts):
        quoted_path = json.dumps(str(mount.path), ensure_ascii=False)
        reading = "deny" if mount.access == "hide" else "allow"
        writing = "allow" if mount.access == "write" else "deny"
        rules.append(f"({reading} file-read-data process-exec (subpath {quoted_path}))")
        rules.append(f"({writing} file-write* (subpath {quoted_path}))")
    return "\n".join(rules)
