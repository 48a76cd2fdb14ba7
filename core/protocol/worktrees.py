"""What a client and the engine say about a session's own worktree."""

from typing import Final, Literal

from pilothouse.core.protocol.base import Frozen, Ticketed

MAKING_WORKTREE: Final = "Making a worktree, with a copy of the project's packages."


class WorktreeQuestion(Frozen):
    """Offers a new session a worktree, because others are live in its tree."""

    kind: Literal["worktree"] = "worktree"
    choices: tuple[str, ...] = ("share", "worktree")
    others: tuple[str, ...]
    """The titles of those sessions."""


class RemoveWorktree(Ticketed):
    """Removes the session's worktree. After that, the session can work only once it is resumed."""

    type: Literal["remove_worktree"] = "remove_worktree"
    force: bool = False
    """Give up the work that has not landed."""


class WorktreeRemoved(Ticketed):
    """The reply to `RemoveWorktree`."""

    type: Literal["worktree_removed"] = "worktree_removed"
