"""Having fresh reviewers read some changes. Their findings are comments: see `comments.py`."""

from typing import Literal

from pilothouse.core.protocol.base import Entry, Ticketed
from pilothouse.core.protocol.changes import Scope


class ReviewChanges(Ticketed):
    """Starts a turn in which read-only reviewers read the changes. It needs no plan."""

    type: Literal["review_changes"] = "review_changes"
    scope: Scope | str = ""
    """A string is a scope as a person types it, or `since` for what followed the last comments.

    With "", it is the first of the session, all that is uncommitted and the branch to have changes.
    """


class ReviewStarted(Entry):
    """Reviewers began to read some changes."""

    type: Literal["review_started"] = "review_started"
    scope: Scope
    title: str
    """Completes "Changes in …"."""
    files: int
    reviewers: int
    """Each reads a part, if the changes are too large for one."""
    passed_over: dict[str, str] = {}
    """The files whose lines no reviewer is shown, each with the reason."""


class ReviewFinished(Entry):
    """The reviewers are done, or were stopped."""

    type: Literal["review_finished"] = "review_finished"
    findings: tuple[int, ...]
    """The ids of their comments, the worst first."""
    unread: tuple[str, ...] = ()
    """The files whose reviewer did not get to the end."""


ReviewEntry = ReviewStarted | ReviewFinished
