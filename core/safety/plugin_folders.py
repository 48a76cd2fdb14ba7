"""The folders of plugins, which the model may read and run, but not change."""

from collections.abc import Iterable
from pathlib import Path


class PluginFolders:
    """Shared by all of a session's layouts and policies, so that a reload reaches each of them."""

    def __init__(self) -> None:
        self.paths: tuple[Path, ...] = ()

    def close(self, folders: Iterable[Path], root: Path) -> None:
        """A plugin that holds the whole workspace at `root` is being worked on, and stays open."""
        self.paths = tuple(folder for folder in folders if not root.is_relative_to(folder))
