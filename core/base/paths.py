"""Compares and names paths without looking at the disk."""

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
    if home in path.parents:
        return f"~/{path.relative_to(home)}"
    return str(path)
