"""Draws Markdown that is still arriving, at a cost that does not grow with what came before."""

from typing import Final

from markdown_it.tree import SyntaxTreeNode as Node

from pilothouse.tui.render.lines import BLANK, Line
from pilothouse.tui.render.markdown import Painter, draw_markdown, parse
from pilothouse.tui.render.palette import Palette

_PAGE: Final = 16
"""An open fence or table is frozen whenever it has this many whole lines."""
_HEAD_LINES: Final = {"fence": 1, "table": 2}


class MarkdownStream:
    """Blocks that later text cannot change are drawn once. Only the open one is redone."""

    def __init__(self, width: int, palette: Palette) -> None:
        self.width, self.palette = width, palette
        self._frozen: list[Line] = []
        self._offset = self._examined = 0
        self._head = ""
        """The opening of the fence or table that the open text continues."""

    def lines(self, text: str) -> list[Line]:
        """`text` must start with the text of the last call, and break its lines with LF."""
        # A line that is not whole yet may still turn out to belong to the block above it.
        if (whole := text.rfind("\n") + 1) > self._examined:
            self._examined = whole
            self._freeze(self._head + text[self._offset : whole])
        return self._frozen + self._draw(self._head + text[self._offset :])

    def _draw(self, source: str) -> list[Line]:
        if not self._head:
            return draw_markdown(source, self.width, self.palette)
        nodes = parse(source)
        lines = Painter(source, self.palette).blocks(nodes, self.width)
        if nodes[0].type == "fence":
            return lines if nodes[0].content else lines[1:]
        return lines[self._header_height(lines) :]

    def _header_height(self, lines: list[Line]) -> int:
        ruled = (index for index, line in enumerate(lines) if line and line[0].text[:1] == "─")
        return next(ruled, -1) + 1

    def _freeze(self, source: str) -> None:
        nodes, rows = parse(source), source.split("\n")[:-1]
        if not nodes:
            return
        last = nodes[-1].children[-1] if nodes[-1].type.endswith("_list") else nodes[-1]
        start, end = last.map or (0, 0)
        if start and last is not nodes[0]:
            self._keep(rows[:start], head="")
            if self._frozen and Painter(source, self.palette).follows_a_gap(last):
                self._frozen.append(BLANK)
            self._freeze("".join(f"{row}\n" for row in rows[start:]))
        elif end == len(rows) >= _PAGE and last.type in _HEAD_LINES and _is_open(last):
            head = rows[start : start + _HEAD_LINES[last.type]]
            self._keep(rows, head="".join(f"{row}\n" for row in head))

    def _keep(self, rows: list[str], head: str) -> None:
        source = "".join(f"{row}\n" for row in rows)
        self._frozen += self._draw(source)
        self._offset += len(source) - len(self._head)
        self._head = head


def _is_open(node: Node) -> bool:
    start, end = node.map or (0, 0)
    return node.type == "table" or node.content.count("\n") == end - start - 1
