"""Reads JSON, and failing that what was meant as JSON. The text of a string is never altered.

Beyond JSON it takes comments, trailing commas, single and curly quotes, unquoted keys, Python's
`True`, `False` and `None`, raw line breaks in strings, and escapes that JSON does not have.

Each `_read_*` function takes a position in the text, and returns a value and the position after it.
"""

import json
import re
from contextlib import suppress
from typing import Any, Final

MAX_DEPTH: Final = 100
_SPACE_AND_COMMENTS: Final = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?(?:\*/|\Z))*+", re.DOTALL)
_CLOSING_QUOTES: Final = {'"': '"', "'": "'", "“": "”", "”": "”", "‘": "’"}
_STRING_BODIES: Final = {
    opening: re.compile(rf"((?:[^\\{closing}]++|\\.)*+)[{closing}]", re.DOTALL)
    for opening, closing in _CLOSING_QUOTES.items()
}
_BARE_WORD: Final = re.compile(r"[\w+.$-]+")
_KEYWORDS: Final = {"true": True, "false": False, "null": None, "none": None}
_ESCAPES: Final = {
    '"': '"',
    "\\": "\\",
    "/": "/",
    "b": "\b",
    "f": "\f",
    "n": "\n",
    "r": "\r",
    "t": "\t",
}


class JsonError(ValueError):
    """The text cannot be read, even leniently. If `truncated`, more text might mend it."""

    def __init__(self, at: int, *, truncated: bool) -> None:
        super().__init__("it ends too soon" if truncated else "it is not JSON")
        self.position = at
        self.truncated = truncated


def value_at(text: str, start: int) -> tuple[Any, int]:
    """Returns the value at `start` and its end, in time that grows with its own length only."""
    value, end = _read_value(text, start, 0)
    # Where it is valid JSON, the standard reading wins.
    with suppress(ValueError):
        return json.loads(text[start:end]), end
    return value, end


def whole_value(text: str) -> Any:
    """Returns the one value that the text is, or None if it is anything else."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(JsonError):
        return read_all(text)
    return None


def read_all(text: str) -> Any:
    """Returns the one value that the text is. Raises `JsonError` if it is anything else."""
    value, end = _read_value(text, 0, 0)
    end = _skip_space(text, end)
    if end < len(text):
        raise JsonError(end, truncated=False)
    return value


def _skip_space(text: str, position: int) -> int:
    space = _SPACE_AND_COMMENTS.match(text, position)
    return space.end() if space else position


def _peek(text: str, position: int) -> tuple[str, int]:
    """Returns the next character that is no space or comment, and its position."""
    position = _skip_space(text, position)
    if position == len(text):
        raise JsonError(position, truncated=True)
    return text[position], position


def _read_value(text: str, position: int, depth: int) -> tuple[Any, int]:
    first, position = _peek(text, position)
    if first in "{[" and depth < MAX_DEPTH:
        return _read_container(text, position, depth + 1)
    if first in _STRING_BODIES:
        return _read_string(text, position)
    word, end = _read_bare_word(text, position)
    if word.lower() in _KEYWORDS:
        return _KEYWORDS[word.lower()], end
    with suppress(ValueError):
        return json.loads(word), end
    raise JsonError(position, truncated=end == len(text))


def _read_container(text: str, position: int, depth: int) -> tuple[Any, int]:
    """Reads an object or an array."""
    is_object = text[position] == "{"
    closer = "}" if is_object else "]"
    keys: list[str] = []
    values: list[Any] = []
    character, position = _peek(text, position + 1)
    while character != closer:
        if is_object:
            key, position = _read_key(text, position)
            keys.append(key)
        value, position = _read_value(text, position, depth)
        values.append(value)
        character, position = _peek(text, position)
        if character == ",":
            character, position = _peek(text, position + 1)
        elif character != closer:
            raise JsonError(position, truncated=False)
    if is_object:
        return dict(zip(keys, values, strict=True)), position + 1
    return values, position + 1


def _read_key(text: str, position: int) -> tuple[str, int]:
    """Reads an object's key and the colon after it."""
    if text[position] in _STRING_BODIES:
        key, position = _read_string(text, position)
    else:
        key, position = _read_bare_word(text, position)
    character, position = _peek(text, position)
    if character != ":":
        raise JsonError(position, truncated=False)
    return key, position + 1


def _read_bare_word(text: str, position: int) -> tuple[str, int]:
    word = _BARE_WORD.match(text, position)
    if word is None:
        raise JsonError(position, truncated=False)
    return word[0], word.end()


def _read_string(text: str, position: int) -> tuple[str, int]:
    quote = text[position]
    body = _STRING_BODIES[quote].match(text, position + 1)
    if body is None:
        raise JsonError(position, truncated=True)
    return _unescape(body[1], quote), body.end()


def _unescape(body: str, quote: str) -> str:
    """Resolves escapes. One that JSON does not have, such as a pattern's `\\d`, is left alone."""

    def resolve(escape: re.Match[str]) -> str:
        code_point, character = escape.groups()
        if code_point:
            return chr(int(code_point, 16))
        if character == quote:
            return quote
        return _ESCAPES.get(character, escape[0])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", resolve, body, flags=re.DOTALL)
