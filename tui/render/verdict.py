"""Draws a verdict, and words the side runs that lead to it."""

from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.diff import draw_file_diffs
from pilothouse.tui.render.lines import BLANK, Line, indented, span, wrap
from pilothouse.tui.render.messages import INDENT, Tone
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.proof import Caution, Proof, ProofVerdict, SideRun

SIDE_RUNS: Final["dict[SideRun, str]"] = {
    "control": "the final files in a copy",
    "before": "the files as they were",
    "original_tests": "the original tests on the new code",
    "without_change": "the tests without the change",
    "without_ignored": "the tests without the ignored files",
}
"""What each side run tries."""
VERDICT_TONES: Final["dict[ProofVerdict, Tone]"] = {
    "proved": "success",
    "checked": "success",
    "unchecked": "warning",
    "failing": "error",
}
_FOLDED_REASONS: Final = 5


def verdict_tone(proof: "Proof") -> Tone:
    """Returns a verdict's colour. A test that was asked to fail is no error, and prose no risk."""
    if proof.test_first:
        return "warning"
    if proof.verdict == "unchecked" and proof.prose_only:
        return "muted"
    return VERDICT_TONES[proof.verdict]


class VerdictBlock(Block):
    """The closing line, with the reasons and cautions. It opens to the diffs and the proof."""

    def __init__(self, proof: "Proof") -> None:
        self._proof = proof

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        # The protocol is slow to load, which the first frame need not wait for.
        from pilothouse.core.session.proof_words import describe_old_failures, verdict_mark

        proof = self._proof
        closing_line = draw_item(
            verdict_mark(proof), proof.summary, verdict_tone(proof), width, palette
        )
        inner_width = width - INDENT
        details = self._draw_reasons(inner_width, palette, expanded)
        for caution in proof.cautions:
            details += _draw_caution(caution, inner_width, palette, expanded)
        if proof.old_failures:
            details += draw_item("·", describe_old_failures(proof), "muted", inner_width, palette)
        if expanded:
            for test in proof.proved_by:
                text = f"{test} fails without the change, and passes with it."
                details += draw_item("✓", text, "muted", inner_width, palette)
        return [BLANK, *closing_line, *indented(details, INDENT)]

    def _draw_reasons(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        reasons = self._proof.reasons
        visible = reasons if expanded else reasons[:_FOLDED_REASONS]
        lines = []
        for reason in visible:
            lines += wrap([span(reason, palette.text)], width, [Segment("✗ ", palette.error)])
        if hidden_count := len(reasons) - len(visible):
            lines.append([Segment(f"▸ {counted(hidden_count, 'more reason')}", palette.muted)])
        return lines


def draw_item(glyph: str, text: str, tone: Tone, width: int, palette: Palette) -> list[Line]:
    style = palette.named(tone)
    return wrap([span(text, style)], width, [Segment(f"{glyph} ", style)])


def _draw_caution(caution: "Caution", width: int, palette: Palette, expanded: bool) -> list[Line]:
    lines = draw_item("!", caution.text, "warning", width, palette)
    if not caution.diff:
        return lines
    if expanded:
        return lines + indented(draw_file_diffs(caution.diff, width - INDENT, palette), INDENT)
    return lines + indented([[Segment("▸ The diff", palette.muted)]], INDENT)
