"""What a sandboxed command can see and write, in terms that fit each platform's sandbox."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Mount:
    """The access to a path and all below it, until a deeper mount. The default is `read`."""

    path: Path
    access: Literal["write", "read", "hide"]
    folder: bool = True
    """False for a file or a socket, which is hidden in another way."""


def shallowest_first(mounts: list[Mount]) -> list[Mount]:
    """Returns the mounts in the order in which to make them. Of two for a path, the later wins."""
    by_path = {mount.path: mount for mount in mounts}
    return sorted(by_path.values(), key=lambda mount: len(mount.path.parts))
