"""The list of changed files, with their counts and marks."""

from collections.abc import Sequence
from typing import Final

from rich.cells import cell_len
from rich.segment import Segment

from pilothouse.core.protocol.changes import ChangedFile
from pilothouse.tui.panes.changes.annotations import Annotations
from pilothouse.tui.render.lines import Line, fit, shaded, span, width_of
from pilothouse.tui.render.palette import Palette

OTHER_COMMENTS: Final = "Other comments"
NOT_THE_AGENTS: Final = "*"
_STATUS_MARKS: Final = {
    "added": ("A", "success"),
    "modified": ("M", "warning"),
    "deleted": ("D", "error"),
    "renamed": ("R", "accent"),
}


class FileList:
    """Scrolls by itself under the wheel, and comes back to the chosen file when that changes."""

    def __init__(self) -> None:
        self.top = 0
        self._followed: tuple[int, int] | None = None
        self._drawn: tuple[object, list[Line]] = (None, [])

    def draw(
        self,
        files: Sequence[ChangedFile],
        chosen: int,
        annotations: Annotations,
        size: tuple[int, int],
        palette: Palette,
    ) -> list[Line]:
        width, height = size
        if self._followed != (chosen, height):
            self._followed = chosen, height
            margin = min(2, (height - 1) // 2)
            self.top = max(chosen + margin + 1 - height, min(self.top, chosen - margin))
        self.top = max(0, min(self.top, len(files) - height))
        in_view = files[self.top : self.top + height]
        wanted = in_view, annotations.revision, width, palette
        if self._drawn[0] != wanted:
            lines = [_draw_file(file, annotations, width, palette) for file in in_view]
            self._drawn = wanted, lines
        return [
            shaded(line, width, palette.selected) if index == chosen else line
            for index, line in enumerate(self._drawn[1], self.top)
        ]


def draw_size(file: ChangedFile, palette: Palette) -> Line:
    """Draws a file's counts, leaving out a zero, or says why it has none."""
    if file.binary or file.too_large:
        return [Segment(" binary" if file.binary else " large", palette.muted)]
    if not file.counted:
        return [Segment(" …", palette.muted)]
    line = []
    if file.added:
        line.append(Segment(f" +{file.added}", palette.success))
    if file.removed:
        line.append(Segment(f" −{file.removed}", palette.error))
    if not line and file.status == "modified" and file.old_mode != file.new_mode:
        line.append(Segment(" mode", palette.muted))
    return line


def draw_path(path: str, width: int, palette: Palette, *, is_faint: bool = False) -> Line:
    """Cuts a long path at its start, since its end says the most."""
    text = span(path).text.replace("\n", "␊")
    if cell_len(text) > width:
        text = text[-width:]
        while text and cell_len(text) > width - 1:
            text = text[1:]
        text = f"…{text}"
    folder, slash, name = text.rpartition("/")
    name_style = palette.muted if is_faint else palette.strong
    return [Segment(folder + slash, palette.muted), Segment(name, name_style)]


def _draw_file(file: ChangedFile, annotations: Annotations, width: int, palette: Palette) -> Line:
    if not file.path:
        return fit([Segment(f"✎ {OTHER_COMMENTS}", palette.accent)], width)
    is_viewed = annotations.is_viewed(file)
    letter, tone = ("✓", "success") if is_viewed else _STATUS_MARKS[file.status]
    status = Segment(f"{letter} ", palette.named(tone))

    marks = []
    if file.author != "agent":
        marks.append(Segment(f" {NOT_THE_AGENTS}", palette.warning))
    for glyph, tone in annotations.verifier_marks(file):
        marks.append(Segment(f" {glyph}", palette.named(tone)))
    if count := annotations.comment_count(file):
        marks.append(Segment(f" ✎{count}", palette.accent))
    size = draw_size(file, palette)

    room = max(1, width - width_of([status, *marks, *size]))
    path = draw_path(file.path, room, palette, is_faint=is_viewed or file.generated)
    gap = Segment(" " * (room - width_of(path)))
    return fit([status, *path, *marks, gap, *size], width)
