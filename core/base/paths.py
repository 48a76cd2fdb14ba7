"""Compares, names and expands paths without looking at the disk."""

import os
from pathlib import Path


def lies_in(path: Path, folder: Path) -> bool:
    """As `Path.is_relative_to` for an absolute folder, in a small share of its time.

    That counts where hundreds of paths are compared for each command, as in the sandbox's mounts.
    """
    return path.parts[: len(folder.parts)] == folder.parts


def short_name(path: Path, root: Path, home: Path) -> str:
    """Names a path from the root, or else from the home, if it lies below one of them."""
    if root in path.parents:
        return str(path.relative_to(root))
    return with_tilde(path, home) if home in path.parents else str(path)


def with_tilde(path: Path, home: Path) -> str:
    """Writes `~` for the home, if the path starts with it."""
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def expand_home(name: str, home: Path) -> str:
    """Replaces a leading `~/` with `home`, and leaves any other name as it is.

    This is for names that may grant or read something, such as an import or a git remote. There a
    bare `~` or a `~name` must not come to mean a whole home, or another user's.
    """
    if not name.startswith("~/"):
        return name
    return os.path.join(home, name[1:].lstrip("/"))  # noqa: PTH118  A Path drops a last slash.


def expand_tilde(name: str, home: Path | None) -> Path:
    """Expands as a shell does: `~` to `home` or this process's, and `~name` to that user's."""
    if home and name.partition("/")[0] == "~":
        return Path(expand_home(f"{name}/", home))
    # `Path.expanduser` would raise for `~name` where there is no such user.
    return Path(os.path.expanduser(name))  # noqa: PTH111
