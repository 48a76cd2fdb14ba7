"""Separates thinking that a server leaves in the text, between `<think>` tags.

Some chat templates put the opening tag in the prompt, so the reply has only the closing one. That
shows only when it comes, so such a reply is split once it is whole.
"""

import re
from collections.abc import Iterator
from typing import Final, Literal

TextKind = Literal["text", "thinking"]

_OPENING_TAG: Final = "<think>"
_CLOSING_TAG: Final = "</think>"

FORM: Final = "form"
"""The key in a `Thinking` part's `replay` for how it came: a field's name, or one of these two."""
IN_TAGS: Final = "tags"
BEFORE_LONE_TAG: Final = "lone_tag"


class ThinkTagSplitter:
    """Splits streamed text into thinking and the rest, wherever the deltas break.

    Only a tag that opens the reply counts. Later ones are the model talking about tags.
    """

    def __init__(self, *, is_open: bool = False) -> None:
        """`is_open` says that the prompt had the opening tag."""
        self._state: Literal["undecided", "thinking", "text"] = "undecided"
        if is_open:
            self._state = "thinking"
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


def split_at_lone_tag(reply: str) -> tuple[str, str] | None:
    """Returns the thinking and the rest, if a closing tag with no opening one parts them."""
    for tag in re.finditer(_CLOSING_TAG, reply):
        before = reply[: tag.start()]
        after = reply[tag.end() :]
        if _OPENING_TAG in before:
            return None
        if not (_is_named_in_prose(before, after) or _ends_inside_code_or_call(before)):
            return before.strip(), after.lstrip()
    return None


def in_tags(thinking: str, text: str) -> str:
    return f"{_OPENING_TAG}\n{thinking.strip()}\n{_CLOSING_TAG}\n\n{text.lstrip()}"


def _is_named_in_prose(before: str, after: str) -> bool:
    is_quoted = before[-1:] in ("`", "'", '"') and after[:1] == before[-1]
    sentence_goes_on = re.match(r" [a-z(]|[.,;:?)]", after) is not None
    return is_quoted or (sentence_goes_on and not before.endswith(("\n", ".")))


def _ends_inside_code_or_call(text: str) -> bool:
    """A file that the model writes, or quotes, may well hold the tag."""
    if text.count("```") % 2 or text.lstrip().startswith('{"'):
        return True
    pairs = (
        ("<tool_call>", "</tool_call>"),
        ("<function=", "</function>"),
        ("<invoke", "</invoke>"),
    )
    return any(text.rfind(opener) > text.rfind(closer) for opener, closer in pairs)


def _split_off_partial_tag(thinking: str) -> tuple[str, str]:
    start = thinking.rfind("<")
    if start >= 0 and _CLOSING_TAG.startswith(thinking[start:]):
        return thinking[:start], thinking[start:]
    return thinking, ""
