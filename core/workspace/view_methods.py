"""The three ways to make a view. Each fills a throwaway folder, and says how to run in it.

They block, so they are called in a thread. `views.py` has the rules that all three keep.
"""

import os
import stat
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.mounts import Mount, Overlay, access_at
from pilothouse.core.workspace.relocation import Relocation, is_plain
from pilothouse.core.workspace.swaps import (
    ViewDifferences,
    ViewError,
    real_folder_mode,
    write_differences,
)
from pilothouse.core.workspace.tree_copy import CopyOrder, copy_tree

_PYTHON_STARTUP: Final = Path(__file__).with_name("python_startup.py").read_bytes()
_MAX_CHILDREN_SCANNED: Final = 2000
NO_SYNC: Final = {"UV_NO_SYNC": "1"}
"""`uv run` would install the copy in the environment, which is read-only or else the user's."""


@dataclass(frozen=True)
class ViewOrder:
    """What a view is to show, and the empty folder to make it in."""

    layout: SandboxLayout
    confinement: Confinement | None
    differences: ViewDifferences
    folder: Path
    stop: threading.Event


@dataclass(frozen=True)
class ViewParts:
    """What it takes to run commands in a view."""

    written: Path
    """Where the files that a command writes in the view really are."""
    mounts: list[Mount]
    """To make after `SandboxLayout.mounts_around_view`."""
    variables: Mapping[str, str] = field(default_factory=dict)
    python_path: Path | None = None
    """A folder to put first on `PYTHONPATH`."""
    relocation: Relocation | None = None
    """None if the view is at the project's own path."""


def make_overlay(order: ViewOrder) -> ViewParts:
    root = order.layout.root
    differences = order.differences
    overlay = _empty_overlay(order.folder / "tree")
    write_differences(differences, overlay.upper)
    for path in differences.removed:
        # A whiteout. Since Linux 5.8, anyone may make one.
        os.mknod(overlay.upper / path, stat.S_IFCHR, os.makedev(0, 0))
    # The upper layer decides a folder's mode. The root's is left, so that it is always writable.
    for path in sorted(differences.folders, reverse=True):
        mode = real_folder_mode(root, path)
        if path.parts and mode is not None:
            (overlay.upper / path).chmod(mode)

    mounts = [Mount(root, "write", overlay=overlay)]
    for number, folder in enumerate(_writable_folders_outside(order)):
        mounts.append(Mount(folder, "write", overlay=_empty_overlay(order.folder / str(number))))
    return ViewParts(overlay.upper, mounts)


def make_bound_copy(order: ViewOrder) -> ViewParts:
    tree = order.folder / "tree"
    shared = _copy(order, tree, relocation=None)
    outside = [Mount(folder, "read") for folder in _writable_folders_outside(order)]
    mounts = [*outside, Mount(order.layout.root, "write", source=tree), *shared]
    return ViewParts(tree, mounts, NO_SYNC)


def make_copy_elsewhere(order: ViewOrder) -> ViewParts:
    root = order.layout.root
    if not is_plain(order.folder):
        raise ViewError(
            "a copy needs a path with no spaces or quotes: set PILOTHOUSE_HOME to such a folder"
        )
    # Some tools take a project's name from its folder.
    tree = order.folder / "tree" / (root.name if is_plain(root.name) else "project")
    relocation = Relocation(root, tree, order.layout.home)
    shared = _copy(order, tree, relocation)

    python_path = order.folder / "python"
    variables = redirect_python(python_path, root, tree) | NO_SYNC
    if order.confinement is None:
        # Nothing else stops a Python that does reach the real tree from leaving its cache there.
        variables["PYTHONDONTWRITEBYTECODE"] = "1"

    mounts = [Mount(folder, "read") for folder in _writable_folders_outside(order)]
    mounts += [Mount(root, "hide"), *shared, Mount(tree, "write"), Mount(python_path, "read")]
    return ViewParts(tree, mounts, variables, python_path, relocation)


def redirect_python(python_path: Path, root: Path, copy: Path) -> dict[str, str]:
    """Makes the folder that, on `PYTHONPATH`, points editable installs at a copy of `root`.

    Returns the variables that it needs.
    """
    python_path.mkdir()
    (python_path / "sitecustomize.py").write_bytes(_PYTHON_STARTUP)
    return {"PILOTHOUSE_REAL_TREE": str(root), "PILOTHOUSE_COPIED_TREE": str(copy)}


def with_python_path(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Returns the variables with `folder` first on `PYTHONPATH`."""
    folders = [str(folder), env.get("PYTHONPATH")]
    return {**env, "PYTHONPATH": os.pathsep.join(filter(None, folders))}


def overlay_could_write(root: Path) -> bool:
    """Whether an overlay could write where the user can, judging by the top of the tree.

    Its user namespace knows one user and one group, and it cannot copy up a file of any other.
    """
    ours = (os.geteuid(), os.getegid())
    for path in (root, *_first_children(root)):
        with suppress(OSError):
            status = path.lstat()
            is_foreign = (status.st_uid, status.st_gid) != ours
            if is_foreign and not path.is_symlink() and os.access(path, os.W_OK):
                return False
    return True


def _empty_overlay(folder: Path) -> Overlay:
    overlay = Overlay(folder / "upper", folder / "work")
    overlay.upper.mkdir(parents=True)
    overlay.work.mkdir()
    return overlay


def _copy(order: ViewOrder, tree: Path, relocation: Relocation | None) -> list[Mount]:
    # The folder of all views may itself lie in the tree.
    hidden = frozenset([*order.layout.hidden_paths(), order.folder.parent])
    is_sandboxed = order.confinement is not None
    copy = CopyOrder(order.layout.root, tree, order.differences, hidden, is_sandboxed, relocation)
    return copy_tree(copy, order.stop)


def _writable_folders_outside(order: ViewOrder) -> list[Path]:
    """Returns the user's folders beyond the root that the command could change in the real tree.

    They are those of the `paths` setting, and those that a link such as `build` leads to.
    """
    layout = order.layout
    if order.confinement is None:
        return []
    links = filter(os.path.islink, _first_children(layout.root))
    candidates = [*layout.extra_paths, *(Path(os.path.realpath(link)) for link in links)]
    real_mounts = layout.mounts(Confinement(writes=order.confinement.writes))
    return [
        folder
        for folder in dict.fromkeys(filter(os.path.isdir, candidates))
        if not folder.is_relative_to(layout.root)
        and folder not in (*layout.temporary, *layout.caches)
        and access_at(folder, real_mounts) == "write"
    ]


def _first_children(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as children:
        return [Path(child.path) for child in islice(children, _MAX_CHILDREN_SCANNED)]
    return []
