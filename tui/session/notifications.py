"""Calls the person back when they are needed, and tells them what they missed."""

import time
from pathlib import PurePath
from typing import Any, Final

from textual.app import App

from pilothouse.core.base.text import counted
from pilothouse.core.protocol.connection import Event
from pilothouse.tui.render.messages import Remark
from pilothouse.tui.render.outcome import outcome_of
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.terminal import desktop
from pilothouse.tui.ui import SessionUi

NOTIFY_AFTER_SECONDS: Final = 20.0
"""After this long without a key, a question or the end of a run sends a desktop notification."""
DIGEST_AFTER_SECONDS: Final = 180.0
"""After this long without a key, the next one brings a digest of what happened meanwhile."""


class Notifications:
    """One session's window title, desktop notifications and digests. A replay has none."""

    def __init__(self, ui: SessionUi, app: App[Any]) -> None:
        self.digest = ""
        """The latest digest, until the person acts on it."""
        self._ui = ui
        self._app = app
        self._window_title = ""
        self._last_active_at = time.time()
        self._unwatched_since: float | None = None
        """When the last client left the session."""

    def note_activity(self, view: SessionView) -> None:
        """The person has pressed a key, or come back to the window."""
        since = self._last_active_at
        now = time.time()
        self._last_active_at = now
        self.digest = ""
        if now - since >= DIGEST_AFTER_SECONDS and view.ready and not view.clock:
            self._show_digest(view.timeline.digest(since, now))

    def handle_event(self, event: Event, view: SessionView) -> None:
        if event.type == "presence":
            if event.watched and self._unwatched_since is not None:
                self._show_digest(view.timeline.digest(self._unwatched_since, event.at))
            self._unwatched_since = None if event.watched else event.at
        elif event.type in ("question_closed", "user_message"):
            self.digest = ""
        if not view.ready or view.clock:
            return

        self._update_window_title(view)
        if _needs_the_person(event, view) and self._is_person_away() and view.ready.notify:
            desktop.send_notification(self._app, f"{_describe_status(view)} in {_name_of(view)}")

    def retake_window_title(self, view: SessionView) -> None:
        """The session is shown again, and the title is another's."""
        self._window_title = ""
        if view.ready and not view.clock:
            self._update_window_title(view)

    def _update_window_title(self, view: SessionView) -> None:
        title = f"{_describe_status(view)} · {_name_of(view)} · pilothouse".removeprefix(" · ")
        if title != self._window_title and self._ui.is_shown:
            desktop.set_title(self._app, title)
            self._window_title = title

    def _is_person_away(self) -> bool:
        idle_seconds = time.time() - self._last_active_at
        return not self._app.app_focus or idle_seconds >= NOTIFY_AFTER_SECONDS

    def _show_digest(self, digest: str) -> None:
        if digest:
            self.digest = digest
            self._ui.transcript.add(Remark("◷", digest, "accent"))


def _name_of(view: SessionView) -> str:
    assert view.ready is not None
    return view.title or PurePath(view.ready.cwd).name


def _needs_the_person(event: Event, view: SessionView) -> bool:
    if event.type == "question_asked":
        return view.working
    return event.type == "result" and event.status != "interrupted" and not view.follow_ups


def _describe_status(view: SessionView) -> str:
    if view.working:
        return "? Waiting for you" if view.question else "▶ Working"
    if view.result is None:
        return ""
    label = outcome_of(view.result, is_stale=view.proof.is_stale).label
    proof = view.result.proof
    if proof is None or view.proof.is_stale:
        return label
    if proof.verdict == "failing":
        return f"{label}: {proof.headline}"
    return f"{label}, {counted(len(proof.cautions), 'caution')}" if proof.cautions else label
