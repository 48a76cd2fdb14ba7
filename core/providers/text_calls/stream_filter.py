"""Keeps call syntax out of the text that is shown while a reply streams."""

import re
import time
from typing import Final

from pilothouse.core.messages.types import DeltaKind, OnDelta
from pilothouse.core.providers.text_calls.parser import CALL_OPENERS, FUNCTION_TAGS, SECTION_OPENERS

_OPENERS: Final = (*CALL_OPENERS, *FUNCTION_TAGS, *SECTION_OPENERS, "```tool")
_OPENER: Final = re.compile("|".join(map(re.escape, _OPENERS)))
_OPENER_PREFIXES: Final = {opener[:end] for opener in _OPENERS for end in range(1, len(opener))}
_OPENER_FIRST_CHARACTER: Final = re.compile(r"[<\[`]")
_MAX_OPENER_LENGTH: Final = max(map(len, _OPENERS))
_HEARTBEAT_INTERVAL: Final = 5.0


class CallStreamFilter:
    """Passes deltas on. From the first thing that may be a call, text waits for the whole reply."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self._pending = ""
        """The end of the text so far, while it may yet turn out to be an opener."""
        self._has_seen_text = False
        self._hides_text = False
        self._last_call_delta: float | None = None

    def feed(self, kind: DeltaKind, text: str) -> None:
        if kind == "text":
            if self._hides_text:
                self._on_delta("arguments", text)
            else:
                self._filter(self._pending + text)
            return
        if kind == "call":
            self._last_call_delta = time.monotonic()
        self._on_delta(kind, text)

    def heartbeat(self) -> None:
        """Reports progress in a long call, which shows nothing and must not look like silence."""
        if self._last_call_delta and time.monotonic() - self._last_call_delta > _HEARTBEAT_INTERVAL:
            self.feed("call", "")

    def _filter(self, text: str) -> None:
        call_start = self._find_call(text)
        if text.strip():
            self._has_seen_text = True
        visible_end = _start_of_partial_opener(text) if call_start is None else call_start
        self._pending = text[visible_end:]
        if visible_end:
            self._on_delta("text", text[:visible_end])
        if call_start is not None:
            self._hides_text = True
            self.feed("call", "")
            self._on_delta("arguments", text[call_start:])

    def _find_call(self, text: str) -> int | None:
        if not self._has_seen_text and text.lstrip().startswith("{"):  # It may be a bare call.
            return 0
        opener = _OPENER.search(text)
        return opener.start() if opener else None


def _start_of_partial_opener(text: str) -> int:
    """Returns where an opener may have begun that the next delta completes, or the text's end."""
    for candidate in _OPENER_FIRST_CHARACTER.finditer(text, max(0, len(text) - _MAX_OPENER_LENGTH)):
        if text[candidate.start() :] in _OPENER_PREFIXES:
            return candidate.start()
    return len(text)
