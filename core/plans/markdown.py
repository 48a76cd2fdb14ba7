"""The pieces of Markdown that both readers of plans take alike.

There are two readers, because a doubtful line has to go opposite ways. `scanner` reads our format,
whose sections and ids are known, so it takes `##Tasks` for a heading and `-I-001` for an item.
`foreign.layout` reads any file, where nothing would tell a false task from a real one. So it wants
the space, and is slower to take a fence or two rules for wrapping.
"""

import re
from collections.abc import Sequence
from typing import Final

FENCE_MARKS: Final = r"`{3,}(?=[^`]*$)|~{3,}"
HORIZONTAL_RULE: Final = re.compile(r"\s*([-=*_])(\s*\1){2,}\s*")
COMMENT_START: Final = "<!--"
COMMENT_END: Final = "-->"


def enclosing_fence(lines: Sequence[str], *, opener: str, closer: str) -> list[int]:
    """Returns the indexes of a fence around the whole plan, as when it is copied from a chat.

    `opener` and `closer` are patterns for its first line and its last.
    """
    filled = [index for index, line in enumerate(lines) if line.strip()]
    if (
        filled
        and re.fullmatch(opener, lines[filled[0]])
        and re.fullmatch(closer, lines[filled[-1]])
    ):
        return [filled[0], filled[-1]]
    return []


def dashed_header_length(trimmed_lines: Sequence[str]) -> int:
    """Returns how many lines at the top may be front matter, with the `---` on either side."""
    if trimmed_lines[0] != "---" or "---" not in trimmed_lines[1:]:
        return 0
    return trimmed_lines.index("---", 1) + 1
