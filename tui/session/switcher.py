"""The sessions that are open in one window, and which of them is shown.

- Each open session is one of Textual's modes: a stack of its own, with the session's screen at the
  bottom and its dialogs on top. Closing a session removes the whole stack.
- At most one session is shown, and it gets every key. A *cover*, such as the board, is a screen
  that takes the place of all of them.
- A session is shown at once, before its engine is reached, so all that is typed from then on is its
  own. If the engine cannot be reached, what was shown before comes back.
- `replace` closes the session that is left, and its draft moves on. `show` leaves it open, out of
  sight, unless it has no log and so could never be found again.
- A session that is out of sight still follows its events, but paints and asks nothing, and its
  engine knows that nobody is there. If that engine ends, showing the session starts another.
- Only the latest `MOST_OUT_OF_SIGHT` stay open. The others go on the shelf.
"""

import asyncio
import gc
import sys
from collections.abc import Awaitable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any, Final

from textual.app import App
from textual.screen import Screen

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.session.host import Connect, SessionHost
from pilothouse.tui.session.open_session import OpenSession
from pilothouse.tui.session.shelf import Shelf
from pilothouse.tui.terminal.internals import add_later_mode, forget_removed_widgets

if TYPE_CHECKING:
    from pilothouse.core.session.replay import Replay

FIRST_MODE: Final = "window-1"
MOST_OUT_OF_SIGHT: Final = 4
_LONGEST_WAIT_TO_PAINT: Final = 0.15
_THREAD_TURN_SECONDS: Final = 0.0005
"""A key waits this long for a busy thread, several times over. Python's default is 5 ms."""


class Switcher:
    """Opens, shows and closes a window's sessions."""

    def __init__(self, app: App[Any], host: SessionHost, connect: Connect, home: Home) -> None:
        self.sessions: list[OpenSession] = []
        """The one that was shown longest ago comes first."""
        self.current: OpenSession | None = None
        """The session that is shown, or that lies under the cover."""
        self.shelf = Shelf(home.sockets)
        self.failure: UserError | None = None
        """Why the workbench had to close."""
        self._app = app
        self._host = host
        self._connect = connect
        self._cover_mode: str | None = None
        """The mode of the cover, while one is shown."""
        self._opened_from_cover: set[str] = set()
        """The modes of those sessions. If one cannot be opened, the cover comes back."""
        self._later_modes = (f"window-{number}" for number in count(2))

    @property
    def shown(self) -> OpenSession | None:
        return None if self._cover_mode else self.current

    def begin_with_session(self, launch: Launch, replay: "Replay | None") -> OpenSession:
        session = OpenSession(self._host, FIRST_MODE, launch, replay=replay, is_first=True)
        self.current = session
        self.sessions.append(session)
        self._app.add_mode(FIRST_MODE, lambda: session.screen)
        return session

    def begin_with_cover(self, screen: Screen[Any]) -> None:
        self._cover_mode = FIRST_MODE
        self._app.add_mode(FIRST_MODE, lambda: screen)

    async def run_first_session(self) -> None:
        """Call it after the first frame."""
        if not self.sessions or self.sessions[0].mode != FIRST_MODE:
            return
        session = self.sessions[0]
        try:
            await session.connect(self._connect)
        except UserError as error:
            self._exit(str(error))
            return
        if not self._app.is_headless:
            gc.freeze()  # Nearly all that exists now lives to the end, so collections can skip it.
            sys.setswitchinterval(_THREAD_TURN_SECONDS)
        await session.follow_events()

    def show(self, launch: Launch) -> None:
        """Shows the launch's session, which may be open already, and keeps the one that is left."""
        session = self.find(launch.resume)
        previous = self.current
        if session and session.is_stopped:
            self._open(launch, replacing=session)
        elif session:
            self._bring_forward(session)
            if previous and previous is not session and not previous.can_be_found_again:
                self._discard(previous, heir=session)
        elif previous and not previous.can_be_found_again:
            self._open(launch, replacing=previous)
        else:
            self._open(launch, replacing=None)

    def replace(self, launch: Launch, notice: str) -> None:
        self._open(launch, notice, replacing=self.current)

    def find(self, session_id: str | None) -> OpenSession | None:
        matches = (session for session in reversed(self.sessions) if session.id == session_id)
        return next(matches, None) if session_id else None

    async def let_go_of(self, session_id: str) -> None:
        """Closes an idle session that is out of sight, so that its engine ends."""
        session = self.find(session_id)
        if session is None or session is self.current or session.must_stay_open:
            return
        if not (session.view and session.view.working):
            self._take_out(session)
            await self._close(session)

    def show_cover(self, screen: Screen[Any]) -> None:
        mode = next(self._later_modes)
        add_later_mode(self._app, mode, screen)
        self._app.switch_mode(mode)
        self._drop_cover()
        self._cover_mode = mode
        if self.current:
            self.current.step_back()

    def leave_cover(self) -> None:
        """Goes back to the session under the cover, or exits if there is none."""
        if self.current is None:
            self._app.exit()
        elif self.current.is_stopped:
            self.replace(self.current.reopening_launch(), "")
        else:
            self._bring_forward(self.current)

    def note_end(self, mode: str, problem: str, *, was_idle: bool) -> None:
        session = self.shown
        if session is None or session.mode != mode or not self._app.is_running:
            return
        if was_idle:  # The person came back just as the engine gave up on them.
            self.replace(session.reopening_launch(), "")
        else:
            self._exit(problem)

    async def close(self) -> None:
        self.shelf.release_all()
        await asyncio.gather(*(session.close() for session in self.sessions))

    def _exit(self, problem: str) -> None:
        self.failure = UserError(problem) if problem else None
        self._app.exit()

    def _open(self, launch: Launch, notice: str = "", *, replacing: OpenSession | None) -> None:
        previous = self.current
        session = OpenSession(self._host, next(self._later_modes), launch, notice=notice)
        if replacing:
            self._leave_bookmark(replacing)
            session.take_over_from(replacing)
        elif previous:
            session.screen.arrange_like(previous.screen)
        session.bookmark = self.shelf.bookmarks.get(launch.resume or "")
        if self._cover_mode:
            self._opened_from_cover.add(session.mode)
        self.sessions.append(session)
        add_later_mode(self._app, session.mode, session.screen)
        mounting = self._bring_forward(session, keeps_previous=replacing is not previous)
        self._app.run_worker(self._connect_next(session, previous, replacing, mounting))
        if launch.resume:
            self._app.run_worker(self._paint_once_filled(session))

    async def _paint_once_filled(self, session: OpenSession) -> None:
        """Empty frames would only flicker, and hold up the one that the person is waiting for."""
        with self._app.batch_update(), suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_TO_PAINT):
                await session.is_filled.wait()
            session.layout.paint()
        if self._app.is_running:
            self._app.screen.refresh(layout=True)

    def _bring_forward(
        self, session: OpenSession, *, keeps_previous: bool = True
    ) -> Awaitable[None]:
        """Takes effect at once. The result can be awaited until the screen is mounted."""
        previous = self.current
        self.current = session
        self.sessions.remove(session)
        self.sessions.append(session)
        mounting = self._app.switch_mode(session.mode)
        self._drop_cover()
        if previous and previous is not session and keeps_previous:
            previous.step_back()
        session.come_forward()
        return mounting

    def _drop_cover(self) -> None:
        if mode := self._cover_mode:
            self._cover_mode = None
            self._app.run_worker(self._remove_mode(mode))

    async def _connect_next(
        self,
        session: OpenSession,
        previous: OpenSession | None,
        replaced: OpenSession | None,
        mounting: Awaitable[None],
    ) -> None:
        await mounting
        try:
            await session.connect(self._connect)
        except UserError as error:
            self._give_up(session, previous, replaced, str(error))
            return
        self.shelf.release(session.launch.resume or "")
        if replaced in self.sessions and replaced is not self.current:
            assert replaced is not None
            self._discard(replaced, heir=session)
        self._shelve_oldest()
        # In a worker of its own, or this one would hold on to the others for as long as it ran.
        self._app.run_worker(session.follow_events())

    def _give_up(
        self,
        session: OpenSession,
        previous: OpenSession | None,
        replaced: OpenSession | None,
        problem: str,
    ) -> None:
        """Goes back to what was left, because `session` could not be opened."""
        if previous not in self.sessions:
            previous = next((other for other in self.sessions[::-1] if other is not session), None)
        returns_to_cover = self.shown is session and session.mode in self._opened_from_cover
        if returns_to_cover:
            self.current = previous
            self._host.return_to_board(problem)
        if previous is None:
            self._give_up_only_session(session, problem)
            return
        heir = replaced if replaced and replaced in self.sessions else previous
        if replaced is heir:
            heir.prompt.take_draft_from(session.prompt)
        if self.shown is not session:
            if not returns_to_cover:
                self._app.notify(problem, severity="error", markup=False)
            if self.current is session:
                self.current = previous
        elif previous.is_stopped:
            self._bring_forward(previous)
            self._exit(problem)
        else:
            self._bring_forward(previous)
            previous.transcript.add_notice(problem, "error")
            previous.transcript.jump(None)
        self._discard(session, heir=heir)

    def _give_up_only_session(self, session: OpenSession, problem: str) -> None:
        if self._cover_mode is None:
            self._exit(problem)
            return
        self.current = None
        self._take_out(session)
        self._app.run_worker(self._close(session))

    def _shelve_oldest(self) -> None:
        out_of_sight = [session for session in self.sessions if session is not self.current]
        excess = max(0, len(out_of_sight) - MOST_OUT_OF_SIGHT)
        for session in out_of_sight[:excess]:
            if session.id and not session.must_stay_open:
                self._take_out(session)
                session.put_text_away()
                self._app.run_worker(self._hold_and_close(session, session.id))

    async def _hold_and_close(self, session: OpenSession, session_id: str) -> None:
        await self.shelf.hold(session_id)
        await self._close(session)

    def _discard(self, session: OpenSession, *, heir: OpenSession) -> None:
        """Closes a session that is not shown. What it had not sent goes to `heir`."""
        session.hand_over_to(heir if heir in self.sessions else self.sessions[-1])
        self._take_out(session)
        self._app.run_worker(self._close(session))

    def _take_out(self, session: OpenSession) -> None:
        self._leave_bookmark(session)
        self.sessions.remove(session)

    def _leave_bookmark(self, session: OpenSession) -> None:
        if session.id and (bookmark := session.make_bookmark()):
            self.shelf.bookmarks[session.id] = bookmark

    async def _close(self, session: OpenSession) -> None:
        await session.close()
        await self._remove_mode(session.mode)
        # Textual keeps its first screen for good, and `gc.freeze` keeps what it has frozen.
        session.transcript.clear()

    async def _remove_mode(self, mode: str) -> None:
        # As the app stops, Textual goes through its modes to close them, so none may be removed.
        if self._app.is_running:
            await self._app.remove_mode(mode)
            forget_removed_widgets(self._app)
