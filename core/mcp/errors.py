"""The ways in which a request to an MCP server fails. They say whether it may be sent again."""

from typing import Any


class RefusedError(Exception):
    """The server answered with an error, and the connection is sound."""


class NotDeliveredError(Exception):
    """The server certainly did not act on the request, so a new connection may send it again."""


class ConnectionLostError(Exception):
    """No answer came. The server may have acted on the request."""


class SignInNeededError(Exception):
    """The server wants a sign-in, or a wider one."""

    def __init__(self, challenge: Any) -> None:
        """`challenge` is the SDK's record of what the server asked for, or None."""
        super().__init__("It needs you to sign in")
        self.challenge = challenge


class VisitNeededError(Exception):
    """The server refused because the person must first do something on its pages."""

    def __init__(self, message: str, visits: list[dict[str, Any]]) -> None:
        super().__init__(message)
        self.visits = visits
        """Each is an elicitation of the URL kind."""


def first_error(error: BaseException) -> BaseException:
    """Returns what went wrong inside the SDK's nested task groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
