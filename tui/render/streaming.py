"""Draws Markdown that is still arriving, at a cost that does not grow with what came before.

The text has two parts. The frozen part was drawn once, and later text cannot change how it looks.
The open part is the rest, and is parsed and drawn again on every call.

- Only whole lines are frozen. A line that is not whole yet may still turn out to belong to the
  block above it, as `===` makes a heading of a paragraph.
- Everything before the last block is frozen. In a list, each item counts as a block.
- A code fence or a table can go on for ever, so it is frozen a page at a time while it is open.
  What follows would not parse as part of it, so its opening (the fence's first line, or the table's
  header and rule) is put in front of the open part, and is dropped again from the drawn lines.
- The lines are the same as if the text were drawn whole, except that each page of a long table has
  its own column widths, and each page of a long fence is highlighted on its own.
"""

from collections.abc import Iterable
from typing import Final

from markdown_it.tree import SyntaxTreeNode as Node

from pilothouse.tui.render.lines import BLANK, Line
from pilothouse.tui.render.markdown import MarkdownRenderer, draw_markdown, parse
from pilothouse.tui.render.palette import Palette

_PAGE_ROWS: Final = 16
"""An open fence or table is frozen whenever it has this many whole lines."""
_OPENING_ROWS: Final = {"fence": 1, "table": 2}
"""The blocks that are frozen by the page, and how many rows of source open each."""


class MarkdownStream:
    """Draws one growing Markdown text, at one width and in one palette."""

    def __init__(self, width: int, palette: Palette) -> None:
        self.width = width
        self.palette = palette
        self._frozen_lines: list[Line] = []
        self._frozen_end = 0
        """Where in the text the open part starts."""
        self._examined_end = 0
        """Where the whole lines ended when we last looked for more to freeze."""
        self._opening = ""
        """The opening of the fence or table that the open part continues, if it does."""

    def lines(self, text: str) -> list[Line]:
        """Draws `text`, which must start with the last call's text and break its lines with LF."""
        whole_lines_end = text.rfind("\n") + 1
        if whole_lines_end > self._examined_end:
            self._examined_end = whole_lines_end
            self._freeze_finished(self._opening + text[self._frozen_end : whole_lines_end])
        return self._frozen_lines + self._draw(self._opening + text[self._frozen_end :])

    def _draw(self, source: str) -> list[Line]:
        """Draws `source`, less the lines that come from the repeated opening."""
        if not self._opening:
            return draw_markdown(source, self.width, self.palette)
        nodes = parse(source)
        lines = MarkdownRenderer(source, self.palette).draw_blocks(nodes, self.width)
        continued = nodes[0]
        if continued.type == "table":
            return lines[_table_header_height(lines) :]
        # A fence with nothing in it is drawn as one empty line.
        return lines if continued.content else lines[1:]

    def _freeze_finished(self, source: str) -> None:
        """Freezes as much of `source`, the open part's whole lines, as cannot change any more."""
        nodes = parse(source)
        if not nodes:
            return
        rows = source.split("\n")[:-1]
        last = _last_block(nodes)
        start, end = last.map or (0, 0)
        if start > 0 and last is not nodes[0]:
            self._freeze(rows[:start], next_opening="")
            renderer = MarkdownRenderer(source, self.palette)
            if self._frozen_lines and renderer.follows_blank_line(last):
                self._frozen_lines.append(BLANK)
            # The last block may itself be long enough to freeze a page of.
            self._freeze_finished(_joined(rows[start:]))
        elif len(rows) >= _PAGE_ROWS and end == len(rows) and _is_open_fence_or_table(last):
            opening = rows[start : start + _OPENING_ROWS[last.type]]
            self._freeze(rows, next_opening=_joined(opening))

    def _freeze(self, rows: list[str], next_opening: str) -> None:
        source = _joined(rows)
        self._frozen_lines += self._draw(source)
        # The source starts with the repeated opening, which takes no room in the text.
        self._frozen_end += len(source) - len(self._opening)
        self._opening = next_opening


def _joined(rows: Iterable[str]) -> str:
    return "".join(f"{row}\n" for row in rows)


def _last_block(nodes: list[Node]) -> Node:
    last = nodes[-1]
    if last.type.endswith("_list"):
        return last.children[-1]
    return last


def _is_open_fence_or_table(node: Node) -> bool:
    if node.type == "table":
        return True
    if node.type != "fence":
        return False
    # Until a fence is closed, every row but its first is content.
    start, end = node.map or (0, 0)
    return node.content.count("\n") == end - start - 1


def _table_header_height(lines: list[Line]) -> int:
    """Returns the number of lines down to the rule under a table's header, or 0 without one."""
    for height, line in enumerate(lines, 1):
        if line and line[0].text.startswith("─"):
            return height
    return 0
