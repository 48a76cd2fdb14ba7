"""What `pilothouse clean` shows before it removes anything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "worktrees", "sessions", "remains", "checkpoints", "indexes", "drafts", "images", "messages",
    "views",
]  # fmt: skip


@dataclass(frozen=True)
class Offer:
    """One thing that could be removed."""

    kind: Kind
    name: str
    size: int
    """In bytes."""
    remove: Callable[[], None]
    """Looks again first, since the person may take long to answer.

    Raises `UserError` if it must stay after all, and `OSError` if it cannot go.
    """
