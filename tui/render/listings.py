"""Blocks for the replies to slash commands: rules, diffs, tables of facts and the context."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Final, NamedTuple

from rich.segment import Segment

from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, FunctionBlock
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, width_of, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.entries import FileChange
    from pilothouse.core.protocol.live import ContextShown, RulesListed

RULES_USAGE: Final = (
    "Use /permissions allow|ask|deny|remove RULE, with a rule such as bash(git push *) or "
    "edit(docs/**), or /permissions level ask|edits|auto."
)
_EFFECT_STYLES: Final = {"allow": "success", "ask": "warning", "deny": "error"}
_COLUMN_GAP: Final = 2
_CONTEXT_FILLS: Final = (
    ("█", "keyword"),
    ("▓", "code"),
    ("▒", "warning"),
    ("█", "success"),
    ("▓", "number"),
    ("▒", "accent"),
    ("▚", "error"),
)
"""A glyph and a style's name for each part in turn. Neighbours differ even without colour."""


def rules_block(listed: "RulesListed", level: str) -> Block:
    """Returns the list of permission rules, under the approval level."""
    return FunctionBlock(partial(_draw_rules, listed, level))


def _draw_rules(listed: "RulesListed", level: str, width: int, palette: Palette) -> list[Line]:
    title = [Segment("Permissions", palette.strong), span(f"  level {level}", palette.muted)]
    lines = [BLANK, title]
    for effect, rule, source in listed.rules:
        label = Segment(f"{effect:<7}", palette.named(_EFFECT_STYLES[effect]))
        description = [span(rule, palette.code), span(f"  {source}", palette.muted)]
        lines += wrap(description, width, [label])
    footer = RULES_USAGE if listed.rules else f"There are no rules. {RULES_USAGE}"
    return lines + wrap([Segment(footer, palette.muted)], width)


class FileDiff(Block):
    """The whole diff of one file, under its path. It never folds."""

    def __init__(self, change: "FileChange") -> None:
        self._change = change

    def plain_text(self, palette: Palette) -> str:
        return f"{self._change.path}\n{self._change.diff}"

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        change = self._change
        counts = figures.line_counts(change.added, change.removed, palette)
        lines = [BLANK, spread([span(change.path, palette.heading)], counts, width)]
        if change.in_doubt:
            lines += wrap([span("! This may not be the agent's change.", palette.warning)], width)
        if change.diff:
            lines += draw_diff(change.diff.split("\n"), change.path, width, palette)
        return lines


def facts_block(title: str, facts: Mapping[str, str]) -> Block:
    """Returns a table of names and values. `facts` must not be empty."""
    return FunctionBlock(partial(_draw_facts, title, facts))


def _draw_facts(title: str, facts: Mapping[str, str], width: int, palette: Palette) -> list[Line]:
    longest_name = max(map(len, facts))
    name_width = min(longest_name + _COLUMN_GAP, width // 2)
    lines = [BLANK, [Segment(title, palette.strong)]]
    for name, value in facts.items():
        label = span(f"{name} ".ljust(name_width), palette.code)
        lines += wrap([span(value, palette.text)], width, [label])
    return lines


class _ContextPart(NamedTuple):
    """One share of the context window, and how the bar shows it."""

    name: str
    tokens: int
    glyph: str
    style_name: str


def context_block(context: "ContextShown") -> Block:
    """Returns a bar that shows what fills the context window, with its legend."""
    return FunctionBlock(partial(_draw_context, context))


def _context_parts(context: "ContextShown", used: int) -> list[_ContextPart]:
    """Returns the parts that are in use, and then the two that make up the rest of the window."""
    parts = []
    for (name, tokens), (glyph, style_name) in zip(context.parts.items(), cycle(_CONTEXT_FILLS)):
        parts.append(_ContextPart(name, tokens, glyph, style_name))
    free = max(0, context.limit - used)
    reserved = max(0, context.window - max(used, context.limit))
    parts.append(_ContextPart("Free", free, "·", "muted"))
    label = "Beyond compact_at" if context.compact_at else "Kept for the reply"
    parts.append(_ContextPart(label, reserved, "░", "rule"))
    return parts


def _draw_context(context: "ContextShown", width: int, palette: Palette) -> list[Line]:
    used = sum(context.parts.values())
    tokens_in_bar = max(used, context.window)
    bar: Line = []
    legend: list[Line] = []
    tokens_so_far = 0
    for part in _context_parts(context, used):
        style = palette.named(part.style_name)
        # Rounding where each part ends, and not its length, keeps the bar exactly `width` wide.
        tokens_so_far += part.tokens
        end = round(width * tokens_so_far / tokens_in_bar)
        bar.append(Segment(part.glyph * (end - width_of(bar)), style))

        share = part.tokens / context.window
        description = f"{part.name:<22}{figures.tokens(part.tokens):>8}{share:>6.0%}"
        legend.append(fit([Segment(f"{part.glyph} ", style), Segment(description)], width))

    size = f"  {figures.tokens(used)} of {figures.tokens(context.window)} tokens"
    title = [Segment("Context", palette.strong), Segment(size, palette.muted)]
    return [BLANK, fit(title, width), bar, *legend]
