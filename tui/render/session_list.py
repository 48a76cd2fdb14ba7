"""Draws the rows of stored sessions, and a preview of what was said in one."""

import time
from collections.abc import Sequence
from pathlib import PurePath
from typing import Final

from rich.segment import Segment

from pilothouse.core.protocol.cards import SessionCard
from pilothouse.core.session.search import Passage, SessionQuery
from pilothouse.tui.render.lines import Line, fit, marked, span, text_of, wrap
from pilothouse.tui.render.menu import draw_menu
from pilothouse.tui.render.palette import Palette

_SPEAKERS: Final = {"person": "You", "model": "Agent", "title": "Title"}
_TITLE_SHARE: Final = 0.48


def draw_sessions(
    cards: Sequence[SessionCard],
    chosen: int,
    rows: int,
    width: int,
    palette: Palette,
    *,
    with_project: bool,
) -> list[Line]:
    first = max(0, min(chosen - rows // 2, len(cards) - rows))
    items = [
        (card.title or card.id, _remark(card, with_project=with_project))
        for card in cards[first : first + rows]
    ]
    return draw_menu(items, chosen - first, rows, width, palette, label_share=_TITLE_SHARE)


def draw_preview(
    passages: Sequence[Passage], query: SessionQuery, rows: int, width: int, palette: Palette
) -> list[Line]:
    """Draws at most `rows` lines. Each passage gets a share, and the last what the others leave."""
    lines: list[Line] = []
    for index, passage in enumerate(passages):
        text = [span(passage.text, palette.text)]
        text = marked(text, query.ranges_in(text_of(text)), palette.chip(palette.warning))
        speaker = Segment(f" {_SPEAKERS[passage.speaker]:<6}", palette.accent)
        wrapped = wrap(text, width - 1, [speaker])
        share = max(1, (rows - len(lines)) // (len(passages) - index))
        if len(wrapped) > share:
            wrapped[share - 1] = fit([*wrapped[share - 1], Segment("…", palette.muted)], width)
        lines += wrapped[:share]
    return lines[:rows]


def _remark(card: SessionCard, *, with_project: bool) -> str:
    updated = time.strftime("%b %d %H:%M", time.localtime(card.updated))
    place = PurePath(card.project or card.cwd).name if with_project else card.branch or ""
    return f"{updated}  {card.state.replace('_', ' '):<11}  {place}"
