"""What a sandboxed command can see and write, as arguments for each platform's sandbox."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Mount:
    """Everything starts out readable. A mount holds for all below it, until a deeper one."""

    path: Path
    access: Literal["write", "read", "hide"]
    folder: bool = True


def _ordered(mounts: list[Mount]) -> list[Mount]:
    """Shallowest first. Of two for one path, the later wins."""
    return sorted({mount.path: mount for mount in mounts}.values(), key=lambda m: len(m.path.parts))


def bubblewrap_arguments(mounts: list[Mount], cwd: Path, *, own_network: bool) -> list[str]:
    arguments = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent"]
    arguments += ["--cap-drop", "ALL", *(["--unshare-net"] if own_network else [])]
    arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    covers = []
    for mount in _ordered(mounts):
        path = str(mount.path)
        if mount.access != "hide":
            arguments += ["--bind-try" if mount.access == "write" else "--ro-bind-try", path, path]
        elif mount.folder:
            arguments += ["--tmpfs", path]
            covers += ["--remount-ro", path]  # Last, so that deeper mounts can be made in it.
        else:
            arguments += ["--dev-bind", "/dev/null", path]
    return [*arguments, *covers, "--chdir", str(cwd), "--"]


def seatbelt_profile(mounts: list[Mount], *, network: bool) -> str:
    """For macOS, where the last rule that matches wins."""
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
    for mount in _ordered(mounts):
        place = f"(subpath {json.dumps(str(mount.path), ensure_ascii=False)})"
        rules.append(f"({'deny' if mount.access == 'hide' else 'allow'} file-read-data {place})")
        rules.append(f"({'allow' if mount.access == 'write' else 'deny'} file-write* {place})")
    return "\n".join(rules)
