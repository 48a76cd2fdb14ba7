"""Finds the span that an edit replaces. Nothing outside that span changes."""

import difflib
import re
from typing import Final

from pilothouse.core.base.encoding import line_ending, split_lines, with_line_ending
from pilothouse.core.base.errors import ToolError

_LINES_SEARCHED: Final = 20_000


def replace(text: str, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
    """Returns the new text and the number of places replaced. LF in `old` also matches CRLF."""
    old = old.replace("\r\n", "\n")
    pattern = re.compile(r"\r?\n".join(map(re.escape, old.split("\n"))))
    first = pattern.search(text)
    if first is None:
        raise ToolError(f"`old` was not found. {_nearest(text, old)}")
    # Searching on from inside the first match finds one that overlaps it, too.
    inside = first.start() + (2 if first[0].startswith("\r\n") else 1)
    if not everywhere and (second := pattern.search(text, inside)):
        starts = sorted({match.start() for match in pattern.finditer(text)} | {second.start()})
        lines = [text.count("\n", 0, start) + 1 for start in starts[:8]]
        source = split_lines(text)
        places = "\n".join(_numbered(line, source[line - 1]) for line in lines)
        raise ToolError(
            f"`old` matches {len(starts)} places. Add neighbouring lines to single one out, "
            f"or set `all` to replace each.\n{places}"
        )
    usual = line_ending(text)
    return pattern.subn(
        lambda match: with_line_ending(new, line_ending(match[0]) if "\n" in old else usual), text
    )


def _nearest(text: str, old: str) -> str:
    source, wanted = split_lines(text), split_lines(old)
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    stripped = [line.strip()[:200] for line in source[:_LINES_SEARCHED]]
    target = wanted[anchor].strip()[:200]
    near = [target] if target in stripped else difflib.get_close_matches(target, stripped, 1, 0.5)
    if not near:
        return "Nothing in the file is like it. Read the file again."
    start = max(0, stripped.index(near[0]) - anchor - 1)
    shown = source[start : start + min(len(wanted), 30) + 2]
    tabs = " The file indents with tabs." if "\t" in "".join(shown) and "\t" not in old else ""
    lines = "\n".join(_numbered(start + 1 + index, line) for index, line in enumerate(shown))
    return f"It must match exactly, white space too.{tabs} The nearest lines are:\n{lines}"


def _numbered(number: int, line: str) -> str:
    return f"{number}\t{line.rstrip()[:300]}"
