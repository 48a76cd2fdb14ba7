"""Faults that a person or the model can put right."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pilothouse.core.protocol.base import Status


class UserError(Exception):
    """Bad usage, settings or input. The message is one line and ends with a next step."""


class SandboxError(UserError):
    """The sandbox could not start, so a command did not run. That says nothing of the command."""


class ToolError(Exception):
    """A call failed. The message goes to the model and says what to try instead."""


class UnknownTool(ToolError):
    pass


class BadArguments(ToolError):
    pass


class ToolRefusal(ToolError):
    """A rule or a person did not let a call go ahead."""


class TurnOver(Exception):
    """Ends the turn early. The reason is for the person, and ends with a next step."""

    def __init__(self, status: "Status", reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason
