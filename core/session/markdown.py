"""The pieces of Markdown that reports are made of.

A report is a list of blocks, joined by blank lines. Outside text, such as a title, a path or a
command's output, must go through `escape`, `code` or a fence, so that it stays text.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from pilothouse.core.base.text import code_span, printable

_CODE_SPAN_OR_MARKUP: Final = re.compile(
    r"(?<!`)`[^`]+`(?!`)"
    r"|(?P<markup>[\\`*\[\]<>&~#@]"
    r"|(?<![^\W_])_|_(?![^\W_]))"  # An underscore within a word is no markup.
)


def document(blocks: Iterable[str]) -> str:
    return printable("\n\n".join(blocks)) + "\n"


def section(heading: str, blocks: Sequence[str]) -> list[str]:
    """Returns the blocks under their heading, or nothing if there are none."""
    return [heading, *blocks] if blocks else []


def escape(text: str) -> str:
    """Returns outside text on one line. Code spans stay, and no other markup takes effect."""

    def escape_markup(found: re.Match[str]) -> str:
        return f"\\{found[0]}" if found["markup"] else found[0]

    return _CODE_SPAN_OR_MARKUP.sub(escape_markup, " ".join(text.split()))


def code(text: str) -> str:
    return code_span(text.replace("\n", " "))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def table(headings: Sequence[str], rows: Iterable[list[str]]) -> str:
    rule = ["---"] * len(headings)
    return "\n".join(_table_row(cells) for cells in [headings, rule, *rows])


def _table_row(cells: Sequence[str]) -> str:
    escaped = [cell.replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(escaped)} |"
