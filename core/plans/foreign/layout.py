"""Finds the headings and the list items of a Markdown file, and the lines that each takes up.

It goes by what the writer meant, where CommonMark would not. Plans often quote Markdown with fences
inside a fence of the same length, and nest their lists by any indent.

Nothing in code, in a comment or in the front matter is a heading or an item.
"""

import re
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.plans.markdown import (
    COMMENT_END,
    COMMENT_START,
    FENCE_MARKS,
    HORIZONTAL_RULE,
    dashed_header_length,
    enclosing_fence,
)

_FENCE: Final = re.compile(rf"\s*(?:(?:[-*+]|\d+[.)]) +)?({FENCE_MARKS})\s*(\S*)")
_HEADING: Final = re.compile(r" {0,3}(#{1,6})\s+(\S.*)")
_UNDERLINE: Final = re.compile(r"={3,}|-{3,}")
_ITEM: Final = re.compile(
    r"(?P<indent>\s*)(?:(?P<bullet>[-*+•]|\d{1,4}[.)])\s+)?"
    r"(?P<box>\[[ xX✓✔~/>-]?\](?![(\[:])(?P<optional>\\?\*(?=\s))?|[☐☑☒✅⬜]\ufe0f?)?"
    r"\s*(?P<text>.*)"
)
_TICKS: Final = frozenset("xX✓✔☑☒✅")
_MARKDOWN: Final = ("markdown", "md")
_TAB_WIDTH: Final = 4


@dataclass
class MarkdownBlock:
    """A heading with its section, or a list item with all that is nested in it."""

    text: str
    start: int
    end: int
    """Like `start`, an index of the file's lines. The block stops before it."""
    depth: int
    """A heading's level, or an item's indent."""
    parent: "MarkdownBlock | None" = None
    is_heading: bool = False
    is_numbered: bool = False
    box: str = ""
    is_optional: bool = False

    @property
    def is_ticked(self) -> bool:
        return not _TICKS.isdisjoint(self.box)

    @property
    def ancestors(self) -> list["MarkdownBlock"]:
        """The blocks around it, from the outermost."""
        ancestors = []
        block = self.parent
        while block:
            ancestors.append(block)
            block = block.parent
        return ancestors[::-1]


@dataclass
class MarkdownLayout:
    """A file's lines, and the blocks that they make, in order."""

    lines: list[str]
    front_matter_end: int
    blocks: list[MarkdownBlock] = field(default_factory=list)
    title: MarkdownBlock | None = None
    """The first heading, if it is of the top level."""
    has_open_fence: bool = False
    """A fence is never closed, so it may hide tasks."""

    @property
    def headings(self) -> list[MarkdownBlock]:
        return [block for block in self.blocks if block.is_heading]

    @property
    def items(self) -> list[MarkdownBlock]:
        return [block for block in self.blocks if not block.is_heading]


def layout_of(text: str) -> MarkdownLayout:
    lines = _unwrapped(text.lstrip("\ufeff").split("\n"))
    layout = MarkdownLayout(lines, _front_matter_end(lines))
    hidden, is_open = _hidden_lines(layout, nests=True)
    if is_open:
        hidden, is_open = _hidden_lines(layout, nests=False)
    layout.has_open_fence = is_open

    finder = _BlockFinder(layout)
    for index in range(layout.front_matter_end, len(lines)):
        finder.feed(index, is_hidden=index in hidden)
    if layout.headings and layout.headings[0].depth == 1:
        layout.title = layout.headings[0]
    return layout


class _BlockFinder:
    """Fills in a layout's blocks, line by line."""

    def __init__(self, layout: MarkdownLayout) -> None:
        self._layout = layout
        self._lines = [line.expandtabs(_TAB_WIDTH) for line in layout.lines]
        self._open: list[MarkdownBlock] = []

    def feed(self, index: int, *, is_hidden: bool) -> None:
        line = self._lines[index]
        if not line.strip():
            return
        if is_hidden:
            pass  # Code stays with the item before it, indented or not.
        elif HORIZONTAL_RULE.fullmatch(line):
            self._close_items(0)
            return
        elif heading := self._heading_at(index):
            self._close_items(0)
            while self._open and self._open[-1].depth >= heading.depth:
                self._open.pop()
            self._begin(heading)
        elif item := _item_in(line, index):
            self._close_items(item.depth)
            self._begin(item)
        elif not self._lines[index - 1].strip():
            self._close_items(len(line) - len(line.lstrip()))
        for block in self._open:
            block.end = index + 1

    def _begin(self, block: MarkdownBlock) -> None:
        block.parent = self._open[-1] if self._open else None
        self._open.append(block)
        self._layout.blocks.append(block)

    def _close_items(self, indent: int) -> None:
        while self._open and not self._open[-1].is_heading and self._open[-1].depth >= indent:
            self._open.pop()

    def _heading_at(self, index: int) -> MarkdownBlock | None:
        line = self._lines[index]
        if marked := _HEADING.match(line):
            heading = _item_in(marked[2], index) or MarkdownBlock(marked[2], index, index + 1, 0)
            if not heading.box:
                heading.text = marked[2]
            heading.text = heading.text.rstrip().removesuffix(f" {marked[1]}")
            heading.depth = len(marked[1])
            heading.is_heading = True
            return heading
        underline = "".join(self._lines[index + 1 : index + 2]).strip()
        stands_alone = index == 0 or not self._lines[index - 1].strip()
        if _UNDERLINE.fullmatch(underline) and stands_alone and not _item_in(line, index):
            level = 1 if underline.startswith("=") else 2
            return MarkdownBlock(line.strip(), index, index + 1, level, is_heading=True)
        return None


def _item_in(line: str, index: int) -> MarkdownBlock | None:
    found = _ITEM.match(line)
    if not found or not (found["bullet"] or found["box"]):
        return None
    box = found["box"] or ""
    text = found["text"].strip()
    if box.startswith("✅"):
        # Lists of goals and of results use it as an ornament, so alone it makes no checkbox.
        if not found["bullet"]:
            return None
        text = f"{box} {text}"
        box = ""
    return MarkdownBlock(
        text,
        index,
        index + 1,
        depth=len(found["indent"]),
        is_numbered=(found["bullet"] or "")[:1].isdigit(),
        box=box,
        is_optional=bool(found["optional"]),
    )


def _hidden_lines(layout: MarkdownLayout, *, nests: bool) -> tuple[set[int], bool]:
    """Returns the lines of code and of comments, and whether the last of those is left open."""
    hidden = set()
    fences: list[re.Match[str]] = []
    in_comment = False
    opened_at = 0
    for index in range(layout.front_matter_end, len(layout.lines)):
        line = layout.lines[index]
        if not (fences or in_comment):
            opened_at = index
        fence = _FENCE.match(line)
        if in_comment or (not fences and line.lstrip().startswith(COMMENT_START)):
            in_comment = COMMENT_END not in line
        elif fence and not fences:
            fences.append(fence)
        elif fence and fence[1].startswith(fences[-1][1]):
            if not fence[2]:
                fences.pop()
            elif nests and fences[-1][2].lower() in _MARKDOWN:
                fences.append(fence)
        elif not fences:
            continue
        hidden.add(index)
    # Models often end a plan with a stray fence, which hides nothing.
    hides_text = any(line.strip() for line in layout.lines[opened_at + 1 :])
    return hidden, hides_text and (bool(fences) or in_comment)


def _unwrapped(lines: list[str]) -> list[str]:
    # A fence with no language may be the first of the file's own blocks of code.
    fence = enclosing_fence(lines, opener=r"`{3,}(markdown|md)\s*", closer=r"`{3,}\s*")
    return ["" if index in fence else line for index, line in enumerate(lines)]


def _front_matter_end(lines: list[str]) -> int:
    length = dashed_header_length([line.rstrip() for line in lines])
    # Without a key at its start, it is text between two rules.
    return length if length and re.match(r"[\w-]+:", lines[1]) else 0
