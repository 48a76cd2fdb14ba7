"""Turns Markdown straight into lines. Blocks are spaced as their source is."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Final

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.segment import Segment
from rich.style import Style

from pilothouse.tui.render.code import coloured
from pilothouse.tui.render.lines import BLANK, Chrome, Line, shaded, span, text_of, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.table import draw_table

_EMPHASIS_STYLES: Final = {
    "strong": Style(bold=True),
    "em": Style(italic=True),
    "s": Style(strike=True),
}
_NARROWEST_NESTED: Final = 2


@cache
def _parser() -> MarkdownIt:
    # With HTML off, `<div>` shows as typed. With references off, so does `[1]: a source`.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    return parser.enable(["table", "strikethrough"]).disable("reference")


def parse(text: str) -> list[Node]:
    """Returns the top-level blocks of a Markdown text."""
    return Node(_parser().parse(text)).children


def draw_markdown(text: str, width: int, palette: Palette) -> list[Line]:
    return MarkdownRenderer(text, palette).draw_blocks(parse(text), width)


class MarkdownRenderer:
    """Draws the nodes that were parsed from one text, which it consults for blank lines."""

    def __init__(self, text: str, palette: Palette) -> None:
        self._source_lines = text.split("\n")
        self._palette = palette

    def draw_blocks(self, nodes: Sequence[Node], width: int) -> list[Line]:
        lines: list[Line] = []
        for node in nodes:
            if lines and self.follows_blank_line(node):
                lines.append(BLANK)
            lines += self._draw_block(node, width)
        return lines

    def follows_blank_line(self, node: Node) -> bool:
        start = node.map[0] if node.map else 0
        if not 0 < start <= len(self._source_lines):
            return False
        # Inside a quotation, a blank line still has its `>`.
        return not self._source_lines[start - 1].strip("> \t\r")

    def _draw_block(self, node: Node, width: int) -> list[Line]:
        palette = self._palette
        match node.type:
            case "paragraph":
                return wrap(self._draw_inline(node, palette.text), width)
            case "heading":
                style = palette.heading if node.tag in ("h1", "h2") else palette.strong
                return wrap(self._draw_inline(node, style), width)
            case "fence" | "code_block":
                return self._draw_code(node, width)
            case "list_item":
                return self._draw_list_item(node, width)
            case "blockquote":
                bar = Chrome("▎ ", palette.rule)
                return self._draw_nested(node, width, bar, bar)
            case "hr":
                return [[Segment("─" * width, palette.rule)]]
            case "table":
                return self._draw_table(node, width)
            case _:
                return self.draw_blocks(node.children, width)

    def _draw_code(self, node: Node, width: int) -> list[Line]:
        info_words = node.info.split()
        language = info_words[0] if info_words else ""
        lines = []
        for code_line in coloured(node.content.removesuffix("\n"), language, self._palette):
            for line in wrap(code_line, width, [Chrome(" ")], words=False):
                lines.append(shaded(line, width, self._palette.on_surface))
        return lines

    def _draw_list_item(self, node: Node, width: int) -> list[Line]:
        # In an ordered list, `info` is the item's number and `markup` the `.` or `)` after it.
        marker = f"{node.info}{node.markup} " if node.info else "• "
        style = self._palette.muted
        margin = Chrome(" " * len(marker), style)
        return self._draw_nested(node, width, Segment(marker, style), margin)

    def _draw_nested(
        self, node: Node, width: int, first_prefix: Segment, later_prefix: Segment
    ) -> list[Line]:
        inner_width = max(_NARROWEST_NESTED, width - first_prefix.cell_length)
        first_line, *later_lines = self.draw_blocks(node.children, inner_width) or [BLANK]
        lines = [[first_prefix, *first_line]]
        lines += [[later_prefix, *line] for line in later_lines]
        return lines

    def _draw_table(self, node: Node, width: int) -> list[Line]:
        rows = []
        for section in node.children:
            style = self._palette.strong if section.type == "thead" else self._palette.text
            for row in section.children:
                cells = [list(self._draw_inline(cell, style)) for cell in row.children]
                rows.append(cells)
        return draw_table(rows, width, self._palette)

    def _draw_inline(self, node: Node, style: Style) -> Iterator[Segment]:
        for child in node.children:
            match child.type:
                case "text":
                    yield span(child.content, style)
                case "code_inline":
                    yield span(child.content, style + self._palette.code)
                case "softbreak" | "hardbreak":
                    yield Segment("\n")
                case "link" | "image":
                    yield from self._draw_link(child, style)
                case _:
                    yield from self._draw_inline(child, style + _EMPHASIS_STYLES.get(child.type))

    def _draw_link(self, node: Node, style: Style) -> Iterator[Segment]:
        """Yields a link's label and also its address, so that a label cannot disguise it."""
        label = list(self._draw_inline(node, style + Style(underline=True)))
        yield from label
        target = node.attrs.get("href") or node.attrs.get("src", "")
        address = _parser().normalizeLinkText(str(target))
        if address and address != text_of(label):
            yield span(f" ({address})", self._palette.muted)
