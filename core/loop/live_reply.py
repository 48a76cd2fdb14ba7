"""Shows a reply while it streams.

Text that arrives within one turn of the event loop is published as one delta, because publishing
costs more than reading a token. Whatever else the reply leads to comes after that text.
"""

import asyncio
import logging
from itertools import groupby
from typing import Literal, assert_never

from pilothouse.core.loop.call_progress import StreamingCall
from pilothouse.core.loop.outages import OutageWait
from pilothouse.core.loop.repetition import RepetitionWatch
from pilothouse.core.messages.types import DeltaKind
from pilothouse.core.protocol.live import Delta
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.journal import Journal

_logger = logging.getLogger(__name__)


class LiveReply:
    """Publishes one step's pieces, and keeps their text in case the step is interrupted."""

    def __init__(self, journal: Journal, wait: OutageWait) -> None:
        self._journal = journal
        self._wait = wait
        self.texts: list[str] = []
        self.watch = RepetitionWatch()
        self._call = StreamingCall()
        self._unpublished: list[tuple[Literal["text", "thinking"], str]] = []

    def on_delta(self, part: DeltaKind, text: str) -> None:
        match part:
            case "text" | "thinking":
                if part == "text":
                    self.texts.append(text)
                self.watch.feed(text)
                if not self._unpublished:
                    asyncio.get_running_loop().call_soon(self.publish_text)
                self._unpublished.append((part, text))
            case "call":
                if text:
                    self._call = StreamingCall(text)
                self.watch.feed(text)
                self.publish_text()
                self._journal.publish(Delta(part="call", text=text))
            case "arguments":
                if progress := self._call.feed(text):
                    self.publish_text()
                    self._journal.publish(Delta(part="call", text="", progress=progress))
            case "end":
                self.publish_text()
                self._journal.flush()  # So that it is drawn while it is being parsed and logged.
            case _:
                assert_never(part)

    def on_retry(self, attempt: int, seconds: float, error: ProviderError) -> None:
        _logger.debug("Retry %d in %.1f s: %s", attempt, seconds, error)
        self.publish_text()
        self.texts.clear()
        self.watch = RepetitionWatch()
        self._call = StreamingCall()
        self._wait.announce_retry(seconds, error)

    def publish_text(self) -> None:
        """Publishes what is being held back. Call it once the request has ended, in any way."""
        pieces = self._unpublished
        self._unpublished = []
        for part, run in groupby(pieces, lambda piece: piece[0]):
            self._journal.publish(Delta(part=part, text="".join(text for _, text in run)))
