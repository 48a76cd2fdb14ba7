"""Separates thinking that a server leaves in the text, between `<think>` tags."""

from collections.abc import Iterator
from typing import Final, Literal

TextKind = Literal["text", "thinking"]

_OPENING_TAG: Final = "<think>"
_CLOSING_TAG: Final = "</think>"


class ThinkTagSplitter:
    """Splits streamed text into thinking and the rest, wherever the deltas break.

    Only a tag that opens the reply counts. Later ones are the model talking about tags.
    """

    def __init__(self) -> None:
        self._state: Literal["undecided", "thinking", "text"] = "undecided"
        self._pending = ""

    def feed(self, delta: str) -> Iterator[tuple[TextKind, str]]:
        """Yields pieces, which may be empty, and holds back what may be the start of a tag."""
        text = self._pending + delta
        self._pending = ""
        if self._state == "undecided":
            opening = text.lstrip()
            if opening.startswith(_OPENING_TAG):
                self._state = "thinking"
                text = opening.removeprefix(_OPENING_TAG)
            elif _OPENING_TAG.startswith(opening):
                self._pending = text
                return
            else:
                self._state = "text"
        if self._state == "thinking":
            thinking, closing_tag, text = text.partition(_CLOSING_TAG)
            if closing_tag:
                self._state = "text"
            else:
                thinking, self._pending = _split_off_partial_tag(thinking)
            yield "thinking", thinking
        yield "text", text

    def flush(self) -> tuple[TextKind, str]:
        """Returns what was held back, once the stream has ended."""
        pending = self._pending
        self._pending = ""
        kind: TextKind = "thinking" if self._state == "thinking" else "text"
        return kind, pending


def _split_off_partial_tag(thinking: str) -> tuple[str, str]:
    start = thinking.rfind("<")
    if start >= 0 and _CLOSING_TAG.startswith(thinking[start:]):
        return thinking[:start], thinking[start:]
    return thinking, ""
