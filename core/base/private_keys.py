"""Finds the lines of private keys in text, which may be source code, a diff or a search's rows.

Code that only parses keys has their header too, and then hashes, rulers and long names that could
pass for base64. So a long run of base64 characters after a header is a line of a key only if:

- it starts as a known format of key does; or
- it looks random, and comes straight after the header, but not as the value of another name; or
- it comes straight after another line of the key; or
- it looks random and is as wide as a key's lines are, and the key's footer follows.
"""

import re
from collections.abc import Iterator
from typing import Final

MAX_KEY_LENGTH: Final = 20_000

_HEADER: Final = r"PRIVATE KEY(?: BLOCK)?-----"
_FOOTER_START: Final = "-----END"
_ANY_MARKER: Final = r"-----(?:BEGIN|END)"
_BASE64_RUN: Final = r"(?<!\\)[A-Za-z0-9+/=]{40,}"
_KEY_START: Final = r"\+?(?:MI[GHI]|MC4C|MEcC|MH[cQ]C|b3BlbnNzaC1r)"
"""DER's sequences, and OpenSSH's magic word. A diff puts a plus sign before them."""
_ARMOUR_FIELD: Final = r"(?:Proc-Type|Version|Comment): "
_ASSIGNMENT: Final = r"""\n[^\n]*\w *:?= *\w?["'`]\Z"""
_LINE_WIDTHS: Final = range(64, 78)
_MAX_GAP_LENGTH: Final = 1000
_MAX_GAP_LINES: Final = 2
_MAX_GAP_LINES_WITH_FIELDS: Final = 6
_MIN_SHARE_OF_CAPITALS: Final = 0.22
"""Base64 has about 0.4. A name in camel case has less than this, and a hash or a path has none."""


def key_line_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yields the start and the end of each line of a private key."""
    for header in re.finditer(_HEADER, text):
        start = header.end()
        marker = re.compile(_ANY_MARKER).search(text, start, start + MAX_KEY_LENGTH)
        end = marker.start() if marker else start + MAX_KEY_LENGTH
        has_footer = marker is not None and marker[0] == _FOOTER_START
        # A footer ends in the same words as a header.
        if not re.search(r"END [A-Z0-9 ]*\Z", text[max(0, header.start() - 20) : header.start()]):
            yield from _lines_of_key(text, start, end, has_footer=has_footer)


def _lines_of_key(
    text: str, start: int, end: int, *, has_footer: bool
) -> Iterator[tuple[int, int]]:
    known_up_to = start
    for run in re.compile(_BASE64_RUN).finditer(text, start, end):
        line = run[0]
        follows_on = _is_line_break(text[known_up_to : run.start()])
        if known_up_to > start and follows_on:
            is_key = any(map(str.isalnum, line))
        else:
            is_in_place = follows_on or (has_footer and len(line) in _LINE_WIDTHS)
            is_key = is_in_place and _looks_random(line)
        if is_key or re.match(_KEY_START, line):
            known_up_to = run.end()
            yield run.span()


def _is_line_break(gap: str) -> bool:
    """Whether it could part two lines of a key, with their quotes, line numbers or file names."""
    if len(gap) > _MAX_GAP_LENGTH:
        return False
    most = _MAX_GAP_LINES_WITH_FIELDS if re.search(_ARMOUR_FIELD, gap) else _MAX_GAP_LINES
    return gap.count("\n") <= most and not re.search(_ASSIGNMENT, gap)


def _looks_random(line: str) -> bool:
    is_hexadecimal = re.fullmatch(r"[0-9A-Fx]+", line) and re.search(r"\d", line)
    has_capitals = sum(map(str.isupper, line)) >= _MIN_SHARE_OF_CAPITALS * len(line)
    return has_capitals and not is_hexadecimal
