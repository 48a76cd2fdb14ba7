"""Sends commands with tickets, so that a client knows which answers are its own.

Several clients may share an engine, and each gets every notice. So a client never takes an error
notice for its own failure. It waits for the `CommandHandled` that has its command's ticket.
"""

from collections.abc import AsyncIterator, Callable
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.base import new_ticket
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event

_ENGINE_ENDED: Final = "The engine ended before it answered. Try again."
_FEED_RESET: Final = (
    "The engine was restarted or its session rewound before it answered. "
    "See what was done with: pilothouse attach"
)


class CommandSender:
    """Gives each of one client's commands a ticket, and recognises the answers to them."""

    def __init__(self, send: Callable[[Command], None]) -> None:
        self._send = send
        self._unanswered: set[int] = set()

    def send(self, command: Command) -> None:
        ticket = new_ticket()
        # First, because an engine in this process may answer at once.
        self._unanswered.add(ticket)
        self._send(command.model_copy(update={"ticket": ticket}))

    def take_answer(self, event: Event) -> str | None:
        """Returns None unless `event` answers one of our commands; then its error, or ""."""
        if event.type != "command_handled" or event.ticket not in self._unanswered:
            return None
        self._unanswered.remove(event.ticket)
        return event.error


async def send_when_ready(
    send: Callable[[Command], None],
    events: AsyncIterator[Event],
    command: Command,
    *,
    if_ended: str = _ENGINE_ENDED,
) -> AsyncIterator[Event]:
    """Sends `command` once the engine is ready, and yields all events until it is answered.

    The first `Ready` is yielded before the command is sent, so the caller can still back out.
    The rest of `events` is left for the caller to read. Raises `UserError` if the command fails,
    or if its answer cannot come any more; `if_ended` is the message when the engine has ended.
    """
    sender = CommandSender(send)
    is_sent = False
    async for event in events:
        if (error := sender.take_answer(event)) is not None:
            if error:
                raise UserError(error)
            return
        if event.type == "closed":
            raise UserError(event.problem or if_ended)
        if event.type == "reset" and is_sent:
            # Answers are not logged, so this one is lost. A second try might do the work twice.
            raise UserError(_FEED_RESET)
        yield event
        if event.type == "ready" and not is_sent:
            sender.send(command)
            is_sent = True
    raise UserError(if_ended)
