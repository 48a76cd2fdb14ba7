"""Draws what the checklist says of proof: the verdict, the project's check and the files."""

from itertools import islice
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.core.plans.progress import LineCounts
from pilothouse.core.session.proof_words import is_exempt, verdict_mark
from pilothouse.tui.render import figures
from pilothouse.tui.render.lines import Line, fit, span, spread, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.verdict import SIDE_RUNS, draw_item, verdict_tone

if TYPE_CHECKING:
    from pilothouse.core.protocol.plans import CheckFinished
    from pilothouse.core.protocol.proof import CheckedBy
    from pilothouse.tui.state.view import SessionView

_WIDEST_ROW: Final = 72
"""Or a file's counts would be far from its name."""
_MOST_FILES: Final = 8
"""The pane grows with its contents, and the output below it needs room too."""


def tab_mark(view: "SessionView") -> str:
    """Returns the mark of the verdict on the files as they are, if there is one."""
    proof = view.proof.latest
    if proof is None or _awaits_verdict(view):
        return ""
    if view.proof.is_stale:
        return "!"
    return "" if is_exempt(proof) else verdict_mark(proof)


def has_news(view: "SessionView") -> bool:
    """Returns whether the checklist of work with no plan has more than the project's check."""
    proof = view.proof
    is_checking = proof.is_proving or proof.running_check is not None
    return bool(proof.latest or proof.files or is_checking or _awaits_verdict(view))


def draw_total(view: "SessionView", width: int, palette: Palette) -> list[Line]:
    """Draws the size of all that the verdict is about. Some of it may belong to no task."""
    proof_view = view.proof
    files = proof_view.files
    is_exact = not (proof_view.is_stale or _awaits_verdict(view))
    if not (files and is_exact and len(files) == proof_view.file_count):
        return []
    label = Segment(f"  In all, {counted(len(files), 'file')} ", palette.muted)
    return [fit([label, *figures.total_line_counts(files.values(), palette)], width)]


def draw_proof(
    view: "SessionView", recounted: LineCounts | None, width: int, palette: Palette
) -> list[Line]:
    """Draws the whole checklist of work that has no plan. `recounted` replaces the view's files."""
    width = min(width, _WIDEST_ROW)
    return [
        *draw_verdict(view, width, palette),
        *_draw_files(view, recounted, width, palette),
        *_draw_checks(view, width, palette),
    ]


def draw_verdict(view: "SessionView", width: int, palette: Palette) -> list[Line]:
    """Draws the verdict on the files as they are now, or else why there is none."""
    proof_view = view.proof
    proof = proof_view.latest
    if proof_view.side_run and proof_view.side_run.run:
        text = f"Trying {SIDE_RUNS[proof_view.side_run.run]}"
        return draw_item("▶", text, "accent", width, palette)
    if proof_view.is_proving:
        return draw_item("▶", "Checking the work", "accent", width, palette)
    if _awaits_verdict(view):
        return draw_item("◌", "Not checked yet", "muted", width, palette)
    if proof is None:
        return []
    if proof_view.is_stale:
        return draw_item("!", "Files changed since the verdict: /verify", "warning", width, palette)

    headline = "Only documents changed" if is_exempt(proof) else proof.headline
    text = headline[:1].upper() + headline[1:]
    lines = draw_item(verdict_mark(proof), text, verdict_tone(proof), width, palette)
    if proof.cautions:
        lines += draw_item("!", counted(len(proof.cautions), "caution"), "warning", width, palette)
    return lines


def _draw_checks(view: "SessionView", width: int, palette: Palette) -> list[Line]:
    """Draws the project's check, and any other command that the verdict rests on."""
    if view.ready is None:
        return []
    runs = view.proof.runs_on_present_files
    running = view.proof.running_check
    commands = [*view.ready.checks, *runs, *([running.command] if running else [])]

    lines = []
    for command in dict.fromkeys(commands):
        note = ""
        if running and running.command == command:
            glyph = Segment("▶ ", palette.accent)
        elif run := runs.get(command):
            glyph = _draw_outcome(run, palette)
            note = run.tests.in_words if run.tests else ""
        else:
            glyph = Segment("◌ ", palette.muted)
            note = "plans only" if view.ready.checks_plans_only else ""
        right = [Segment(note, palette.muted)] if note else []
        lines.append(spread([glyph, span(command, palette.code)], right, width))
    if not view.ready.checks and not view.clock:
        lines += wrap([Segment("No project check. /check sets one.", palette.muted)], width)
    return lines


def _draw_files(
    view: "SessionView", recounted: LineCounts | None, width: int, palette: Palette
) -> list[Line]:
    files = view.proof.files if recounted is None else recounted
    file_count = view.proof.file_count if recounted is None else len(recounted)
    lines = []
    for path, (added, removed) in islice(files.items(), _MOST_FILES):
        counts = figures.line_counts(added, removed, palette) if added or removed else []
        if path in view.proof.renamed:
            counts.insert(0, Segment("renamed " if counts else "renamed", palette.muted))
        mark = Segment("? ", palette.warning) if path in view.proof.in_doubt else Segment("  ")
        lines.append(spread([mark, span(path, palette.text)], counts, width))
    if (unlisted_count := file_count - len(lines)) > 0:
        lines.append([Segment(f"  {counted(unlisted_count, 'more file')}", palette.muted)])
    return lines


def _awaits_verdict(view: "SessionView") -> bool:
    state = view.proof.state
    return view.working and state.turn_changed_files and state.of_this_turn is None


def _draw_outcome(run: "CheckedBy | CheckFinished", palette: Palette) -> Segment:
    if run.ok and not (run.tests and run.tests.failed):
        return Segment("✓ ", palette.success)
    return Segment("✗ ", palette.error)
