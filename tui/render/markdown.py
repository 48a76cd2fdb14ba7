"""Turns Markdown straight into lines. Blocks are spaced as their source is."""

from collections.abc import Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.segment import Segment
from rich.style import Style

from pilothouse.tui.render.code import coloured
from pilothouse.tui.render.lines import BLANK, Chrome, Line, shaded, span, width_of, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.table import draw_table


@cache
def _parser() -> MarkdownIt:
    # With HTML off, `<div>` shows as typed. With references off, so does `[1]: a source`.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    return parser.enable(["table", "strikethrough"]).disable("reference")


def parse(text: str) -> list[Node]:
    return Node(_parser().parse(text)).children


def draw_markdown(text: str, width: int, palette: Palette) -> list[Line]:
    return Painter(text, palette).blocks(parse(text), width)


class Painter:
    def __init__(self, text: str, palette: Palette) -> None:
        self._source, self._palette = text.split("\n"), palette

    def blocks(self, nodes: Sequence[Node], width: int) -> list[Line]:
        lines: list[Line] = []
        for node in nodes:
            if lines and self.follows_a_gap(node):
                lines.append(BLANK)
            lines += self._block(node, width)
        return lines

    def follows_a_gap(self, node: Node) -> bool:
        start = node.map[0] if node.map else 0
        return 0 < start <= len(self._source) and not self._source[start - 1].strip("> \t\r")

    def _block(self, node: Node, width: int) -> list[Line]:
        palette = self._palette
        match node.type:
            case "paragraph":
                return wrap(self._inline(node, palette.text), width)
            case "heading":
                style = palette.heading if node.tag in ("h1", "h2") else palette.strong
                return wrap(self._inline(node, style), width)
            case "fence" | "code_block":
                language = next(iter(node.info.split()), "")
                return self.code(node.content.removesuffix("\n"), language, width)
            case "list_item":
                marker = f"{node.info}{node.markup} " if node.info else "• "
                return self._nested(node, width, marker, " " * len(marker), palette.muted)
            case "blockquote":
                return self._nested(node, width, "▎ ", "▎ ", palette.rule)
            case "hr":
                return [[Segment("─" * width, palette.rule)]]
            case "table":
                rows = [
                    [list(self._inline(cell, style)) for cell in row.children]
                    for part, style in zip(
                        node.children, (palette.strong, palette.text), strict=False
                    )
                    for row in part.children
                ]
                return draw_table(rows, width, palette)
            case _:
                return self.blocks(node.children, width)

    def code(self, code: str, language: str, width: int) -> list[Line]:
        return [
            shaded(piece, width, self._palette.on_surface)
            for line in coloured(code, language, self._palette)
            for piece in wrap(line, width, [Chrome(" ")], words=False)
        ]

    def _nested(self, node: Node, width: int, first: str, rest: str, style: Style) -> list[Line]:
        marks = (Chrome if first == rest else Segment)(first, style), Chrome(rest, style)
        inner = self.blocks(node.children, max(2, width - width_of(marks[:1]))) or [BLANK]
        return [[marks[index > 0], *line] for index, line in enumerate(inner)]

    def _inline(self, node: Node, style: Style) -> Iterator[Segment]:
        palette = self._palette
        for child in node.children:
            match child.type:
                case "text":
                    yield span(child.content, style)
                case "code_inline":
                    yield span(child.content, style + palette.code)
                case "softbreak" | "hardbreak":
                    yield Segment("\n")
                case "link" | "image":
                    yield from self._link(child, style)
                case _:
                    yield from self._inline(child, style + _EMPHASES.get(child.type))

    def _link(self, node: Node, style: Style) -> Iterator[Segment]:
        """The address is always shown, so that a label cannot disguise it."""
        label = list(self._inline(node, style + Style(underline=True)))
        yield from label
        address = _parser().normalizeLinkText(
            str(node.attrs.get("href") or node.attrs.get("src", ""))
        )
        if address and address != "".join(segment.text for segment in label):
            yield span(f" ({address})", self._palette.muted)


_EMPHASES = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}
