"""Syntax colouring."""

from functools import cache, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Final

from rich.segment import Segment
from rich.style import Style

from pilothouse.core.base.text import printable
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_LONGEST_COLOURED_LINE: Final = 1000
"""Some lexers take time that grows with the square of a line's length."""
_ROLES: Final = (
    ("Token.Comment", "aside"),
    ("Token.Keyword", "keyword"),
    ("Token.Operator.Word", "keyword"),
    ("Token.Literal.String", "string"),
    ("Token.Literal.Number", "number"),
    ("Token.Name.Function", "code"),
    ("Token.Name.Class", "code"),
    ("Token.Name.Builtin", "code"),
    ("Token.Name.Tag", "code"),
    ("Token.Name.Decorator", "number"),
    ("Token.Generic.Inserted", "success"),
    ("Token.Generic.Deleted", "error"),
    ("Token.Generic.Heading", "heading"),
    ("Token.Generic.Subheading", "heading"),
)


def language_of(path: str) -> str:
    return PurePath(path).suffix.removeprefix(".") or PurePath(path).name


def coloured(code: str, language: str, palette: Palette) -> list[Line]:
    """One line for each line of `code`."""
    code = printable(code).expandtabs(4)
    source, lexer = code.split("\n"), _lexer(language.lower())
    if lexer is None or max(map(len, source)) > _LONGEST_COLOURED_LINE:
        return [[Segment(line, palette.text)] for line in source]
    spans = (
        Segment(text, _style(kind, palette))
        for _, kind, text in lexer.get_tokens_unprocessed(f"{code}\n")
    )
    lines = list(Segment.split_lines(Segment.simplify(spans)))
    # A lexer that loses text must not hide it.
    if ["".join(segment.text for segment in line) for line in lines] != source:
        return [[Segment(line, palette.text)] for line in source]
    return lines


@lru_cache(maxsize=128)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import LEXERS, get_lexer_by_name

    # A search by name that misses would scan every installed package for plug-ins.
    by_file = None
    for _, _, aliases, patterns, _ in LEXERS.values():
        if language in aliases:
            return get_lexer_by_name(language)
        if aliases and f"*.{language}" in patterns:
            by_file = by_file or aliases[0]
    return get_lexer_by_name(by_file) if by_file else None


def _style(kind: object, palette: Palette) -> Style:
    style: Style = getattr(palette, _role(kind))
    return style


@cache
def _role(kind: object) -> str:
    return next((role for prefix, role in _ROLES if str(kind).startswith(prefix)), "text")
