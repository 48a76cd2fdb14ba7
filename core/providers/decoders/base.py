"""What the decoders of all wire formats share: bytes in, deltas and a reply out.

- Any chunking of the bytes gives the same reply.
- Half a reply is never taken for a whole one. `stop_reasons` says which reasons are success, and
  a good reason never replaces a bad one that came before it.
- Some servers give no reason. Then the format's closing event must have come. From a server that
  has given reasons before, the token counts must have come too, because a gateway whose source
  breaks off may still close the stream properly.
- An event that cannot be read is a failure too. Passing over it could drop part of a call.
- All text that leaves a decoder has been through `clean`.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Final

from pilothouse.core.base.lenient_json import whole_value
from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.messages.types import DeltaKind, Json, OnDelta, Reply
from pilothouse.core.protocol.replies import Stop, ToolCall
from pilothouse.core.providers.decoders.sse import EventSplitter
from pilothouse.core.providers.decoders.stop_reasons import Meaning, failure_for, meaning_of
from pilothouse.core.providers.failures import ProviderError, from_payload

_QUOTED_EVENT_LENGTH: Final = 120
_STOPS: Final[dict[Meaning, Stop]] = {"length": "length", "window": "length", "refusal": "refusal"}


class Decoder(ABC):
    """Folds one response's bytes into a reply, reporting text as it arrives."""

    closes_with_done = False
    """Whether `[DONE]` is this format's closing event. Gateways add it to the others too."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self.progress = 0
        """Grows with each event that adds to the reply, as a keep-alive does not."""
        self.expects_long_thinking = False
        """The request asked for much thinking, which the stream may give no sign of."""
        self.stop_reason = ""
        """Why the reply ended, in the server's word."""
        self.expects_reason = False
        """The server has given a reason for an earlier reply."""
        self.closed = False
        """The stream's last event has arrived."""
        self._splitter = EventSplitter()
        self._has_seen_json = False
        self._stop_detail = ""

    @property
    def stop(self) -> Stop:
        return _STOPS.get(meaning_of(self.stop_reason), "end")

    @property
    def may_be_thinking(self) -> bool:
        """Whether a long time with no progress has an innocent reason."""
        return self.expects_long_thinking

    def on_delta(self, kind: DeltaKind, text: str) -> None:
        if text.strip():
            self.progress += 1
        self._on_delta(kind, text)

    def feed(self, chunk: bytes) -> None:
        for data in self._splitter.feed(chunk):
            self._handle_data(data)

    def end(self) -> Reply:
        """Returns the reply once there are no more bytes. Raises if it is not whole."""
        last_data = ""
        for last_data in self._splitter.end():
            self._handle_data(last_data, may_be_truncated=True)
        if not self._has_seen_json and last_data.lstrip().startswith("<"):
            raise ProviderError("not_found", "the server sent a web page, not a model's reply")
        reply = self.reply()
        if not self.stop_reason:
            if not self.closed or (self.expects_reason and reply.usage is None):
                raise ProviderError("network", "the reply was cut off")
            return reply
        reason = self.stop_reason
        if failure := failure_for(reason, self._stop_detail, has_content=bool(reply.parts)):
            raise failure
        if meaning_of(reason) == "malformed":
            return replace(reply, fault="malformed")
        if reply.stop == "refusal":
            return replace(reply, refusal=self._stop_detail or reason)
        return reply

    def stop_for(self, reason: object, detail: object = None) -> None:
        """Notes a stop reason, if there is one, and what the server says to explain it."""
        has_stopped_badly = self.stop_reason and meaning_of(self.stop_reason) != "end"
        if reason and not has_stopped_badly:
            self.stop_reason = clean(str(reason))
            self._stop_detail = clean(str(detail or ""))

    @abstractmethod
    def handle_event(self, event: Json) -> None:
        """Adds one event to the reply. An event in the wrong shape may simply raise."""

    @abstractmethod
    def reply(self) -> Reply:
        """Returns all that has arrived so far."""

    def _handle_data(self, data: str, *, may_be_truncated: bool = False) -> None:
        if not data.strip():
            return
        if data.strip() == "[DONE]":
            self.closed = self.closed or self.closes_with_done
            return
        try:
            event = json.loads(data)
            self._has_seen_json = True
            self.handle_event(event)
            if event.get("error"):
                raise from_payload(event)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            if not may_be_truncated:
                message = f"unreadable event: {data[:_QUOTED_EVENT_LENGTH]}"
                raise ProviderError("network", message) from error


def parse_call(
    call_id: str, name: str, raw_arguments: str, *, truncated: bool, replay: Json | None = None
) -> ToolCall:
    """Makes a call from what the model wrote. Arguments that are no object stay as text.

    `truncated` says that the reply ran out of tokens here, so no arguments does not mean `{}`.
    """
    is_left_out = not raw_arguments.strip() and not truncated
    arguments = whole_value("{}" if is_left_out else raw_arguments)
    if isinstance(arguments, str):  # Encoded twice.
        arguments = whole_value(arguments)
    arguments = clean_json(arguments) if isinstance(arguments, dict) else clean(raw_arguments)
    call = ToolCall(id=clean(call_id), name=clean(name) or "unnamed", arguments=arguments)
    # Not validated, because it only ever goes back to the server that sent it.
    return call.model_copy(update={"replay": replay}) if replay else call
