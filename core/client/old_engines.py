"""Gets an answer out of an engine of release 0.1.0, which may still be running after an upgrade.

Such an engine sends no `CommandHandled`. But it takes commands in order, and replies to an empty
`SetBudget`, which changes nothing, with that command's ticket. So one is sent as a marker behind
the real command. If the marker's reply comes with no answer before it, the engine is an old one,
and the outcome is read from its notices, as that release's own clients did.
"""

from collections.abc import AsyncIterator

from pilothouse.core.protocol.base import new_ticket
from pilothouse.core.protocol.commands import Command, SetBudget
from pilothouse.core.protocol.connection import Connection, Event
from pilothouse.core.protocol.live import CommandHandled


class AnswerAdapter:
    """Wraps a connection for one command, which the engine must not handle in the background."""

    def __init__(self, connection: Connection, *, success_event: str) -> None:
        """`success_event` is the type of the event that the command causes when it succeeds."""
        self._connection = connection
        self._success_event = success_event
        self._marker_ticket = new_ticket()
        self._unanswered_ticket: int | None = None

    def send(self, command: Command) -> None:
        self._unanswered_ticket = command.ticket
        self._connection.send(command)
        self._connection.send(SetBudget(ticket=self._marker_ticket))

    async def events(self) -> AsyncIterator[Event]:
        """Yields the connection's events from `Ready` on, with the answer added if none came."""
        error = ""
        async for event in self._connection.events(past=False):
            if (ticket := self._unanswered_ticket) is None:
                yield event
            elif event.type == "budget_shown" and event.ticket == self._marker_ticket:
                self._unanswered_ticket = None
                yield CommandHandled(ticket=ticket, error=error)
            else:
                if event.type == "command_handled" and event.ticket == ticket:
                    self._unanswered_ticket = None
                elif event.type == "notice" and event.level == "error":
                    error = event.text
                elif event.type == self._success_event:
                    error = ""
                yield event
