"""Tells when one file of instructions is a copy of another, kept for a different agent.

A copy's own passages are never dropped, since they may be the very reason that it is kept.
"""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

_LEAST_SHARED: Final = 0.6
_PASSAGE: Final = r"""(?mx)
    ^[ \t]* (```|~~~) (?s:.*?) (?:^[ \t]*\1.*|\Z)
  | ^\#+[ ].*
  | ^.*\S.* (?:\n (?![ \t]*(?:[-*+][ ]|\d+[.)][ ]|\#+[ ]|```|~~~|\||$)) .*)*
"""
"""A block of code, a heading, or a paragraph, an item or a row with the lines that continue it."""
_AGENT_NAME: Final = (
    r"\b(agents\.md|(claude( code)?|gemini( cli)?|(github )?copilot|cursor|codex)(\.md)?)\b"
)


class _Passage(NamedTuple):
    """A piece of a text, with the heading that gives it its sense."""

    heading: str
    text: str

    @property
    def key(self) -> tuple[str, str]:
        return _plain(self.heading), _plain(self.text)


def difference(text: str, original: str) -> str | None:
    """Returns the passages that only `text` has, or None if it is no copy of `original`."""
    known = {passage.key for passage in _passages(original)}
    passages = list(_passages(text))
    own = [passage for passage in passages if passage.key not in known]
    own_length = sum(len(passage.text) for passage in own)
    whole_length = sum(len(passage.text) for passage in passages)
    if own_length >= whole_length * (1 - _LEAST_SHARED):
        return None
    lines = []
    heading = ""
    for passage in own:
        if passage.heading not in (heading, passage.text):
            lines.append(passage.heading)
        heading = passage.heading
        lines.append(passage.text)
    return "\n".join(lines).strip()


def _passages(text: str) -> Iterator[_Passage]:
    heading = ""
    for match in re.finditer(_PASSAGE, text):
        # The title mostly names the agent that the copy is for, so it counts as no heading.
        if match.start() > 0 and re.match(r"#+ ", match[0]):
            heading = match[0]
        yield _Passage(heading, match[0])


def _plain(text: str) -> str:
    words = re.sub(r"^\s*(#+|[-*+]) ", "", text).lower().split()
    return re.sub(_AGENT_NAME, "agent", " ".join(words))
