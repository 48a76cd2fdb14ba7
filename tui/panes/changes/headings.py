"""The line above the whole pane, and the one above a file's diff."""

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.core.protocol.changes import ChangedFile, ChangesListed
from pilothouse.tui.panes.changes.annotations import Annotations
from pilothouse.tui.panes.changes.file_list import (
    NOT_THE_AGENTS,
    OTHER_COMMENTS,
    draw_path,
    draw_size,
)
from pilothouse.tui.render import figures
from pilothouse.tui.render.lines import Line, fit, span, spread, width_of
from pilothouse.tui.render.palette import Palette


def draw_totals(
    listing: ChangesListed, annotations: Annotations, width: int, palette: Palette
) -> Line:
    """It goes through every file, so keep the answer."""
    files = listing.files
    added = sum(file.added for file in files)
    removed = sum(file.removed for file in files)
    title = listing.title[:1].upper() + listing.title[1:]
    file_count = len(files) + listing.left_out + listing.pending
    left = [
        *fit([span(title, palette.heading)], width // 2),
        Segment(f"  {counted(file_count, 'file')} ", palette.muted),
    ]
    if not listing.is_complete:
        return fit([*left, Segment("· counting…", palette.muted)], width)
    left += figures.line_counts(added, removed, palette)

    right = []
    if waiting := len(annotations.comments.waiting):
        right.append(Segment(f"✎ {waiting} to send", palette.accent))
    if annotations.comments.revision and (viewed := sum(map(annotations.is_viewed, files))):
        right.append(Segment(f"  {viewed:,}/{len(files):,} viewed", palette.success))
    if others := sum(file.author != "agent" for file in files):
        legend = Segment(f"  {NOT_THE_AGENTS} {others:,} not only the agent's", palette.warning)
        if width_of([*left, legend, *right]) < width:
            left.append(legend)
    return spread(left, right, width)


def draw_file_heading(
    file: ChangedFile, position: str, width: int, palette: Palette, *, is_viewed: bool
) -> Line:
    """`position` says which file and which hunk the cursor is in."""
    facts: list[str] = []
    if file.status in ("added", "deleted"):
        facts.append(file.status)
    if file.generated:
        facts.append("generated")
    if is_viewed:
        facts.append("viewed")
    details = [*draw_size(file, palette), Segment(f"  {', '.join(facts)}".rstrip(), palette.muted)]
    right = [Segment(f" {position}", palette.muted)]
    room = max(width // 3, width - width_of([*details, *right]) - 1)
    name = draw_path(file.path or OTHER_COMMENTS, room, palette)
    if file.old_path:
        old_room = max(1, room - width_of(name) - 3)
        old_name = draw_path(file.old_path, old_room, palette, is_faint=True)
        name = [*old_name, Segment(" → ", palette.muted), *name]
    left = fit([*name, *details, Segment(" ")], width - width_of(right))
    rule = Segment("─" * (width - width_of(left + right)), palette.rule)
    return fit([*left, rule, *right], width)
