"""Syntax highlighting, in the palette's colours."""

import threading
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import printable
from pilothouse.tui.render.lines import Line, text_of
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_TAB_SIZE: Final = 4
_LONGEST_HIGHLIGHTED_LINE: Final = 1000
"""Some lexers take time that grows with the square of a line's length."""
_TOKEN_STYLES: Final = {
    "Token.Comment": "aside",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "code",
    "Token.Name.Class": "code",
    "Token.Name.Builtin": "code",
    "Token.Name.Tag": "code",
    "Token.Name.Decorator": "number",
    "Token.Generic.Inserted": "success",
    "Token.Generic.Deleted": "error",
    "Token.Generic.Heading": "heading",
    "Token.Generic.Subheading": "heading",
}
"""The palette's style for each type of Pygments token, and for its subtypes."""
_LOADING: Final = threading.Lock()
"""Pygments compiles a lexer into its class, which two threads must not do at once."""


def language_of(path: str) -> str:
    """Returns a file's extension, or its name if it has none, as with `Makefile`."""
    file = PurePath(path)
    return file.suffix.removeprefix(".") or file.name


def coloured(code: str, language: str, palette: Palette) -> list[Line]:
    """Returns one highlighted line for each line of `code`. An unknown language stays plain."""
    code = shown_code(code)
    source_lines = code.split("\n")
    lexer = find_lexer(language.lower())
    if lexer is not None and max(map(len, source_lines)) <= _LONGEST_HIGHLIGHTED_LINE:
        lines = list(_lex(code, lexer, palette))
        # A lexer that loses text must not hide it.
        if [text_of(line) for line in lines] == source_lines:
            return lines
    return [[Segment(line, palette.text)] for line in source_lines]


def coloured_lazily(lines: Sequence[str], language: str, palette: Palette) -> Iterator[Line]:
    """Yields each of `lines` highlighted, and lexes no further than is asked for."""
    lexed: Iterator[Line] = iter(())
    if lexer := find_lexer(language.lower()):
        short_lines = (line if len(line) <= _LONGEST_HIGHLIGHTED_LINE else "" for line in lines)
        lexed = _lex(shown_code("\n".join(short_lines)), lexer, palette)
    for source_line in map(shown_code, lines):
        line = next(lexed, [])
        yield line if text_of(line) == source_line else [Segment(source_line, palette.text)]


def shown_code(code: str) -> str:
    """Returns code with its control characters spelled out, and its tabs as spaces."""
    return printable(code).expandtabs(_TAB_SIZE)


def _lex(code: str, lexer: "Lexer", palette: Palette) -> Iterator[Line]:
    segments = (
        Segment(text, palette.named(_style_name(token_type)))
        for _, token_type, text in lexer.get_tokens_unprocessed(f"{code}\n")
    )
    return iter(Segment.split_lines(Segment.simplify(segments)))


@lru_cache(maxsize=128)
def find_lexer(language: str) -> "Lexer | None":
    """The first call for a language is slow, and may be made in any thread."""
    with _LOADING:
        return _lexer_by_name_or_extension(language)


def _lexer_by_name_or_extension(language: str) -> "Lexer | None":
    """Returns the lexer with this name, or else the first one for files with this extension."""
    from pygments.lexers import LEXERS, get_lexer_by_name

    # A search by name that misses would scan every installed package for plug-ins.
    name_by_extension = None
    for _, _, aliases, file_patterns, _ in LEXERS.values():
        if language in aliases:
            return get_lexer_by_name(language)
        if name_by_extension is None and aliases and f"*.{language}" in file_patterns:
            name_by_extension = aliases[0]
    if name_by_extension is None:
        return None
    return get_lexer_by_name(name_by_extension)


@cache
def _style_name(token_type: object) -> str:
    for prefix, style_name in _TOKEN_STYLES.items():
        if str(token_type).startswith(prefix):
            return style_name
    return "text"
