"""What the board knows and does, apart from its screen.

- It lasts as long as the window, so the cursor, the scope and unsent messages outlast a visit to a
  session.
- It looks at the cards only while it is shown, and in a thread. Once nothing changes it mostly just
  *glances* at their stamps, so an idle board costs no more than an idle workbench.
- It joins no session. What it asks of one runs in the background, and goes on if the person opens
  a session meanwhile.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, NamedTuple

from textual.app import App

from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.client.board import PAGE, CardList, peek, project_of, send_once
from pilothouse.core.protocol.cards import IN_TURN_STATES, Peek, PeekItem, SessionCard
from pilothouse.core.protocol.commands import Command, Submit
from pilothouse.core.protocol.entries import Notice
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.repository import find_root
from pilothouse.tui.board.rows import Rows
from pilothouse.tui.dialogs.review_notes import ReviewNotes
from pilothouse.tui.render.messages import Tone

LOOK_SECONDS: Final = 0.5
GLANCE_SECONDS: Final = 1.5
NEWS_SECONDS: Final = 5.0
_LOOKS_UNTIL_QUIET: Final = 6
_GLANCES_PER_LOOK: Final = 10
_PAGING_MARGIN: Final = 10
NEW_RUN: Final = ""
"""In place of a session's id, for the prompt of a run that has yet to start."""


class Message(NamedTuple):
    """What the board says of the person's last request."""

    text: str
    tone: Tone


class Board:
    """The sessions of a project, or of all, and the ways to reach them."""

    def __init__(self, app: App[Any], launch: Launch, *, shows_all: bool = False) -> None:
        """`launch` has the folder and the options for new runs."""
        self.launch = _pinned(launch)
        self.home = Home.find(launch.environ)
        self.root = project_of(self.home, launch.cwd)
        self.shows_all = shows_all
        self.rows = Rows()
        self.has_looked = False
        self.is_peeking = False
        self.peeks: dict[str, Peek] = {}
        """The latest, by session. There is at most one."""
        self.message: Message | None = None
        self.drafts: dict[str, str] = {}
        """Messages that were set aside or could not be sent, by the session that each is for."""
        self.review_notes: dict[str, ReviewNotes] = {}
        """By session, what outlasts an edit or a critique of its plan."""
        self.on_change: Callable[[], None] | None = None
        """Set while the board is shown."""
        self._app = app
        self._stored_count = PAGE
        self._card_list = self._new_card_list()
        self._started_session: str | None = None
        """The cursor goes to it once it is listed, unless the person has pressed a key since."""
        self._wake = asyncio.Event()

    @property
    def project(self) -> Path | None:
        return None if self.shows_all else self.root

    @property
    def is_in_repository(self) -> bool:
        return (self.root / ".git").exists()

    def use_launch(self, launch: Launch) -> None:
        self.launch = _pinned(launch)
        root = project_of(self.home, launch.cwd)
        if root != self.root:
            self.root = root
            self._list_afresh()

    def toggle_scope(self) -> None:
        self.shows_all = not self.shows_all
        self._list_afresh()

    def toggle_peek(self) -> None:
        self.is_peeking = not self.is_peeking
        self.peeks = {}
        self.look_soon()

    def move_cursor(self, index: int) -> None:
        self.rows.move_to(index, time.monotonic())
        if self._needs_older_page():
            self._stored_count += PAGE
            self.look_soon()
        elif self.is_peeking:
            self.look_soon()

    def note_key(self) -> None:
        """The person has read the message, and the cursor is theirs again."""
        self.message = None
        self._started_session = None

    def say(self, text: str, tone: Tone = "muted") -> None:
        """Good news goes away by itself. A warning or an error stays until the next key."""
        self.message = Message(text, tone)
        if tone == "muted":
            asyncio.get_running_loop().call_later(NEWS_SECONDS, self._withdraw, self.message)
        if self.on_change:
            self.on_change()
        elif tone != "muted" and self._app.is_running:
            self._app.notify(printable(text), markup=False)

    def _withdraw(self, message: Message) -> None:
        if self.message is message:
            self.message = None
            self._show_change()

    def keep_problem(self, problem: str) -> None:
        """Has the next frame show it."""
        self.message = Message(problem, "error")

    # Following the cards.

    def look_soon(self) -> None:
        self._wake.set()

    async def follow(self) -> None:
        """Keeps the rows up to date until it is cancelled."""
        quiet_looks = 0
        while True:
            self._wake.clear()
            stamp = self._card_list.stamp()
            is_active = await self._look_at_cards()
            if is_active or quiet_looks >= _LOOKS_UNTIL_QUIET:  # Its times have moved on by then.
                self._show_change()
            if self.is_peeking and await self._look_into_selected():
                is_active = True
                self._show_change()
            quiet_looks = 0 if is_active else quiet_looks + 1
            if quiet_looks < _LOOKS_UNTIL_QUIET:
                await self._sleep(LOOK_SECONDS)
            elif self.is_peeking:  # Output that is still being written changes no stamp.
                await self._sleep(GLANCE_SECONDS)
            elif await self._wait_for_change(stamp):
                quiet_looks = 0

    async def _wait_for_change(self, stamp: object) -> bool:
        """Returns False if there has been no sign of one, but it is time to look all the same."""
        for _ in range(_GLANCES_PER_LOOK):
            await self._sleep(GLANCE_SECONDS)
            if self._wake.is_set() or self._card_list.stamp() != stamp:
                return True
        return False

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    async def _look_at_cards(self) -> bool:
        """Returns whether there is anything new to show."""
        card_list = self._card_list
        try:
            cards = await asyncio.to_thread(card_list.cards, self._stored_count)
        except OSError as error:
            self.keep_problem(f"Cannot read {self.home.sessions}: {error.strerror}. Check it.")
            return True
        if card_list is not self._card_list:
            return False
        if self.has_looked and cards == self.rows.cards:
            return any(card.state == "retrying" for card in cards)  # Those count down.
        self.has_looked = True
        self.rows.update(cards, time.monotonic())
        if self._started_session and self.rows.lead_to(self._started_session, time.monotonic()):
            self._started_session = None
        return True

    async def _look_into_selected(self) -> bool:
        card = self.rows.selected
        if card is None:
            return False
        try:
            latest = await peek(self.home, card.id)
        except UserError as error:
            latest = Peek(items=(PeekItem(kind="notice", text=str(error), ok=False),))
        is_new = self.peeks.get(card.id) != latest
        self.peeks = {card.id: latest}
        return is_new

    def _needs_older_page(self) -> bool:
        cards = self.rows.cards
        if self.rows.cursor < len(cards) - _PAGING_MARGIN:
            return False
        return sum(1 for card in cards if not card.live) >= self._stored_count

    def _new_card_list(self) -> CardList:
        return CardList(self.home, self.project)

    def _list_afresh(self) -> None:
        self._card_list = self._new_card_list()
        self._stored_count = PAGE
        self.has_looked = False
        self.look_soon()

    def _show_change(self) -> None:
        if self.on_change:
            self.on_change()

    # Reaching the sessions.

    def send(self, card: SessionCard, command: Command, success: str, *, typed: str = "") -> None:
        """`typed` is what the person wrote for the command. It is kept if that fails."""

        async def send_and_say() -> None:
            await send_once(self.launch.environ, card.id, command)
            self.say(success)

        self.attempt(send_and_say, card.id, typed)

    def steer(self, card: SessionCard, text: str, *, follow_up: bool) -> None:
        if card.state not in IN_TURN_STATES:
            success = "It is at work on your message."
        elif follow_up:
            success = "It gets your message after this run."
        else:
            success = "It gets your message at its next step."
        self.message = Message("Sending…", "muted")
        self.send(card, Submit(text=text, follow_up=follow_up), success, typed=text)

    def start_run(self, prompt: str, *, in_worktree: bool) -> None:
        launch = replace(self.launch, worktree=in_worktree)
        message = Message("Making its worktree…" if in_worktree else "Starting…", "muted")

        async def start() -> None:
            from pilothouse.core.client.background import start_detached

            notices: list[Notice] = []
            session = await start_detached(launch, Submit(text=prompt), notices.append)
            if self.message is message:
                self._started_session = session
            warnings = [notice.text for notice in notices if notice.level != "info"]
            self.say(
                " ".join(["The run has begun.", *warnings]), "warning" if warnings else "muted"
            )

        self.message = message
        self.attempt(start, NEW_RUN, prompt)

    def attempt(
        self, request: Callable[[], Awaitable[None]], session: str, typed: str = ""
    ) -> None:
        """Runs a request in the background, and says so if it fails."""

        async def run() -> None:
            try:
                await request()
            except UserError as error:
                self._report_failure(str(error), session, typed)
            except Exception as error:  # noqa: BLE001
                # One request's bug must not close the window.
                self._report_failure(report_bug(error, "the board"), session, typed)
            self.look_soon()

        self._app.run_worker(run())

    def keep_draft(self, session: str, text: str) -> None:
        if text.strip():
            self.drafts[session] = "\n".join([text, self.drafts.get(session, "")]).strip()

    def _report_failure(self, problem: str, session: str, typed: str) -> None:
        self.keep_draft(session, typed)
        self.say(f"{problem} What you typed is kept." if typed else problem, "error")


def _pinned(launch: Launch) -> Launch:
    """The board may open before any engine has said which files `--trust` was given for."""
    if not launch.trust:
        return launch
    from pilothouse.core.settings.loading import with_pinned_trust  # Late, for a quick start.

    return with_pinned_trust(launch, find_root(launch.cwd.resolve()))
