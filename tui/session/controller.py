"""Carries one engine's events to its session's view, panes and dialogs.

Each event goes, in this order:

1. to the view, so that all that follows can read the state with the event included;
2. to the screen's panes and bars. An event that is only a piece of a stream stops here;
3. to the notifications, the open dialog, the request that it answers, and the outbox.

After a `Reset` the view starts empty and the past comes again, up to `Ready`. Meanwhile nothing is
painted and no dialog opens, since most of the past's questions were answered long ago.
"""

import asyncio
import gc
import time
from collections.abc import Callable
from functools import partial
from typing import Final

from pilothouse.core.protocol.base import Entry
from pilothouse.core.protocol.connection import Connection, Event, TracksPresence, WarmsUp
from pilothouse.core.protocol.live import Closed, Ready, Reset
from pilothouse.core.settings.home import Home
from pilothouse.tui.dialogs.presenter import QuestionPresenter
from pilothouse.tui.panes.base import EventSubscriber
from pilothouse.tui.panes.pane import STREAM_EVENTS
from pilothouse.tui.prompt.typed_text import IDLE_HINT
from pilothouse.tui.session.notifications import Notifications
from pilothouse.tui.session.outbox import Outbox
from pilothouse.tui.session.preloading import Preloader
from pilothouse.tui.session.requests import PendingRequests
from pilothouse.tui.session.returned_messages import ReturnedMessages
from pilothouse.tui.session.screen import SessionScreen
from pilothouse.tui.session.scroll_marks import ScrollMarks
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.ui import SessionUi

_LONGEST_BUSY_SECONDS: Final = 0.01
"""A backlog of events lets the keyboard in this often."""
_PAUSE_SECONDS: Final = 0.001
"""Not zero, because a key takes many turns of the event loop to reach the screen."""


class SessionController:
    """The part of an open session that exists once its engine is reached."""

    def __init__(
        self,
        ui: SessionUi,
        screen: SessionScreen,
        connection: Connection,
        opened_at: float,
        *,
        on_ready: Callable[[Ready], None],
        on_closed: Callable[[Closed], None],
    ) -> None:
        self.connection = connection
        self.view = SessionView()
        self.requests = PendingRequests()
        self.scroll_marks = ScrollMarks(ui.transcript)
        sessions = Home.find(ui.launch.environ).sessions
        warn = partial(ui.transcript.add_notice, level="warning")
        self.outbox = Outbox(ui.prompt, sessions, connection.send, warn)
        self.notifications = Notifications(ui, screen.app)
        self.questions = QuestionPresenter(
            ui,
            screen.set_timer,
            lambda: self.notifications.digest,
            lambda: screen.changes_are_asking,
        )
        self._ui = ui
        self._screen = screen
        self._on_ready = on_ready
        self._on_closed = on_closed
        self._returned = ReturnedMessages(opened_at)
        self._is_closed = False
        self._handle_event(Reset())

    async def follow_events(self) -> None:
        """Returns when the connection ends."""
        last_pause = time.monotonic()
        preloader = Preloader()
        async for event in self.connection.events():
            await preloader.prepare_for(event)
            if not self._is_closed:
                self._handle_event(event)
            if time.monotonic() - last_pause > _LONGEST_BUSY_SECONDS:
                await asyncio.sleep(_PAUSE_SECONDS)
                last_pause = time.monotonic()

    async def close(self) -> None:
        self._is_closed = True
        if not self.view.ready:
            gc.enable()
        await self.connection.close()

    def expect_message(self) -> None:
        """Tells the engine that a message waits for the session to begin."""
        if isinstance(self.connection, WarmsUp):
            self.connection.expect_message()

    def set_away(self, is_away: bool) -> None:
        """Tells the engine that the person has turned to something else, or is back."""
        if isinstance(self.connection, TracksPresence):
            self.connection.set_away(is_away)
        if not is_away:
            self.notifications.retake_window_title(self.view)

    def catch_up(self) -> None:
        """Takes the events up to the next `Ready` as the past, without starting afresh."""
        self.view.ready = None
        self._screen.pane_layout.is_catching_up = True
        gc.disable()

    def refresh(self) -> None:
        """Brings the timer, the prompt and the question's dialog into line with the view."""
        if not self.view.ready:
            return
        is_replay = self._ui.replay is not None
        self._screen.set_ticking(self.view.working or is_replay)
        self._screen.above_prompt.update()
        if is_replay:
            return
        if texts := self._returned.take():
            self._ui.prompt.give_back(self.outbox.take_returned(texts))
        self.questions.update()
        self._ui.prompt.placeholder = self._prompt_hint()

    def _handle_event(self, event: Event) -> None:
        if event.type == "reset":
            self._start_afresh()
        view = self.view
        view.apply(event)
        self._screen.handle_event(event, view)
        if event.type in STREAM_EVENTS:
            return

        if isinstance(event, Entry):
            self.scroll_marks.note_entry(event.id)
        self.notifications.handle_event(event, view)
        self.questions.handle_event(event)
        if view.ready and isinstance(dialog := self._ui.top_dialog, EventSubscriber):
            dialog.handle_event(event, view)
        self.requests.handle_event(event)
        self.outbox.handle_event(event, view)
        self._returned.handle_event(event, is_live=view.ready is not None)
        if event.type == "ready":
            self._on_ready(event)
            gc.enable()
        elif event.type == "closed":
            self._on_closed(event)
        self.refresh()

    def _start_afresh(self) -> None:
        replay = self._ui.replay
        self.view = SessionView(clock=replay.now if replay else None)
        self.scroll_marks = ScrollMarks(self._ui.transcript)
        gc.disable()  # What the past is folded into stays, so collecting meanwhile is waste.

    def _prompt_hint(self) -> str:
        key = self._ui.keymap.label
        if self._screen.changes_are_asking:
            if self.view.question:
                return "A question waits until you have finished above"
            return "Your keys go to the box above"
        if self._screen.changes_have_keys and self.questions.is_aside:
            return f"A question waits: {key('to_prompt')} and then {key('send')} shows it"
        if self._screen.changes_have_keys:
            return f"{key('to_prompt')} to write here · {key('escape')} closes the changes"
        if self.questions.is_aside:
            return f"A question waits: {key('send')} shows it"
        if agent := self._ui.watched_agent:
            return f"Write to {agent} · {key('escape')} goes back"
        if self.view.proof.is_proving and not self.view.plan_state.active:
            return f"Checking the work · a message or {key('escape')} skips that"
        if self.view.working:
            hint = f"Steer the run · {key('follow_up')} queues · {key('escape')} interrupts"
            if self._screen.waits_for_command:
                hint += f" · {key('background')} backgrounds it"
            return hint
        return IDLE_HINT
