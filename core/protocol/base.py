"""Types that commands and events share."""

import os
from typing import Literal

from pydantic import BaseModel, ConfigDict

Mode = Literal["ask", "plan", "agent"]
Approval = Literal["ask", "edits", "auto"]
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
Status = Literal["done", "failed", "needs_approval", "unfinished", "over_budget", "interrupted"]


class Frozen(BaseModel):
    """The base of every command, event and value in the protocol. None changes once it is made."""

    # Most runs use few of these models, so each builds its validator on first use.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Ticketed(Frozen):
    """A command, or a reply to one. The ticket lets a client know the replies that are its own."""

    ticket: int = 0
    """The command's id, from `new_ticket`. With 0, the client wants no reply."""


def new_ticket() -> int:
    """Random, because several clients may share an engine. It fits a JavaScript number."""
    return int.from_bytes(os.urandom(6)) + 1


class Entry(Frozen):
    """An event that is kept in the session's log, which fills in these fields."""

    id: int = 0
    parent: int | None = None
    """The id of the entry that it follows."""
    at: float = 0.0
    """When it was logged, in Unix seconds."""
