"""What a new session starts from: the project's own files, and the sessions before it."""

from typing import Literal

from pilothouse.core.protocol.base import Frozen, Ticketed


class ShowProject(Ticketed):
    """Asks what was picked up from the project. The reply is `ProjectShown`."""

    type: Literal["show_project"] = "show_project"


class RecentSession(Frozen):
    """An earlier session in the same folder."""

    id: str
    title: str
    status: str
    updated: float


class ProjectShown(Ticketed):
    """The reply to `ShowProject`. It names the user's own files too."""

    type: Literal["project_shown"] = "project_shown"
    instructions: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()
    sessions: tuple[RecentSession, ...] = ()
    """The latest few, newest first."""
