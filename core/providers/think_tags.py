"""Separates thinking that a server leaves in the text, between `<think>` tags."""

from collections.abc import Iterator
from typing import Final, Literal

_OPEN: Final = "<think>"
_CLOSE: Final = "</think>"


class ThinkTags:
    """Only a tag that opens the reply counts; later ones are the model talking about tags."""

    def __init__(self) -> None:
        self._place: Literal["start", "inside", "after"] = "start"
        self._held = ""

    def feed(self, text: str) -> Iterator[tuple[bool, str]]:
        """Yields (is it thinking, text), holding back what may be the start of a tag."""
        text, self._held = self._held + text, ""
        if self._place == "start":
            opening = text.lstrip()
            if opening.startswith(_OPEN):
                self._place, text = "inside", opening.removeprefix(_OPEN)
            elif _OPEN.startswith(opening):
                self._held = text
                return
            else:
                self._place = "after"
        if self._place == "inside":
            thought, closed, text = text.partition(_CLOSE)
            if closed:
                self._place = "after"
            elif (cut := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            yield True, thought
        yield False, text

    def rest(self) -> tuple[bool, str]:
        held, self._held = self._held, ""
        return self._place == "inside", held
