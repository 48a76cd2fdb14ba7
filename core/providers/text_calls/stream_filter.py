"""Keeps call syntax out of the text that is shown while a reply streams."""

import re
import time
from typing import Final, Literal

from pilothouse.core.messages.types import OnDelta
from pilothouse.core.providers.text_calls.parser import HEADS, SECTIONS, WRAPPERS

_OPENERS: Final = (*WRAPPERS, *HEADS, *SECTIONS, "```tool")
_OPENER: Final = re.compile("|".join(map(re.escape, _OPENERS)))
_STARTS: Final = {opener[:end] for opener in _OPENERS for end in range(1, len(opener))}
_LONGEST: Final = max(map(len, _OPENERS))
_FIRST: Final = re.compile(r"[<\[`]")
_SIGN_OF_LIFE: Final = 5.0


class CallStreamFilter:
    """From the first thing that may be a call on, text waits for the finished reply."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta, self._held = on_delta, ""
        self._begun = self._shut = False
        self._in_call_since: float | None = None

    def feed(self, part: Literal["text", "thinking", "call"], text: str) -> None:
        if part != "text":
            self._in_call_since = time.monotonic() if part == "call" else self._in_call_since
            self._on_delta(part, text)
        elif not self._shut:
            self._sift(self._held + text)

    def show_life(self) -> None:
        """A long call shows nothing while it is written, and must not look like silence."""
        if self._in_call_since and time.monotonic() - self._in_call_since > _SIGN_OF_LIFE:
            self.feed("call", "")

    def _sift(self, text: str) -> None:
        bare_json = not self._begun and text.lstrip().startswith("{")
        self._begun |= bool(text.strip())
        opener = _OPENER.search(text)
        if bare_json or opener:
            self._shut, end = True, opener.start() if opener and not bare_json else 0
        else:
            starts = (
                found.start() for found in _FIRST.finditer(text, max(0, len(text) - _LONGEST))
            )
            end = next((start for start in starts if text[start:] in _STARTS), len(text))
        self._held = text[end:]
        if end:
            self._on_delta("text", text[:end])
        if self._shut:
            self.feed("call", "")
