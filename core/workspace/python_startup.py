"""Makes editable installs lead to a copy of the tree. Python imports this as it starts.

Pilothouse does not import it. A view puts it on `PYTHONPATH` as `sitecustomize.py`, so that it
reaches whichever Python the command runs, wherever its packages are. That Python may be old, and
should start no slower, so this uses plain syntax and not even `pathlib`.
"""

# ruff: noqa: PTH118, PTH120, PTH123, PTH208

import os
import sys

ROOT = os.environ.get("PILOTHOUSE_REAL_TREE", "")
COPY = os.environ.get("PILOTHOUSE_COPIED_TREE", "")
ORIGIN = os.environ.get("PILOTHOUSE_ORIGIN", "")
WORKTREE = os.environ.get("PILOTHOUSE_WORKTREE", "")


def relocated(path: str) -> str:
    """A view of a session's own worktree is a copy of a copy, so both moves may apply."""
    return moved(moved(path, ORIGIN, WORKTREE), ROOT, COPY)


def moved(path: str, root: str, copy: str) -> str:
    if not (root and copy):
        return path
    real = os.path.realpath(path)
    if (real + "/").startswith(root + "/") and not (real + "/").startswith(copy + "/"):
        return copy + real[len(root) :]
    return path


def add_hidden_folders(site_packages: str) -> None:
    """Adds what `.pth` files name in the real tree. Python left out those that it could not see."""
    for name in sorted(os.listdir(site_packages)):
        if not name.endswith(".pth"):
            continue
        with open(os.path.join(site_packages, name), "rb") as file:
            lines = os.fsdecode(file.read()).splitlines()
        for line in lines:
            if not line.strip() or line.startswith(("#", "import ", "import\t")):
                continue
            path = os.path.join(site_packages, line.rstrip())
            if relocated(path) != path and relocated(path) not in sys.path:
                sys.path.append(relocated(path))


def relocate_finders() -> None:
    """For some layouts, setuptools installs a module with tables of where each package is."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            packages = getattr(module, "MAPPING", {})
            for package, path in packages.items():
                packages[package] = relocated(path)
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(relocated, paths)


def import_the_usual_one() -> None:
    """Imports the `sitecustomize` that this one has displaced, if there is one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


def main() -> None:
    sys.path[:] = [relocated(path) if path.startswith("/") else path for path in sys.path]
    for path in list(sys.path):
        if path.endswith(("site-packages", "dist-packages")) and os.access(path, os.R_OK):
            add_hidden_folders(path)
    relocate_finders()


if __name__ == "sitecustomize":
    try:
        if COPY or WORKTREE:
            main()
    finally:
        import_the_usual_one()
