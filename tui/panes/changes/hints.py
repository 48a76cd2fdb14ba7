"""The keys, as the pane shows them: the few that fit the moment, and the table of all."""

import math
from collections.abc import Sequence
from typing import Final

from rich.segment import Segment

from pilothouse.tui.keymap import ACTIONS, Keymap
from pilothouse.tui.panes.changes.browser import Browser
from pilothouse.tui.panes.changes.notes import DiffNote
from pilothouse.tui.panes.changes.outline import GapRow
from pilothouse.tui.render.lines import Line, fit, width_of
from pilothouse.tui.render.palette import Palette

Hint = tuple[str, str]
"""The names of one or two actions, and a word for what they do."""

_USUAL_HINTS: Final[tuple[Hint, ...]] = (
    ("next_hunk previous_hunk", "hunk"),
    ("previous_file next_file", "file"),
    ("comment", "comment"),
    ("revert", "revert"),
    ("viewed", "viewed"),
    ("scope", "scope"),
    ("commit", "commit"),
    ("mark_range", "range"),
    ("open_line", "editor"),
    ("side_by_side", "layout"),
    ("whole_file", "whole file"),
    ("ask_reviewer", "reviewer"),
    ("to_prompt", "prompt"),
    ("close_changes", "close"),
)
_COLUMN_WIDTH: Final = 38
_KEY_WIDTH: Final = 8


def hints_for(browser: Browser) -> list[Hint]:
    """Returns the hints for what is at the cursor, and then the usual ones."""
    hints: list[Hint] = []
    reader = browser.reader
    item = reader.item_at(reader.cursor) if reader else None
    if reader and reader.range_start:
        hints += [("comment", "comment"), ("revert", "revert"), ("copy_lines", "copy")]
        return [*hints, ("mark_range", "drop the range")]
    if isinstance(item, DiffNote) and item.comment:
        drop = "dismiss" if item.comment.is_finding else "delete"
        hints += [("expand", "edit"), ("drop_comment", drop)]
    elif isinstance(item, GapRow) or browser.is_folded:
        hints.append(("expand", "unfold"))
    if browser.annotations.comments.waiting:
        hints.append(("send_review", "send"))
    if not browser.files:
        return [*hints, ("scope", "scope"), ("undo_revert", "undo"), ("close_changes", "close")]
    return [*hints, *_USUAL_HINTS]


def draw_hints(
    hints: Sequence[Hint], last: Hint, keymap: Keymap, width: int, palette: Palette
) -> Line:
    """Draws as many as fit, and `last` in any case."""

    def draw(hint: Hint) -> Line:
        actions, word = hint
        keys = " ".join(map(keymap.label, actions.split()))
        return [Segment(f" {keys}", palette.heading), Segment(f" {word} ", palette.muted)]

    ending = draw(last)
    line: Line = []
    for hint in hints:
        longer = line + draw(hint)
        if width_of(longer + ending) > width:
            break
        line = longer
    return line + ending


def draw_key_table(keymap: Keymap, width: int, height: int, palette: Palette) -> list[Line]:
    """Draws every key of the pane, in as few columns as the height allows."""
    actions = list(ACTIONS["changes"].items())
    column_count = max(2, math.ceil(len(actions) / max(1, height)))
    column_width = min(_COLUMN_WIDTH + _KEY_WIDTH, width // column_count)
    row_count = math.ceil(len(actions) / column_count)
    lines: list[Line] = [[] for _ in range(row_count)]
    for index, (name, action) in enumerate(actions):
        keys = keymap.label(name, max_keys=2).replace(", ", " ")
        if len(keys) >= _KEY_WIDTH:
            keys = keymap.label(name)
        cell = [
            Segment(f"{keys:<{_KEY_WIDTH - 1}} ", palette.heading),
            Segment(action.purpose, palette.text),
        ]
        lines[index % row_count] += Segment.adjust_line_length(
            fit(cell, column_width), column_width
        )
    return lines
