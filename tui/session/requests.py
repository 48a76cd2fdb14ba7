"""Matches the engine's answers with the commands that asked for them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pilothouse.core.protocol.base import Ticketed, new_ticket
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event


class _Callbacks(NamedTuple):
    """What to do with one command's reply, and with its failure."""

    on_reply: Callable[[Any], object] | None
    on_error: Callable[[str], object] | None


class PendingRequests:
    """The commands of this client that the engine has yet to answer.

    A command's reply, if it has one, comes first, and its `CommandHandled` ends it. Other clients'
    tickets are ignored. A request outlasts a `Reset`, because a command that was sent while the
    engine was down goes to the next engine.
    """

    def __init__(self) -> None:
        self._by_ticket: dict[int, _Callbacks] = {}

    def add(
        self,
        command: Command,
        on_reply: Callable[[Any], object] | None,
        on_error: Callable[[str], object] | None,
    ) -> Command:
        """Returns the command with its ticket, ready to be sent."""
        ticket = new_ticket()
        self._by_ticket[ticket] = _Callbacks(on_reply, on_error)
        return command.model_copy(update={"ticket": ticket})

    def handle_event(self, event: Event) -> None:
        if not isinstance(event, Ticketed) or event.ticket not in self._by_ticket:
            return
        callbacks = self._by_ticket[event.ticket]
        if event.type == "command_handled":
            del self._by_ticket[event.ticket]
            if event.error and callbacks.on_error:
                callbacks.on_error(event.error)
        elif callbacks.on_reply:
            callbacks.on_reply(event)
