"""The git repository around a folder, read without starting git."""

from pathlib import Path


def find_root(cwd: Path) -> Path:
    """The enclosing repository's root, else the folder itself."""
    return next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd)


def current_branch(root: Path) -> str | None:
    git = root / ".git"
    try:
        if git.is_file():  # A worktree or a submodule.
            git = root / git.read_text(errors="replace").removeprefix("gitdir:").strip()
        head = (git / "HEAD").read_text(errors="replace").strip()
    except (OSError, ValueError):
        return None
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]
