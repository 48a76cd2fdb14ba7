"""Draws the lines around the board's table, and what stands in for a table with no rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

from rich.segment import Segment

from pilothouse.core.protocol.cards import IN_TURN_STATES, SessionCard
from pilothouse.tui.board.table import describe_moment, title_of
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.render.lines import BLANK, Line, fit, indented, span, spread, width_of, wrap
from pilothouse.tui.render.palette import Palette

_SEPARATOR: Final = " · "
_HINT_GAP: Final = 2
_MARGIN: Final = 2


class Hint(NamedTuple):
    """A key that is worth naming just now. A click on it does what the key does."""

    action: str
    word: str
    priority: int
    """In a narrow window, the hint with the lowest is the first to go."""


def count_work(cards: Sequence[SessionCard]) -> tuple[int, int]:
    """Returns how many sessions wait for the person, and how many are at work."""
    in_turn = [card for card in cards if card.state in IN_TURN_STATES]
    waiting = sum(1 for card in in_turn if card.state == "waiting")
    return waiting, len(in_turn) - waiting


def has_work_to_land(card: SessionCard) -> bool:
    return card.landing == "to_land" and card.state not in IN_TURN_STATES


def draw_title(
    project: Path | None, cards: Sequence[SessionCard], width: int, palette: Palette
) -> Line:
    left = [
        Segment(" pilothouse board  ", palette.heading),
        span(project.name or str(project) if project else "all projects", palette.text),
    ]
    waiting, working = count_work(cards)
    right = []
    if waiting:
        right.append(Segment(f" ? {waiting} waiting ", palette.chip(palette.warning)))
    if working:
        right.append(Segment(f" ▶ {working} working ", palette.accent))
    if to_land := sum(1 for card in cards if has_work_to_land(card)):
        right.append(Segment(f" ↓ {to_land} to land ", palette.accent))
    return spread(left, right, width)


def draw_rule(card: SessionCard, width: int, palette: Palette) -> Line:
    """Draws the line under the table, which names the session that the keys act on."""
    left = [Segment("─ ", palette.rule), span(f"{title_of(card)} ", palette.strong)]
    right = [span(f" {card.id} ", palette.muted), Segment("─", palette.rule)]
    if width_of(right) > width // 2:
        right = []
    left = fit(left, width - width_of(right))
    return [*left, Segment("─" * (width - width_of([*left, *right])), palette.rule), *right]


def draw_details(card: SessionCard, width: int, palette: Palette) -> Line:
    """Draws what a narrow table has no room for."""
    moment, tone = describe_moment(card)
    facts = [span(moment, palette.named(tone))]
    if card.task != moment:
        facts.append(span(card.task, palette.text))
    if has_work_to_land(card):
        facts.append(span("has work to land", palette.accent))
    elif card.landing == "landed":
        facts.append(span("its work has landed", palette.muted))
    facts.append(span(card.branch or "", palette.code if card.worktree else palette.muted))
    facts.append(span("own worktree" if card.worktree else card.cwd, palette.muted))
    line = [Segment("  ")]
    for fact in facts:
        if fact.text:
            line += [fact, Segment(_SEPARATOR, palette.muted)]
    return fit(line[:-1], width)


def draw_hints(
    hints: Sequence[Hint], keymap: Keymap, width: int, palette: Palette
) -> tuple[Line, dict[str, range]]:
    """Returns as many hints as fit, and the columns that each one's action takes."""
    shown = [hint for hint in hints if keymap.keys[hint.action]]
    while True:
        line = [Segment(" ")]
        places = {}
        for hint in shown:
            start = width_of(line)
            line.append(Segment(keymap.label(hint.action), palette.heading))
            line.append(Segment(f" {hint.word}", palette.muted))
            places[hint.action] = range(start, width_of(line))
            line.append(Segment(" " * _HINT_GAP))
        if not shown or width_of(line) - _HINT_GAP <= width:
            return line, places
        shown.remove(min(shown, key=lambda hint: hint.priority))


def draw_no_sessions(
    project: Path | None, keymap: Keymap, width: int, palette: Palette
) -> list[Line]:
    ways = {keymap.label("new_run"): "starts a run in the background, from a prompt"}
    if project:
        ways[keymap.label("all_projects")] = "shows the sessions of every project"
    lead = f"There are no sessions in {project} yet." if project else "There are no sessions yet."
    room = width - 2 * _MARGIN
    key_width = max(map(len, ways)) + _HINT_GAP
    lines = [BLANK, *wrap([span(lead, palette.strong)], room), BLANK]
    for key, purpose in ways.items():
        lines += wrap(
            [Segment(purpose, palette.text)],
            room,
            [Segment(f"{key:<{key_width}}", palette.heading)],
        )
    shell = [
        Segment("A run that you start in a shell shows here too: ", palette.muted),
        Segment('pilothouse run --detach "…"', palette.code),
    ]
    return indented([*lines, BLANK, *wrap(shell, room)], _MARGIN)
