"""The text that stands for a notebook's cells, which the model reads and edits.

    [cell 1: code]
    print("Hello")
    [out] Hello

Sources are whole, and come back from the text exactly. A source line that looks like one of ours
gets a backslash before it. Outputs are shortened, and are skipped when the text is read back.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import as_displayed

KINDS: Final = ("code", "markdown", "raw")
LEGEND: Final = (
    "A notebook, as text. Edit this text, not the JSON. A line such as `[cell: code]` or "
    "`[cell: markdown]` starts a new cell. `[out]` lines are stored outputs, and cannot be edited."
)
_HEADING: Final = r"\[cell(?: (\d{1,9}))?: (\w+)\]\s*"
_OUTPUT_MARK: Final = "[out]"
_LOOKALIKE: Final = rf"\\*(?:{_HEADING}|\[out\].*)"
_OUTPUT_LINES_AT_EACH_END: Final = 15

Json = dict[str, Any]


class CellText(NamedTuple):
    """A cell as the text gives it."""

    number: int | None
    kind: str
    source: str


def joined(text: object) -> str:
    """A notebook stores text as a string, or as a list of lines."""
    return "".join(map(str, text)) if isinstance(text, list) else str(text or "")


def render(cells: Sequence[Json]) -> str:
    rows = []
    for number, cell in enumerate(cells, 1):
        rows.append(f"[cell {number}: {cell['cell_type']}]")
        for line in joined(cell.get("source")).split("\n"):
            rows.append(f"\\{line}" if re.fullmatch(_LOOKALIKE, line) else line)
        rows += [f"{_OUTPUT_MARK} {line}" for line in _shortened(list(_output_lines(cell)))]
    return "".join(f"{row}\n" for row in rows)


def _output_lines(cell: Json) -> Iterator[str]:
    for output in cell.get("outputs") or ():
        data = output.get("data") or {}
        text = joined(output.get("text") or data.get("text/markdown") or data.get("text/plain"))
        if "ename" in output:
            # A traceback repeats the source, so that an edit would match in two places.
            text = f"{output['ename']}: {output.get('evalue', '')}"
        yield from as_displayed(text).splitlines()
        left_out = [kind for kind in data if not (text and kind.startswith("text/"))]
        if left_out:
            yield f"({', '.join(left_out)}: not shown)"


def _shortened(lines: list[str]) -> list[str]:
    kept = _OUTPUT_LINES_AT_EACH_END
    if len(lines) <= 2 * kept + 1:
        return lines
    return [*lines[:kept], f"({len(lines) - 2 * kept:,} more lines)", *lines[-kept:]]


def parse(text: str) -> list[CellText]:
    """Raises `ToolError` if some of the text belongs to no cell."""
    cells: list[tuple[re.Match[str], list[str]]] = []
    for line in text.removesuffix("\n").split("\n"):
        if heading := re.fullmatch(_HEADING, line):
            cells.append((heading, []))
        elif line.startswith(_OUTPUT_MARK):
            continue
        elif cells:
            _, lines = cells[-1]
            lines.append(line[1:] if re.fullmatch(_LOOKALIKE, line) else line)
        elif line.strip():
            raise ToolError(
                "Not written: a notebook must start with a line such as `[cell: code]` or "
                "`[cell: markdown]`, or else be valid JSON in the notebook format."
            )
    return [
        CellText(int(heading[1]) if heading[1] else None, heading[2], "\n".join(lines))
        for heading, lines in cells
    ]


def without_numbers(text: str) -> str:
    """For a diff, in which one new cell would otherwise change every later heading."""
    return re.sub(r"(?m)^\[cell \d+:", "[cell:", text)
