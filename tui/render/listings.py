"""Blocks for what the person asked to see."""

from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.text import counted
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.diff import draw_diff
from pilothouse.tui.render.lines import BLANK, Line, span, spread, wrap
from pilothouse.tui.render.messages import Remark
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.entries import FileChange
    from pilothouse.core.protocol.live import DiffShown, RulesListed

RULES_USAGE: Final = (
    "Use /permissions allow|ask|deny|remove RULE, with a rule such as bash(git push *) or "
    "edit(docs/**), or /permissions level ask|edits|auto."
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
    return [*(Drawn(partial(_draw_file, change)) for change in shown.changes), summary]


def _draw_file(change: "FileChange", width: int, palette: Palette) -> list[Line]:
    counts = figures.line_counts(change.added, change.removed, palette)
    rows = draw_diff(change.diff.split("\n"), change.path, width, palette) if change.diff else []
    return [BLANK, spread([span(change.path, palette.heading)], counts, width), *rows]
