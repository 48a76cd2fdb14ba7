"""Finds the tests in a list that a person wrote, such as `a.py, b.py::test_c[1, 2] and d.py`.

The text is masked: each character of a code span is `CODE_MASK`, so what is in backticks is never
split. Outside them, a test's name can hold spaces and the word "and", as in jest.

- A comma, a semicolon or a bullet ends a test, unless it is in brackets.
- "and" ends one if it follows a comma or a code span, or if a path or an id comes next.
- A space ends one only in a row of paths and ids.
"""

import re
from typing import Final

CODE_MASK: Final = "\x01"

_BRACKETS: Final = r"\[[^\[\]]*\]|(?<=\w)\([^()]*\)"
# A code span, or a word that no sentence has: `a/b`, `a::b`, `a_b`, `a.b` or `TestA`.
_PATH_OR_ID: Final = rf"{CODE_MASK}|\S{{0,200}}?\w(?:/|::|_|\.\w)|Test[A-Z]"
_SEPARATOR: Final = (
    r"[,;，；、](?:\s*and\s)?"
    r"|\n[ \t]*(?:[-*+•]|\d+[.)]) "
    rf"|(?<={CODE_MASK})\s+(?:and|&)\s"
    rf"|\s(?:and|&)\s+(?={_PATH_OR_ID})"
)


def split_tests(masked: str) -> list[slice]:
    """Returns the place of each test in `masked`."""
    text = _without_brackets(masked).rstrip().removesuffix(".")
    separators = list(re.finditer(_SEPARATOR, text))
    starts = [0, *(separator.end() for separator in separators)]
    ends = [*(separator.start() for separator in separators), len(text)]

    places = []
    for start, end in zip(starts, ends, strict=True):
        words = list(re.compile(r"\S+").finditer(text, start, end))
        if all(re.match(_PATH_OR_ID, word[0]) for word in words):
            places += [slice(*word.span()) for word in words]
        else:
            places.append(slice(words[0].start(), words[-1].end()))
    return places


def is_plainly_tests(masked: str) -> bool:
    """Whether `masked` holds paths, ids or code spans, and nothing that could be prose."""
    text = _without_brackets(masked)
    tests = [text[place] for place in split_tests(masked)]
    are_single_words = all(len(test.split()) == 1 for test in tests)
    return bool(tests) and are_single_words and all(re.match(_PATH_OR_ID, test) for test in tests)


def _without_brackets(masked: str) -> str:
    """Blots out a test's parameters, and keeps the length."""
    return re.sub(_BRACKETS, lambda brackets: "x" * len(brackets[0]), masked)
