"""Draws a unified diff with line numbers, syntax colours and the changed words marked."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Final, NamedTuple

from rich.segment import Segment

from pilothouse.tui.render.code import coloured, language_of
from pilothouse.tui.render.lines import Chrome, Line, marked, shaded, span, text_of, wrap
from pilothouse.tui.render.palette import Palette

_HUNK_HEADER: Final = re.compile(r"@@ -(?P<old>\d+)\S* \+(?P<new>\d+)")
_FILE_HEADER: Final = re.compile(r"^--- (.+)\n\+\+\+ \1\n", re.MULTILINE)
_REPLACEMENT: Final = re.compile(r"(?P<removed>-+)(?P<added>\++)")
"""In the signs of a diff's rows: some removed rows, and the added ones that directly follow."""
_TOKEN: Final = re.compile(r"\w+|\s+|.")
_LONGEST_COMPARED_LINE: Final = 400
_MOST_EQUAL_TOKEN_PAIRS: Final = 6000
"""A row of data repeats a few tokens, and difflib takes the cube of their number."""
_PAIRING_LOOKAHEAD: Final = 3
"""How many added lines are tried as the new version of a removed one."""
_LEAST_SIMILARITY: Final = 0.5
"""Two lines are versions of each other if more than this share of the shorter one is in both."""


class WordChanges(NamedTuple):
    """The ranges of characters in which two versions of a line differ."""

    removed: list[tuple[int, int]]
    added: list[tuple[int, int]]


def draw_diff(rows: list[str], path: str, width: int, palette: Palette) -> list[Line]:
    """Draws the rows of a diff's hunks. `path` only decides the language."""
    unsigned = "\n".join(row[1:] for row in rows)
    code_lines = coloured(unsigned, language_of(path), palette)
    _mark_changed_words(rows, code_lines, palette)

    lines: list[Line] = []
    old_number = 1
    new_number = 1
    follows_code = False
    for row, code in zip(rows, code_lines, strict=False):
        sign = row[:1]
        if header := _HUNK_HEADER.match(row):
            old_number = int(header["old"])
            new_number = int(header["new"])
            if follows_code:
                lines.append([Segment("   ⋮", palette.muted)])
        elif sign == "\\":  # As in "\ No newline at end of file".
            lines += wrap([span(row[2:], palette.warning)], width)
        else:
            number = old_number if sign == "-" else new_number
            lines += _draw_row(number, sign, code, width, palette)
            if sign != "+":
                old_number += 1
            if sign != "-":
                new_number += 1
        follows_code = sign != "\\"
    return lines


def draw_file_diffs(diff: str, width: int, palette: Palette) -> list[Line]:
    """Draws a diff in which each file's hunks follow a `--- PATH` and a `+++ PATH` row."""
    unnamed, *paths_and_hunks = _FILE_HEADER.split(diff)
    lines = draw_diff(unnamed.rstrip("\n").split("\n"), "", width, palette) if unnamed else []
    for path, hunks in zip(paths_and_hunks[::2], paths_and_hunks[1::2], strict=True):
        lines += wrap([span(path, palette.strong)], width)
        lines += draw_diff(hunks.rstrip("\n").split("\n"), path, width, palette)
    return lines


def _draw_row(number: int, sign: str, code: Line, width: int, palette: Palette) -> list[Line]:
    if sign == "+":
        sign_style = palette.success
        background = palette.on_added
    elif sign == "-":
        sign_style = palette.error
        background = palette.on_removed
    else:
        sign_style = palette.muted
        background = None
    gutter = [Chrome(f"{number:>4} ", palette.muted), Segment(f"{sign} ", sign_style)]
    lines = wrap(code, width, gutter, words=False)
    if not background:
        return lines
    return [shaded(line, width, background) for line in lines]


def _mark_changed_words(rows: list[str], code_lines: list[Line], palette: Palette) -> None:
    """Pairs each removed line with the next added one that is like it, and marks both in place."""
    signs = "".join(row[:1] or " " for row in rows)
    for replacement in _REPLACEMENT.finditer(signs):
        first_unpaired, added_end = replacement.span("added")
        for old in range(*replacement.span("removed")):
            candidates = range(first_unpaired, added_end)[:_PAIRING_LOOKAHEAD]
            for new in candidates:
                changes = word_changes(text_of(code_lines[old]), text_of(code_lines[new]))
                if changes is not None:
                    code_lines[old] = marked(code_lines[old], changes.removed, palette.removed_word)
                    code_lines[new] = marked(code_lines[new], changes.added, palette.added_word)
                    first_unpaired = new + 1
                    break


def word_changes(old: str, new: str) -> WordChanges | None:
    """Returns where two lines differ, or None if they are too long or too unlike to compare."""
    if max(len(old), len(new)) > _LONGEST_COMPARED_LINE:
        return None
    old_tokens = _TOKEN.findall(old)
    new_tokens = _TOKEN.findall(new)
    new_counts = Counter(new_tokens)
    if sum(new_counts[token] for token in old_tokens) > _MOST_EQUAL_TOKEN_PAIRS:
        return None
    old_offsets = list(accumulate(map(len, old_tokens), initial=0))
    new_offsets = list(accumulate(map(len, new_tokens), initial=0))

    changes = WordChanges(removed=[], added=[])
    shared_characters = 0
    matcher = SequenceMatcher(None, old_tokens, new_tokens, autojunk=False)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation == "equal":
            shared = old[old_offsets[old_start] : old_offsets[old_end]]
            shared_characters += len(shared.strip())
        else:
            changes.removed.append((old_offsets[old_start], old_offsets[old_end]))
            changes.added.append((new_offsets[new_start], new_offsets[new_end]))

    shorter_length = min(len(old.strip()), len(new.strip()))
    if shared_characters <= _LEAST_SIMILARITY * shorter_length:
        return None
    return changes
