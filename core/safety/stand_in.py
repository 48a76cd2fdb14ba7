"""Shows a worktree to sandboxed commands at the path of the project that it stands in for.

Editable installs, scripts and tools' records all name the project by its path. With the worktree
at that path, they lead to the worktree's code. A command sees:

| At | What |
|---|---|
| The project's path | The worktree, with the project's installed packages in it |
| The worktree's path | The worktree too |
| `project_link` | The real project, read-only but for what a git command was granted |

Outside the sandbox `project_link` is a link to the project. So the worktree's `.git` file and its
links, which lead through it, work on both sides. Only bubblewrap can do this.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pilothouse.core.safety.mounts import Mount, access_at


class StandIn(NamedTuple):
    """A worktree in the place of its project. Neither lies in the other."""

    root: Path
    project: Path
    project_link: Path
    """It is alone in its folder."""
    packages: tuple[Mount, ...]
    """What to show in the worktree, by paths in the project. Each has a `source`."""

    def shown(self, path: Path) -> Path:
        """Returns the path by which commands know one of the worktree's."""
        return moved(path, self.root, self.project)

    def real(self, path: Path) -> Path:
        """Returns where a path that a command reports is outside the sandbox."""
        return moved(path, self.project, self.root)

    def real_word(self, word: str) -> str:
        """As `real`, for an argument that need not be a path."""
        if f"{word}/".startswith(f"{self.project}/"):
            return f"{self.root}{word.removeprefix(str(self.project))}"
        return word

    def rearrange(self, mounts: list[Mount], *, writes: bool) -> list[Mount]:
        """Returns the mounts to make, given those for the worktree at its own path."""
        # No mount can be made on a link, so an empty folder covers the one that holds it.
        result = [Mount(self.project_link.parent, "hide")]
        for mount in mounts:
            if self._changes_nothing(mount, mounts):
                continue
            if mount.path.is_relative_to(self.project):
                result += _shown_at(mount, moved(mount.path, self.project, self.project_link))
                continue
            result.append(mount)
            if mount.path.is_relative_to(self.root):
                result += _shown_at(mount, self.shown(mount.path))
        # The worker may have moved the part of the project that a folder of packages belongs to.
        tops = [mount.path for mount in self.packages if mount.access == "write"]
        gone = [path for path in tops if not os.path.isdir(self.real(path))]  # noqa: PTH112
        for mount in self.packages:
            if not any(map(mount.path.is_relative_to, gone)):
                result.append(mount if writes else replace(mount, access="read"))
        return result

    def _changes_nothing(self, mount: Mount, mounts: list[Mount]) -> bool:
        """Such a mount is best left out: if its source went meanwhile, no command could start."""
        is_inside = self.root in mount.path.parents or self.project in mount.path.parents
        is_plain = mount == Mount(mount.path, "read")
        return is_inside and is_plain and access_at(mount.path.parent, mounts) == "read"


def moved(path: Path, old: Path, new: Path) -> Path:
    """Returns the path as it would be if the folder `old` were at `new`."""
    return new / path.relative_to(old) if path.is_relative_to(old) else path


def _shown_at(mount: Mount, path: Path) -> Iterator[Mount]:
    if mount.access == "hide" or mount.content is not None:
        yield replace(mount, path=path)
    elif os.path.exists(mount.path):  # noqa: PTH110 - Path.exists can raise.
        yield replace(mount, path=path, source=mount.source or mount.path)
