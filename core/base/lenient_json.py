"""Reads JSON, and failing that what was meant as JSON. The text of a string is never altered."""

import json
import re
from contextlib import suppress
from typing import Any, Final

DEEPEST: Final = 100
_SPACE: Final = re.compile(r"(?:\s+|//[^\n]*|/\*.*?(?:\*/|\Z))*+", re.DOTALL)
_STRINGS: Final = {
    opener: re.compile(rf"((?:[^\\{closers}]++|\\.)*+)[{closers}]", re.DOTALL)
    for opener, closers in (('"', '"'), ("'", "'"), ("“", "”"), ("”", "”"), ("‘", "’"))
}
_BARE: Final = re.compile(r"[\w+.$-]+")
_WORDS: Final = {"true": True, "false": False, "null": None, "none": None}
_ESCAPES: Final = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))


class JsonError(ValueError):
    def __init__(self, at: int, *, truncated: bool) -> None:
        super().__init__("it ends too soon" if truncated else "it is not JSON")
        self.at, self.truncated = at, truncated


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The value and its end, in time that grows with its own length only."""
    value, end = _value(text, start, 0)
    with suppress(ValueError):
        return json.loads(text[start:end]), end
    return value, end


def whole_value(text: str) -> Any:
    """None unless the text is one value."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(JsonError):
        return read_all(text)
    return None


def read_all(text: str) -> Any:
    value, end = _value(text, 0, 0)
    if (end := _past_space(text, end)) < len(text):
        raise JsonError(end, truncated=False)
    return value


def _past_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _next(text: str, at: int) -> tuple[str, int]:
    if (at := _past_space(text, at)) == len(text):
        raise JsonError(at, truncated=True)
    return text[at], at


def _value(text: str, at: int, depth: int, *, key: bool = False) -> tuple[Any, int]:
    first, at = _next(text, at)
    if first in "{[" and depth < DEEPEST and not key:
        return _container(text, at, depth + 1)
    if first in _STRINGS:
        if (string := _STRINGS[first].match(text, at + 1)) is None:
            raise JsonError(at, truncated=True)
        return _unescaped(string[1], first), string.end()
    if bare := _BARE.match(text, at):
        if key or bare[0].lower() in _WORDS:
            return bare[0] if key else _WORDS[bare[0].lower()], bare.end()
        with suppress(ValueError):
            return json.loads(bare[0]), bare.end()
    raise JsonError(at, truncated=bare is not None and bare.end() == len(text))


def _container(text: str, at: int, depth: int) -> tuple[Any, int]:
    closer, pairs, name = "}" if text[at] == "{" else "]", [], None
    while True:
        following, at = _next(text, at + 1)
        if following == closer:
            break
        if closer == "}":
            name, at = _value(text, at, depth, key=True)
            colon, at = _next(text, at)
            if colon != ":":
                raise JsonError(at, truncated=False)
            at += 1
        value, at = _value(text, at, depth)
        pairs.append((name, value))
        following, at = _next(text, at)
        if following == closer:
            break
        if following != ",":
            raise JsonError(at, truncated=False)
    return dict(pairs) if closer == "}" else [value for _, value in pairs], at + 1


def _unescaped(body: str, quote: str) -> str:
    """An escape that JSON does not have, such as a pattern's `\\d`, stays as written."""

    def meaning(escape: re.Match[str]) -> str:
        if escape[1]:
            return chr(int(escape[1], 16))
        return quote if escape[2] == quote else _ESCAPES.get(escape[2], escape[0])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", meaning, body, flags=re.DOTALL)
