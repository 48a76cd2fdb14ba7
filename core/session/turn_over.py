"""The exception that ends a turn early."""

from pilothouse.core.protocol.base import Status


class TurnOver(Exception):
    """Ends the turn with `status`. The reason is for the person, and ends with a next step."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
