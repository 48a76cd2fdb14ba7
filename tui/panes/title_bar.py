"""Where the session is, and what it may do."""

from pathlib import Path
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import one_line
from pilothouse.tui.panes.widgets import Bar
from pilothouse.tui.render.lines import Line, span, spread, width_of
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.live import Ready
    from pilothouse.tui.state.view import SessionView

_LONGEST_TITLE: Final = 40
_LONGEST_FOLDER: Final = 30
_GAP_COLUMNS: Final = 2


class TitleBar(Bar):
    """The folder, the branch and the title on the left; the model and the mode on the right."""

    def draw(self, width: int) -> Line:
        palette = self.palette
        view = self.view
        program = Segment("pilothouse  ", palette.heading)
        if view is None or view.ready is None:
            return [program]

        ready = view.ready
        right = _draw_mode(view, ready, palette)
        full_name = _model_name(view, ready)
        for name in (full_name, full_name.rpartition("/")[2]):
            model = span(f"{name}  ", palette.muted)
            if width_of([model, *right]) <= width // 2:
                right.insert(0, model)
                break
        title = one_line(view.title, _LONGEST_TITLE)
        branch_and_title = span(f"  {ready.branch or ''}  {title}".rstrip(), palette.muted)
        room = width - width_of([program, branch_and_title, *right]) - _GAP_COLUMNS
        folder = span(_shorten(Path(ready.cwd), room), palette.text)
        return spread([program, folder, branch_and_title], right, width)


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
    home = Path.home()
    text = str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)
    return text if len(text) <= min(room, _LONGEST_FOLDER) else f"…/{folder.name}"
