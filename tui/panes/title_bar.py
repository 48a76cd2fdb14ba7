"""Where the session is, and what it may do."""

from pathlib import Path
from typing import TYPE_CHECKING, Final

from rich.cells import cell_len
from rich.segment import Segment

from pilothouse.core.base.paths import with_tilde
from pilothouse.core.base.text import one_line
from pilothouse.tui.panes.widgets import Bar
from pilothouse.tui.render.lines import Line, fit, span, width_of
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.live import Ready
    from pilothouse.tui.state.view import SessionView

_LONGEST_TITLE: Final = 40
_LONGEST_FOLDER: Final = 30
_GAP_COLUMNS: Final = 2
_FEWEST_LEFT_COLUMNS: Final = 24
_SHORTEST_NAME: Final = 8


class TitleBar(Bar):
    """The folder, the branch and the title on the left; the model and the mode on the right."""

    def draw(self, width: int) -> Line:
        palette = self.palette
        view = self.view
        program = Segment("pilothouse  ", palette.heading)
        if view is None or view.ready is None:
            return [program]

        ready = view.ready
        mode = _draw_mode(view, ready, palette)
        name = _model_name(view, ready)
        if cell_len(name) + width_of(mode) + _GAP_COLUMNS > width // 2:
            name = name.rpartition("/")[2] or name
        # The model matters more than the folder, so the left side is what gives way.
        name_room = width - width_of(mode) - _GAP_COLUMNS - _FEWEST_LEFT_COLUMNS
        model = fit([span(name, palette.muted)], max(_SHORTEST_NAME, name_room))
        right = [*model, Segment(" " * _GAP_COLUMNS), *mode]

        title = one_line(view.title, _LONGEST_TITLE)
        branch_and_title = span(f"  {ready.branch or ''}  {title}".rstrip(), palette.muted)
        place = [branch_and_title]
        if ready.worktree:
            place = [span(f"  worktree {ready.branch or ''}", palette.accent)]
            place.append(span(f"  {title}".rstrip(), palette.muted))
        room = width - width_of([program, *place, *right]) - _GAP_COLUMNS
        folder = span(_shorten(Path(ready.origin_cwd or ready.cwd), room), palette.text)
        parts = [program, folder, *place]
        if ready.worktree and width_of(parts[:-1]) + width_of(right) >= width:
            parts.remove(program)  # Where the work goes matters more than our name.
        left = fit(parts, width - width_of(right) - 1)
        gap = Segment(" " * max(1, width - width_of([*left, *right])))
        return [*left, gap, *right]


def _draw_mode(view: "SessionView", ready: "Ready", palette: Palette) -> Line:
    if view.clock:
        return [Segment(" REPLAY ", palette.chip(palette.warning))]
    style = palette.accent if view.mode == "agent" else palette.warning
    safety = f"{ready.approval} · sandboxed" if ready.sandbox == "on" else ready.approval
    return [
        Segment(f" {view.mode.upper()} ", palette.chip(style)),
        Segment(f" {safety}", palette.muted),
    ]


def _model_name(view: "SessionView", ready: "Ready") -> str:
    """Returns the session's model, unless a fallback or a role's model is at work."""
    if (
        view.working
        and view.last_step_model
        and not (ready.model or "").startswith(view.last_step_model)
    ):
        return view.last_step_model
    if ready.model and view.model and view.model.model.startswith(f"{ready.model}:"):
        return view.model.model  # With its thinking level.
    return ready.model or "no model"


def _shorten(folder: Path, room: int) -> str:
    text = with_tilde(folder, Path.home())
    return text if len(text) <= min(room, _LONGEST_FOLDER) else f"…/{folder.name}"
