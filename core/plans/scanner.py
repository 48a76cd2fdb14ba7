"""Sorts the lines of a plan file into its title, its list items and its prose.

People write these files by hand, so this is looser than Markdown. It does not look inside an item.

- A heading names a section. Under the tasks or the checks, a line opens an item if it has a bullet
  or a box, or if it reads like a task or a check.
- An open item takes the following lines: wrapped text, indented bullets and its code block. It ends
  at the next item, a heading, a rule, a comment, or unindented text after a blank line.
- Nothing inside a code fence or a comment is a heading or an item.
- Every other line is prose. Under Decisions and Critique it stays with that section, and elsewhere
  it joins the plan's detail.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple

from pilothouse.core.base.text import clean
from pilothouse.core.plans import items
from pilothouse.core.plans.markdown import (
    COMMENT_END,
    COMMENT_START,
    FENCE_MARKS,
    HORIZONTAL_RULE,
    dashed_header_length,
    enclosing_fence,
)

SectionName = Literal["detail", "decisions", "critique", "tasks", "checks"]
LIST_SECTIONS: Final = ("tasks", "checks")

_SECTION_HEADINGS: Final[dict[SectionName, str]] = {
    "tasks": r"implementation (items?|tasks|steps)|tasks",
    "checks": r"verifi(er|cation) (check ?list|checks)|checks",
    "decisions": "decisions",
    "critique": "critique",
}
_HEADING: Final = re.compile(r" {0,3}(?P<hashes>#{1,6})(?!\d)\s*(?P<text>.*)")
_UNDERLINE_LEVELS: Final = {"===": 1, "---": 2}
_TITLE_LEVEL: Final = 1
_SECTION_LEVEL: Final = 2
_HEADING_CHARACTERS_READ: Final = 80

_BULLET: Final = re.compile(r"\s*(?:[-*+•◦▪‣·–—](?![-*])|\(?\d+[.)](?!\d)|\(?[a-z][.)] )\s*")
# Either group matches only a ticked box.
_CHECKBOX: Final = re.compile(r"(?:\[ ?([xX✓✔]?) ?\]|☐|([☑☒✅]))\s*")
_FENCE: Final = re.compile(rf"\s*({FENCE_MARKS})")
_WRAPPING_FENCE: Final = r"\s*`{3,}(markdown|md|text)?\s*"


@dataclass
class ListItem:
    """The lines of one task or check, without its bullet and its box."""

    section: SectionName
    line_number: int
    indent: int
    ticked: bool
    lines: list[str]


class ProseLine(NamedTuple):
    """A line of text that belongs to no item, though it may have been meant as one."""

    line_number: int
    section: SectionName
    text: str


class OpenBlock(NamedTuple):
    """A code fence or a comment that has not been closed yet."""

    line_number: int
    closer: str

    def is_closed_by(self, line: str) -> bool:
        if self.closer == COMMENT_END:
            return COMMENT_END in line
        return line.lstrip().startswith(self.closer)


@dataclass
class Scan:
    """What the lines of a plan file turned out to be."""

    title: str = ""
    headings: set[str] = field(default_factory=set)
    """The words of each heading, in lower case."""
    list_items: list[ListItem] = field(default_factory=list)
    prose: dict[SectionName, list[str]] = field(default_factory=dict)
    prose_lines: list[ProseLine] = field(default_factory=list)
    """The prose again, without headings and code, for finding items that went astray."""
    open_block: OpenBlock | None = None


def scan_plan(text: str) -> Scan:
    scanner = _Scanner()
    lines = _content_lines(text)
    next_lines = [*lines[1:], ""]
    for number, (line, next_line) in enumerate(zip(lines, next_lines, strict=True), start=1):
        scanner.feed(number, line, next_line)
    return scanner.scan


class _Scanner:
    """Fills in a `Scan`, line by line."""

    def __init__(self) -> None:
        self.scan = Scan()
        self._section: SectionName = "detail"
        self._section_level = 0
        self._open_item: ListItem | None = None
        self._after_blank_line = False

    def feed(self, number: int, line: str, next_line: str) -> None:
        stripped = line.strip()
        if block := self.scan.open_block:
            self._append(line)
            if block.is_closed_by(line):
                self.scan.open_block = None
        elif not stripped:
            self._append(line)
        elif fence := _FENCE.match(line):
            if not self._fence_continues_item(line):
                self._open_item = None
            self.scan.open_block = OpenBlock(number, closer=fence[1])
            self._append(line)
        elif stripped.startswith(COMMENT_START):
            self._open_item = None
            if COMMENT_END not in stripped:
                self.scan.open_block = OpenBlock(number, closer=COMMENT_END)
        elif HORIZONTAL_RULE.fullmatch(line):
            self._open_item = None
        elif heading := self._parse_heading(line, next_line):
            self._feed_heading(*heading)
        else:
            self._feed_text(number, line)
        self._after_blank_line = not stripped

    def _append(self, line: str) -> None:
        """Adds a line to the open item, or else to the prose."""
        in_code_of_item = self._open_item and self.scan.open_block
        if not in_code_of_item and not line.strip(" \t"):
            line = ""
        if self._open_item:
            self._open_item.lines.append(line)
        else:
            section = "detail" if self._section in LIST_SECTIONS else self._section
            self.scan.prose.setdefault(section, []).append(line)

    def _fence_continues_item(self, line: str) -> bool:
        """A fence belongs to the open item if it is indented, or follows a colon as in `run:`."""
        if self._open_item is None:
            return False
        return line[0].isspace() or "".join(self._open_item.lines).endswith(":")

    def _parse_heading(self, line: str, next_line: str) -> tuple[str, int] | None:
        """Returns a heading's text and level. The level is 0 if it has no marks."""
        if marked := _HEADING.match(line):
            hashes = marked["hashes"]
            return marked["text"].removesuffix(f" {hashes}").strip(), len(hashes)
        text = line.strip()
        underline_level = _UNDERLINE_LEVELS.get(next_line.strip()[:3])
        if underline_level and not self._open_item and not _BULLET.match(line):
            return text, underline_level
        if line[0] not in " \t>" and _is_unmistakable_section(text):
            return text, 0
        return None

    def _feed_heading(self, text: str, level: int) -> None:
        self._open_item = None
        self.scan.headings.add(_heading_words(text))
        awaits_title = not self.scan.title and not self.scan.list_items
        if level == _TITLE_LEVEL and awaits_title and not _is_unmistakable_section(text):
            self.scan.title = text
        elif section := _section_named(_heading_words(text)):
            self._section = section
            self._section_level = level or _SECTION_LEVEL
        else:
            # A deeper heading only divides the section that it is in.
            if level <= self._section_level:
                self._section = "detail"
            self._append(f"{'#' * level} {text}")

    def _feed_text(self, number: int, line: str) -> None:
        indent = len(line) - len(line.lstrip())
        bullet = _BULLET.match(line)
        text = line[bullet.end() :] if bullet else line.lstrip()
        box = _CHECKBOX.match(text)
        if box:
            text = text[box.end() :]

        if self._opens_item(text, indent, has_bullet=bool(bullet), has_box=bool(box)):
            ticked = box is not None and any(box.groups())
            self._open_item = ListItem(self._section, number, indent, ticked, [text])
            self.scan.list_items.append(self._open_item)
            return

        if self._after_blank_line and not indent:
            self._open_item = None
        if self._open_item is None:
            self.scan.prose_lines.append(ProseLine(number, self._section, text))
        self._append(line)

    def _opens_item(self, text: str, indent: int, *, has_bullet: bool, has_box: bool) -> bool:
        if self._section not in LIST_SECTIONS:
            return False
        among_tasks = self._section == "tasks"
        if items.looks_like_check(text):
            return True
        if items.looks_like_task(text) and (among_tasks or not indent):
            return True
        if self._open_item and indent > self._open_item.indent:
            # A nested bullet is part of its parent, unless it is a task with an id of its own.
            return among_tasks and has_bullet and items.leading_standard_id(text) is not None
        return has_bullet or has_box


def _heading_words(text: str) -> str:
    """Reduces a heading to its words, so `2. **Tasks** (draft)` becomes `tasks`."""
    lower = unicodedata.normalize("NFKC", text[:_HEADING_CHARACTERS_READ]).lower()
    without_remark = re.sub(r"\(.*\)$", "", lower)
    return " ".join(re.findall(r"[a-z]+", without_remark))


def _section_named(words: str) -> SectionName | None:
    for section, pattern in _SECTION_HEADINGS.items():
        if re.fullmatch(pattern, words):
            return section
    return None


def _is_unmistakable_section(text: str) -> bool:
    """A one-word name, such as `Tasks`, could as well be prose or the plan's title."""
    words = _heading_words(text)
    return " " in words and _section_named(words) is not None


def _content_lines(text: str) -> list[str]:
    """Returns the file's lines, with any wrapping blanked so that line numbers stay true."""
    lines = re.split(r"\r\n?|\n", clean(text).lstrip("\ufeff"))
    fence = enclosing_fence(lines, opener=_WRAPPING_FENCE, closer=rf"{_FENCE.pattern}.*")
    for index in fence or _front_matter(lines):
        lines[index] = ""
    return items.remove_margin("\n".join(lines)).split("\n")


def _front_matter(lines: list[str]) -> list[int]:
    """Returns the indexes of the front matter's lines."""
    length = dashed_header_length([line.strip() for line in lines])
    # With a section between them, the dashes are only horizontal rules.
    if any(line.startswith("## ") for line in lines[:length]):
        return []
    return list(range(length))
