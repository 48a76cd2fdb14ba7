"""What is stored about a session's own worktree, in `worktree.json` beside its log.

A fork shares its session's worktree. Each has a copy of the record, and saving writes them all.
This module loads quickly, since finding the latest session needs it.
"""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Final

VERSION: Final = 1
RECORD_NAME: Final = "worktree.json"
_PATH_FIELDS: Final = ("path", "origin")
_TUPLE_FIELDS: Final = ("sessions", "landings", "transactions", "repositories")


@dataclass(frozen=True)
class WorktreeRecord:
    """A session's worktree. The record stays when the worktree is removed."""

    path: Path
    """The worktree's root."""
    branch: str
    origin: Path
    """The root of the tree that it came from, and that its work lands in."""
    base: str
    """A commit in the origin's repository, from which the work that has not landed is measured.

    At first it holds the origin's files, with their uncommitted work. Each landing moves it to the
    worktree's files as they were landed. `base_ref` keeps git from cleaning it away.
    """
    start: str = ""
    """The commit at which the branch began."""
    landed_head: str = ""
    """The worktree's `HEAD` at the last landing. Commits up to it have landed."""
    landed_at: float = 0.0
    """When the work that the origin has was read, in Unix seconds. 0 after an undo."""
    folder: str = "."
    """Where the session works, from the root."""
    sessions: tuple[str, ...] = ()
    """The ids of the sessions that share it: the one that made it, and its forks."""
    landings: tuple[str, ...] = ()
    """The ids of the landings that have not been undone, oldest first."""
    transactions: tuple[str, ...] = ()
    """The ids of the transactions that moved `base`. One that is not here is taken back."""
    repositories: tuple[str, ...] = ()
    """The submodules and other repositories that were cloned into it, from the root."""

    @property
    def cwd(self) -> Path:
        return self.path / self.folder

    @property
    def origin_cwd(self) -> Path:
        """The folder that the session was started in, and that it is listed under."""
        return self.origin / self.folder

    @property
    def base_ref(self) -> str:
        return f"refs/pilothouse/bases/{self.path.parent.name}"


def read_worktree_record(session_folder: Path) -> WorktreeRecord | None:
    """Returns None if there is no record, or one that is damaged or of a later version."""
    try:
        stored = json.loads((session_folder / RECORD_NAME).read_bytes())
        if stored["version"] != VERSION:
            return None
        known = {field.name for field in fields(WorktreeRecord)}
        values = {name: stored[name] for name in known if name in stored}
        values |= {name: Path(stored[name]) for name in _PATH_FIELDS}
        values |= {name: tuple(stored.get(name, ())) for name in _TUPLE_FIELDS}
        return WorktreeRecord(**values)
    except (OSError, ValueError, TypeError, KeyError):
        return None


def has_worktree_record(session_folder: Path) -> bool:
    """Whether the session was given a worktree, even if this release cannot read its record."""
    return (session_folder / RECORD_NAME).exists()


def save_worktree_record(session_folder: Path, record: WorktreeRecord) -> None:
    """Saves it for this session and for those that share the worktree. Raises `OSError`."""
    from pilothouse.core.base.atomic import replace_file  # Late, for a quick start.

    data = json.dumps({"version": VERSION, **asdict(record)}, default=str).encode()
    replace_file(session_folder / RECORD_NAME, data, new_mode=0o600)
    for session in record.sessions:
        folder = session_folder.parent / session
        if folder != session_folder and folder.is_dir():
            replace_file(folder / RECORD_NAME, data, new_mode=0o600)
