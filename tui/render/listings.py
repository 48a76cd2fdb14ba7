"""Blocks for what the person asked to see."""

from collections.abc import Mapping
from itertools import cycle, islice
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, width_of, wrap
from pilothouse.tui.render.messages import Remark
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.entries import FileChange
    from pilothouse.core.protocol.live import ContextShown, DiffShown, RulesListed

RULES_USAGE: Final = (
    "Use /permissions allow|ask|deny|remove RULE, with a rule such as bash(git push *) or "
    "edit(docs/**), or /permissions level ask|edits|auto."
)
_PART_LOOKS: Final = (
    ("█", "keyword"),
    ("▓", "code"),
    ("▒", "warning"),
    ("█", "success"),
    ("▓", "number"),
    ("▒", "accent"),
    ("▚", "error"),
)
_TONES: Final = {"allow": "success", "ask": "warning", "deny": "error"}


def rules_block(listed: "RulesListed", level: str) -> Block:
    def draw(width: int, palette: Palette) -> list[Line]:
        lines = [
            BLANK,
            [Segment("Permissions", palette.strong), span(f"  level {level}", palette.muted)],
        ]
        for effect, rule, source in listed.rules:
            label = Segment(f"{effect:<7}", getattr(palette, _TONES[effect]))
            lines += wrap(
                [span(rule, palette.code), span(f"  {source}", palette.muted)], width, [label]
            )
        none = "" if listed.rules else "There are no rules. "
        return lines + wrap([Segment(none + RULES_USAGE, palette.muted)], width)

    return Drawn(draw)


def diff_blocks(shown: "DiffShown") -> list[Block]:
    files = counted(len(shown.changes) + shown.left_out, "file")
    cut = f" The first {len(shown.changes)} are shown." if shown.left_out else ""
    summary = Remark("◆", f"The agent changed {files} in {shown.title}.{cut}", "accent")
    return [*map(FileDiff, shown.changes), summary]


class FileDiff(Block):
    def __init__(self, change: "FileChange") -> None:
        self._change = change

    def words(self, palette: Palette) -> str:
        return f"{self._change.path}\n{self._change.diff}"

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        path, diff = self._change.path, self._change.diff
        counts = figures.line_counts(self._change.added, self._change.removed, palette)
        rows = draw_diff(diff.split("\n"), path, width, palette) if diff else []
        return [BLANK, spread([span(path, palette.heading)], counts, width), *rows]


def facts_block(title: str, facts: Mapping[str, str]) -> Block:
    def draw(width: int, palette: Palette) -> list[Line]:
        column = min(max(map(len, facts)) + 2, width // 2)
        lines = [BLANK, [Segment(title, palette.strong)]]
        for name, fact in facts.items():
            label = span(f"{name} ".ljust(column), palette.code)
            lines += wrap([span(fact, palette.text)], width, [label])
        return lines

    return Drawn(draw)


def context_block(shown: "ContextShown") -> Block:
    used = sum(shown.parts.values())
    parts = {**shown.parts, "Free": max(0, shown.limit - used)}
    parts["Kept for the reply"] = max(0, shown.window - max(used, shown.limit))
    looks = [*islice(cycle(_PART_LOOKS), len(shown.parts)), ("·", "muted"), ("░", "rule")]

    def draw(width: int, palette: Palette) -> list[Line]:
        size = f"  {figures.tokens(used)} of {figures.tokens(shown.window)} tokens"
        bar, rows, total = list[Segment](), [], 0
        for (name, tokens), (mark, tone) in zip(parts.items(), looks, strict=True):
            total, style = total + tokens, getattr(palette, tone)
            cells = round(width * total / max(used, shown.window)) - width_of(bar)
            bar.append(Segment(mark * cells, style))
            figure = f"{figures.tokens(tokens):>8}{tokens / shown.window:>6.0%}"
            rows.append(fit([Segment(f"{mark} ", style), Segment(f"{name:<22}{figure}")], width))
        title = [Segment("Context", palette.strong), Segment(size, palette.muted)]
        return [BLANK, fit(title, width), bar, *rows]

    return Drawn(draw)
