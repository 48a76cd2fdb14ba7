"""Where the session is, and what it may do."""

from pathlib import Path

from rich.segment import Segment

from pilothouse.core.base.text import one_line
from pilothouse.tui.panes.base import Bar
from pilothouse.tui.render.lines import Line, span, spread, width_of


class TitleBar(Bar):
    def draw(self, width: int) -> Line:
        palette, view = self.palette, self.view
        name = Segment("pilothouse  ", palette.heading)
        if view is None or (ready := view.ready) is None:
            return [name]
        tone = palette.accent if view.mode == "agent" else palette.warning
        right = [
            Segment(f" {view.mode.upper()} ", palette.chip(tone)),
            Segment(f" {ready.approval}{' · sandboxed' * (ready.sandbox == 'on')}", palette.muted),
        ]
        if view.clock:
            right = [Segment(" REPLAY ", palette.chip(palette.warning))]
        other = (
            view.working and view.answering and not (ready.model or "").startswith(view.answering)
        )
        model = span(f"{view.answering if other else ready.model or 'no model'}  ", palette.muted)
        if width_of([model, *right]) <= width // 2:
            right.insert(0, model)
        branch = span(f"  {ready.branch or ''}  {one_line(view.title, 40)}".rstrip(), palette.muted)
        room = width - width_of([name, branch, *right]) - 2
        return spread(
            [name, span(_short(Path(ready.cwd), room), palette.text), branch], right, width
        )


def _short(folder: Path, room: int) -> str:
    home = Path.home()
    text = str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)
    return text if len(text) <= min(room, 30) else f"…/{folder.name}"
