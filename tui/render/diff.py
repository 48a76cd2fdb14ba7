"""Draws a unified diff with line numbers and syntax colours."""

import re
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Final

from rich.segment import Segment

from pilothouse.tui.render.code import coloured, language_of
from pilothouse.tui.render.lines import Chrome, Line, marked, shaded, span, text_of, wrap
from pilothouse.tui.render.palette import Palette

_TOKEN: Final = re.compile(r"\w+|\s+|.")
_LONGEST_COMPARED: Final = 400
_LEAST_ALIKE: Final = 0.5


def draw_diff(rows: list[str], path: str, width: int, palette: Palette) -> list[Line]:
    code = coloured("\n".join(row[1:] for row in rows), language_of(path), palette)
    looks = {"+": (palette.success, palette.on_added), "-": (palette.error, palette.on_removed)}
    _mark_changed_words(rows, code, palette)
    lines: list[Line] = []
    old = new = 1
    for row, text in zip(rows, code, strict=False):
        sign = row[:1]
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", row):
            old, new = int(hunk[1]), int(hunk[2])
            lines += [[Segment("   ⋮", palette.muted)]] if lines else []
        elif sign == "\\":
            lines += wrap([span(row[2:], palette.warning)], width)
        else:
            colour, background = looks.get(sign, (palette.muted, None))
            number = Chrome(f"{old if sign == '-' else new:>4} ", palette.muted)
            drawn = wrap(text, width, [number, Segment(f"{sign} ", colour)], words=False)
            lines += [shaded(line, width, background) for line in drawn] if background else drawn
            old, new = old + (sign != "+"), new + (sign != "-")
    return lines


def _mark_changed_words(rows: list[str], code: list[Line], palette: Palette) -> None:
    """Pairs each removed line with the next added one that is like it."""
    for change in re.finditer(r"(-+)(\++)", "".join(row[:1] or " " for row in rows)):
        added = list(range(*change.span(2)))
        for old in range(*change.span(1)):
            for place, new in enumerate(added[:3]):
                if spans := _differences(text_of(code[old]), text_of(code[new])):
                    code[old] = marked(code[old], spans[0], palette.removed_word)
                    code[new] = marked(code[new], spans[1], palette.added_word)
                    del added[: place + 1]
                    break


def _differences(old: str, new: str) -> list[list[tuple[int, int]]]:
    """The spans that differ on each side. Empty if the lines are too unlike to compare."""
    if max(len(old), len(new)) > _LONGEST_COMPARED:
        return []
    words = [_TOKEN.findall(text) for text in (old, new)]
    a, b = (list(accumulate(map(len, side), initial=0)) for side in words)
    steps = SequenceMatcher(None, words[0], words[1], autojunk=False).get_opcodes()
    same = sum(len(old[a[i] : a[j]].strip()) for kind, i, j, _, _ in steps if kind == "equal")
    if same <= _LEAST_ALIKE * min(len(old.strip()), len(new.strip())):
        return []
    steps = [step for step in steps if step[0] != "equal"]
    return [[(a[i], a[j]) for _, i, j, _, _ in steps], [(b[i], b[j]) for *_, i, j in steps]]
