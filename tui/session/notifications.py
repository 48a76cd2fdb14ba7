"""Calls the person back when they are needed, and tells them what they missed."""

import time
from pathlib import PurePath
from typing import TYPE_CHECKING, Final

from pilothouse.core.protocol.connection import Event
from pilothouse.tui.render.messages import Remark
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.terminal import desktop

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

LOOKING_AWAY: Final = 20.0
ABSENCE: Final = 180.0
"""Seconds without a key, before a call and before a digest."""


class Notifications:
    def __init__(self, app: "Workbench") -> None:
        self._app, self._title = app, ""
        self._present = time.time()
        self._left: float | None = None
        self.digest = ""
        """The latest, until the person acts on it."""

    def noticed(self, view: SessionView) -> None:
        """The person has pressed a key, or come back to the window."""
        since, self._present, self.digest = self._present, time.time(), ""
        if self._present - since >= ABSENCE and view.ready and not view.clock:
            self._tell(view.timeline.digest(since, self._present))

    def show(self, event: Event, view: SessionView) -> None:
        if event.type == "presence":
            if event.watched and self._left is not None:
                self._tell(view.timeline.digest(self._left, event.at))
            self._left = None if event.watched else event.at
        elif event.type in ("question_closed", "user_message"):
            self.digest = ""
        if not view.ready or view.clock:
            return
        state, name = _state(view), view.title or PurePath(view.ready.cwd).name
        if (title := f"{state} · {name} · pilothouse".removeprefix(" · ")) != self._title:
            desktop.set_title(self._app, title)
            self._title = title
        asked = event.type == "question_asked" and view.working
        ended = event.type == "result" and event.status != "interrupted" and not view.follow_ups
        away = not self._app.app_focus or time.time() - self._present >= LOOKING_AWAY
        if (asked or ended) and away and view.ready.notify:
            desktop.call_back(self._app, f"{state} in {name}")

    def _tell(self, digest: str) -> None:
        if digest:
            self.digest = digest
            self._app.transcript.add(Remark("◷", digest, "accent"))


def _state(view: SessionView) -> str:
    if view.working:
        return "? Waiting for you" if view.question else "▶ Working"
    if view.result is None:
        return ""
    mark = {"done": "✓", "failed": "✗"}.get(view.result.status, "!")
    return f"{mark} {view.result.status.replace('_', ' ').capitalize()}"
