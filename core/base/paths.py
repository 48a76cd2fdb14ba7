"""Compares paths without looking at the disk."""

from pathlib import Path


def lies_in(path: Path, folder: Path) -> bool:
    """As `Path.is_relative_to` for an absolute folder, in a small share of its time.

    That counts where hundreds of paths are compared for each command, as in the sandbox's mounts.
    """
    return path.parts[: len(folder.parts)] == folder.parts
