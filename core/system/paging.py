"""Cuts a page of numbered lines from a text, or from a file too large to load."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted

LONGEST_LINE: Final = 2000
MOST_SKIPPED: Final = 2 << 30
_CHUNK: Final = 1 << 20


def page(lines: Iterable[str], first: int, count: int, room: int, total: int | None) -> str:
    """`lines` starts at line `first`. `total` is None if the rest has not been counted."""
    shown: list[str] = []
    more = False
    for number, line in enumerate(islice(lines, min(count, room) + 1), first):
        extra = len(line) - LONGEST_LINE
        rest = f"{extra:,} more characters" if total else "the line goes on"
        text = f"{line[:LONGEST_LINE]}[… {rest}]" if extra > 0 else line
        room -= len(text.encode(errors="replace")) + 8
        if more := bool(shown) and (room < 0 or len(shown) == count):
            break
        shown.append(f"{number}\t{text.removesuffix(chr(13))}")
    if not shown:
        if first == 1:
            return "The file is empty."
        size = f"only {counted(total, 'line')}" if total is not None else f"no line {first}"
        raise ToolError(f"The file has {size}. Use a smaller offset.")
    if more:
        last, of = first + len(shown) - 1, f" of {total}" if total else ""
        shown.append(f"[Lines {first}-{last}{of}. Go on with offset {last + 1}.]")
    return "\n".join(shown)


def lines_from(path: Path, first: int) -> Iterator[str]:
    """The start of each line from `first` on, in memory that does not grow with the file."""
    with path.open("rb") as file:
        to_skip = first - 1
        while to_skip and (chunk := file.read(_CHUNK)):
            if file.tell() > MOST_SKIPPED:
                raise ToolError(
                    f"Line {first} is over {MOST_SKIPPED >> 30} GB in. Use tail or sed."
                )
            if (found := chunk.count(b"\n")) >= to_skip:
                file.seek(-len(chunk.split(b"\n", to_skip)[-1]), 1)
            to_skip = max(0, to_skip - found)
        while line := file.readline(4 * LONGEST_LINE + 4):
            yield line.decode("utf-8", "replace").removesuffix("\n")
            began = file.tell()
            while not line.endswith(b"\n") and (line := file.readline(_CHUNK)):
                if file.tell() - began > 256 * _CHUNK:
                    return
