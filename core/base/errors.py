"""Faults that a person or the model can put right."""


class UserError(Exception):
    """Bad usage, settings or input. The message is one line and ends with a next step."""


class HaltError(UserError):
    """No more work may start in the session, until the person has put something right."""


class UnsavedError(HaltError):
    """The session's log could not be written, so what was about to be recorded must not happen."""


class SandboxError(UserError):
    """The sandbox could not start, so a command did not run. That says nothing of the command."""


class ToolError(Exception):
    """A call failed. The message goes to the model and says what to try instead."""


class UnknownTool(ToolError):
    """The model called a tool that is not on offer."""


class BadArguments(ToolError):
    """A call's arguments do not fit its tool's schema."""


class ToolRefusal(ToolError):
    """A rule or a person did not let a call go ahead."""
