"""Finds the progress markers in a model's own prose. Quotes and code hold none."""

import re
from dataclasses import dataclass
from typing import Final

_MARKER: Final = re.compile(
    r"\[DONE: ?([\w.-]{1,40})\]|\[([\w.-]{1,40}): ?(current|implemented|validating)\]", re.I
)
_QUOTED: Final = re.compile(
    r'"[^"]*"|“[^“”]*”|„[^„“”]*[“”]|«[^«»]*»|「[^「」]*」|‘[^‘’]*’'
    r"|(?<!\w)'[^'\n]*'(?!\w)|<(code|pre|q|blockquote)\b.*?(?:</\1>|$)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Marker:
    id: str
    word: str
    """`done` for a check; `current`, `implemented` or `validating` for a task."""


def markers_in(text: str) -> list[Marker]:
    if not _MARKER.search(text):
        return []
    return [
        Marker(found[1] or found[2], (found[3] or "done").lower())
        for found in _MARKER.finditer(_QUOTED.sub(" ", _prose(text)))
    ]


def _prose(text: str) -> str:
    from markdown_it import MarkdownIt  # Slow to load, and most replies have no marker.

    parser = MarkdownIt("commonmark", {"html": False}).disable(["reference", "link", "escape"])
    pieces, quoted = [], 0
    for token in parser.parse(text):
        if token.tag == "blockquote":
            quoted += token.nesting
        elif not quoted:
            children = token.children or []
            pieces.append("".join(c.content if c.type == "text" else " " for c in children))
    return "\n".join(pieces)
