"""The marks that Pilothouse puts in place of text that it keeps from the model.

A model that copies text may copy a mark with it, and so save the mark over what it stands for.
`tools/mark_check.py` refuses such a call, and knows the marks only from this list. So whoever
adds a way to cut or to hide text adds a row here.

A pattern leaves out a mark's brackets and its ellipsis where it can, because those get escaped on
the way through `sed` or a string literal. What it matches tells one mark from another of its kind.
"""

import re
from typing import Final, Literal, NamedTuple

MarkKind = Literal["secret", "cut"]

_PATTERNS: Final[dict[str, MarkKind]] = {
    r"REDACTED:[0-9a-f]{8}": "secret",
    # The middle of a long text, or of a command's output.
    r"(?:…|\.\.\.|u2026) \d[\d,]* (?:characters|bytes) left out": "cut",
    # The end of a long line, in `read` and in `grep`.
    r"\[(?:…|\.\.\.|\\u2026) (?:\d[\d,]* more characters|the line goes on)": "cut",
    r"\[\.\.\. (?:omitted end of long line|\d+ more match(?:es)?)": "cut",
    # The rest of a file, of a search, of a web page or of a recalled entry.
    r"Lines \d+-\d+(?: of \d+)?\. Go on with offset \d+": "cut",
    r"\[\d[\d,]* lines: too many\. Read a range": "cut",
    r"\[Only the first \d+ MB were fetched": "cut",
    r"\[Go on with offset \d+, of \d+": "cut",
    r"Rows \d+ to \d+ of [\d,]+\. Go on with offset=\d+": "cut",
    r"\[Some characters may be shown wrongly: line \d+": "cut",
    # A result that compaction dropped. Unbounded, a long row of digits would take minutes.
    r"\d[\d,]{0,15} characters\. Recall id \d+": "cut",
}


class Mark(NamedTuple):
    """One of our marks, as it was found in a text."""

    text: str
    kind: MarkKind


def marks_in(text: str) -> list[Mark]:
    """Returns each distinct mark that a text holds."""
    found = (
        Mark(match[0], kind)
        for pattern, kind in _PATTERNS.items()
        for match in re.finditer(pattern, text)
    )
    return list(dict.fromkeys(found))
