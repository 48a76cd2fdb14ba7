"""The git repository around a folder, read without starting git."""

from contextlib import suppress
from pathlib import Path


def find_root(cwd: Path) -> Path:
    """The enclosing repository's root, else the folder itself."""
    return next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd)


def git_folder(root: Path) -> Path:
    git = root / ".git"
    with suppress(OSError, ValueError):
        if git.is_file():  # A worktree or a submodule.
            return root / git.read_text(errors="replace").removeprefix("gitdir:").strip()
    return git


def current_branch(root: Path) -> str | None:
    try:
        head = (git_folder(root) / "HEAD").read_text(errors="replace").strip()
    except (OSError, ValueError):
        return None
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]


def common_git_folder(root: Path) -> Path:
    """Where a worktree's objects and refs are."""
    git = git_folder(root)
    with suppress(OSError, ValueError):
        git = git / (git / "commondir").read_text(errors="replace").strip()
    return git.resolve()
