"""The git repository around a folder, read without starting git."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Final

_SHORT_ID_LENGTH: Final = 7
_MAX_REFLOG_READ: Final = 1 << 16
# A line of the reflog is `OLD_ID NEW_ID WHO WHEN\tcommit (amend): SUBJECT`.
_REFLOG_COMMIT: Final = r"(?m)^\w+ (\w{10})\w* .*?\tcommit[^:\n]*: (.*)"


def find_root(cwd: Path) -> Path:
    """Returns the enclosing repository's root, or the folder itself if there is none."""
    for folder in (cwd, *cwd.parents):
        if (folder / ".git").exists():
            return folder
    return cwd


def git_folder(root: Path) -> Path:
    """Returns the folder that holds this working tree's `HEAD` and index."""
    dot_git = root / ".git"
    with suppress(OSError, ValueError):
        if dot_git.is_file():  # A worktree or a submodule.
            return root / dot_git.read_text(errors="replace").removeprefix("gitdir:").strip()
    return dot_git


def common_git_folder(root: Path) -> Path:
    """Returns the folder that holds the objects and refs, which all worktrees share."""
    folder = git_folder(root)
    with suppress(OSError, ValueError):
        folder /= (folder / "commondir").read_text(errors="replace").strip()
    return folder.resolve()


def current_branch(root: Path) -> str | None:
    """Returns the branch's name, a short id if `HEAD` is detached, or None outside a repository."""
    try:
        head = (git_folder(root) / "HEAD").read_text(errors="replace").strip()
    except (OSError, ValueError):
        return None
    if head.startswith("ref:"):
        return head.removeprefix("ref: refs/heads/")
    return head[:_SHORT_ID_LENGTH]


def has_branch(root: Path, name: str) -> bool:
    """Whether there is a branch or a tag of this name. A remote's branch does not count."""
    folder = common_git_folder(root)
    refs = [f"refs/heads/{name}", f"refs/tags/{name}"]
    with suppress(OSError, ValueError):
        if ".." not in name and any((folder / ref).is_file() for ref in refs):
            return True
        packed = (folder / "packed-refs").read_text(errors="replace")
        return any(f" {ref}\n" in packed for ref in refs)
    return False


def stash_entries(repository: Path) -> list[str]:
    """Returns the id of each stash entry, the newest first. It takes the common git folder."""
    log = repository / "logs/refs/stash"
    with suppress(OSError, IndexError):
        if log.is_file():
            lines = log.read_bytes().splitlines()
            return [line.split()[1].decode("latin-1") for line in reversed(lines)]
    return []


def reflog_size(root: Path) -> int:
    """Returns the reflog's size in bytes, to give to `commits_since` later."""
    with suppress(OSError, ValueError):
        return _reflog_path(root).stat().st_size
    return 0


def commits_since(root: Path, size: int) -> list[tuple[str, str]]:
    """Returns the id and subject of each commit that the reflog has gained since it had `size`."""
    with suppress(OSError, ValueError), _reflog_path(root).open("rb") as reflog:
        reflog.seek(size)
        new_lines = reflog.read(_MAX_REFLOG_READ).decode(errors="replace")
        return re.findall(_REFLOG_COMMIT, new_lines)
    return []


def _reflog_path(root: Path) -> Path:
    return git_folder(root) / "logs/HEAD"
