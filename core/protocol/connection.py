"""The one seam between the engine and whatever drives it."""

from collections.abc import AsyncIterator
from typing import Protocol, runtime_checkable

from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.live import LiveEvent

Event = LogEntry | LiveEvent


class Connection(Protocol):
    """A client's link to an engine: commands go in, and events come out."""

    outlives_us: bool
    """Whether a running turn goes on after `close`."""

    def send(self, command: Command) -> None: ...

    def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        """Yields the entries so far, then `Ready`, then everything as it happens.

        Without `past`, only the notices given while the session opened come before `Ready`.
        """

    async def close(self) -> None: ...


@runtime_checkable
class TracksPresence(Protocol):
    """A connection whose engine asks whether anybody is watching."""

    def set_away(self, is_away: bool) -> None:
        """While away, the client gets events, but does not count as a person who is present."""


@runtime_checkable
class WarmsUp(Protocol):
    """A connection whose engine can work while the client does."""

    def expect_message(self) -> None:
        """Has the engine load what its first request needs. Nothing is sent to the model."""
