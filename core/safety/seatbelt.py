"""The sandbox on macOS. Its rules deny Unix sockets, so the host's need no hiding."""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pilothouse.core.safety.mounts import Mount, shallowest_first
from pilothouse.core.system.processes import CommandPrefix


class Seatbelt:
    """Builds the `sandbox-exec` command line that confines a command."""

    shares_loopback = True

    def __init__(self, program: str) -> None:
        self._program = program

    async def prepare(self, self_test: Callable[[], Awaitable[str]]) -> str:
        return await self_test()

    @contextmanager
    def wrap(self, mounts: list[Mount], cwd: Path, *, network: bool) -> Iterator[CommandPrefix]:
        yield CommandPrefix(
            [self._program, "-p", seatbelt_profile(mounts, network=network)], _started
        )

    def close(self) -> None:
        """It holds nothing open."""


def _started(exit_code: int, output: str) -> bool:
    """sandbox-exec has no other way to tell its own failure from the command's."""
    return exit_code == 0 or not output.startswith("sandbox-exec: ")


def seatbelt_profile(mounts: list[Mount], *, network: bool) -> str:
    """Returns the sandbox's rules. The last one that matches wins."""
    rules = ["(version 1)", "(allow default)", "(deny file-write*)", "(deny appleevent-send)"]
    rules += [
        "(deny lsopen)",
        "(deny job-creation)",
        "(deny signal)",
        "(allow signal (target same-sandbox))",
    ]
    rules.append('(allow file-write* (regex #"^/dev/(null|zero|tty.*|ptmx|fd/.*|std.*)$"))')
    rules.append("(deny network*)")
    if network:
        rules.append(
            '(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))'
        )
    else:
        rules.append('(allow network-bind network-inbound (local ip "localhost:*"))')
        rules.append('(allow network-outbound (remote ip "localhost:*"))')
    for mount in shallowest_first(mounts):
        place = f"(subpath {json.dumps(str(mount.path), ensure_ascii=False)})"
        rules.append(f"({'deny' if mount.access == 'hide' else 'allow'} file-read-data {place})")
        rules.append(f"({'allow' if mount.access == 'write' else 'deny'} file-write* {place})")
    return "\n".join(rules)
