"""Decides which of the messages that the engine handed back belong in this prompt."""

from typing import Final

from pilothouse.core.protocol.connection import Event

_CLOCK_SLACK_SECONDS: Final = 1.0


class ReturnedMessages:
    """Messages that the model never saw, on their way back to the prompt.

    Their return is logged, so each client that opens the session reads of it. An old one counts
    only if nobody was watching at the time, and nobody has watched or sent anything since.
    """

    def __init__(self, opened_at: float) -> None:
        self._texts: tuple[str, ...] = ()
        self._is_watched = True
        self._restored_until = opened_at - _CLOCK_SLACK_SECONDS
        """Text that was handed back before this time has been in a prompt already."""

    def handle_event(self, event: Event, *, is_live: bool) -> None:
        match event.type:
            case "turn_started" | "user_message":
                self._texts = ()
            case "presence":
                self._is_watched = event.watched
                if event.watched:
                    self._texts = ()
            case "messages_returned":
                if is_live or event.at > self._restored_until or not self._is_watched:
                    self._texts = event.texts
                    self._restored_until = event.at

    def take(self) -> tuple[str, ...]:
        texts = self._texts
        self._texts = ()
        return texts
