"""What a sandboxed command can see and write, in terms that fit each platform's sandbox."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pilothouse.core.base.paths import lies_in

MountAccess = Literal["write", "read", "hide"]


class Overlay(NamedTuple):
    """The folders of an overlay. Both are on one file system, and outside what it covers."""

    upper: Path
    """Lies over the real folder, and takes every write."""
    work: Path
    """An empty folder for the kernel's own use."""


@dataclass(frozen=True)
class Mount:
    """The access to a path and all below it, until a deeper mount. The default is `read`."""

    path: Path
    access: MountAccess
    folder: bool = True
    """False for a file or a socket, which is hidden in another way."""
    source: Path | None = None
    """Another folder to show at `path`. Only bubblewrap can."""
    overlay: Overlay | None = None
    """Keeps writes away from the real `path`. Only bubblewrap 0.11 and later can."""
    namespace: int | None = None
    """If `source` is a lasting overlay: the descriptor that `Sandbox.mount_overlays` gave."""
    content: bytes | None = field(default=None, repr=False)
    """What a file is to hold, in place of what it does."""
    variable: str = ""
    """Where `content` cannot be shown at `path`: a variable with which to name a copy of it."""


def shallowest_first(mounts: Iterable[Mount]) -> list[Mount]:
    """Returns the mounts in the order in which to make them. Of two for a path, the later wins."""
    by_path = {mount.path: mount for mount in mounts}
    return sorted(by_path.values(), key=lambda mount: len(mount.path.parts))


def not_revealing(added: Iterable[Mount], mounts: list[Mount]) -> list[Mount]:
    """Returns those of `added` that show nothing hidden. A link could have led them anywhere."""
    return [mount for mount in added if access_at(mount.path, mounts) != "hide"]


def access_at(path: Path, mounts: Iterable[Mount]) -> MountAccess:
    """Returns the access that the mounts give to a path that has no links in it."""
    covering = shallowest_first(mount for mount in mounts if lies_in(path, mount.path))
    return covering[-1].access if covering else "read"
