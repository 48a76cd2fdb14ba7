"""Finds progress markers, such as `[I-001:current]` or `[DONE:VC-001]`, in a model's text.

Only the model's own prose counts. A marker in a quotation or in code is being talked about.
"""

import re
from typing import Final, NamedTuple

_MARKER: Final = re.compile(
    r"\[DONE: ?(?P<check>[\w.-]{1,40})\]"
    r"|\[(?P<task>[\w.-]{1,40}): ?(?P<status>current|implemented|validating)\]",
    re.IGNORECASE,
)
_QUOTATION: Final = re.compile(
    r'"[^"]*"|“[^“”]*”|„[^„“”]*[“”]|«[^«»]*»|「[^「」]*」|‘[^‘’]*’'
    r"|(?<!\w)'[^'\n]*'(?!\w)|<(code|pre|q|blockquote)\b.*?(?:</\1>|$)",
    re.DOTALL,
)


class Marker(NamedTuple):
    """The model's claim about one task or check."""

    id: str
    word: str
    """`done` for a check; `current`, `implemented` or `validating` for a task."""


def find_markers(text: str) -> list[Marker]:
    if not _MARKER.search(text):
        return []
    prose = _QUOTATION.sub(" ", _without_code_or_block_quotes(text))
    markers = []
    for found in _MARKER.finditer(prose):
        if found["check"]:
            markers.append(Marker(found["check"], "done"))
        else:
            markers.append(Marker(found["task"], found["status"].lower()))
    return markers


def _without_code_or_block_quotes(text: str) -> str:
    from markdown_it import MarkdownIt  # Slow to load, and most replies have no marker.

    # With these rules on, a marker could be taken for a link.
    parser = MarkdownIt("commonmark", {"html": False}).disable(["reference", "link", "escape"])
    blocks = []
    quote_depth = 0
    for token in parser.parse(text):
        if token.tag == "blockquote":
            quote_depth += token.nesting
        elif quote_depth == 0:
            spans = token.children or []
            blocks.append("".join(span.content if span.type == "text" else " " for span in spans))
    return "\n".join(blocks)
