"""The git repository around a folder, read without starting git."""

import re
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


def reflog_size(root: Path) -> int:
    with suppress(OSError, ValueError):
        return (git_folder(root) / "logs/HEAD").stat().st_size
    return 0


def commits_since(root: Path, size: int) -> list[tuple[str, str]]:
    """The id and the subject of each commit that the reflog has gained since it had that size."""
    with suppress(OSError, ValueError), (git_folder(root) / "logs/HEAD").open("rb") as reflog:
        reflog.seek(size)
        gained = reflog.read(1 << 16).decode(errors="replace")
        return re.findall(r"(?m)^\w+ (\w{10})\w* .*?\tcommit[^:\n]*: (.*)", gained)
    return []
