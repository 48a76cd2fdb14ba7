"""One session in the workbench, from before its engine is reached until it is closed.

1. It is made with its screen, which takes keys at once. This needs no library but Textual, which
   is why the protocol and the slash commands are imported late here.
2. `connect` reaches the engine and makes the controller. `view` is None until then. A long
   session first shows its latest page, straight from the log (`latest_page.py`).
3. `follow_events` reads the past, and then the first `Ready` whose settings are final. There the
   session begins: the keys and the theme apply, text that an earlier workbench kept comes back,
   and the messages that were sent early go out.
4. `step_back` and `come_forward` take it out of sight and back, any number of times.
5. `close` saves what is typed and ends the connection. The host removes the screen, and the
   dialogs with it.
"""

import asyncio
import gc
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from textual import events
from textual.app import App
from textual.screen import Screen

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted
from pilothouse.core.session.store import LOG_NAME, choose_log
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import Theme, load_theme
from pilothouse.tui.commands.actions import KeyActions
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.panes.layout import PaneLayout
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.prompt.keeper import DraftKeeper
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.session.host import Connect, SessionHost
from pilothouse.tui.session.keyboard import Keyboard
from pilothouse.tui.session.screen import SessionScreen
from pilothouse.tui.session.shelf import Bookmark
from pilothouse.tui.terminal import desktop

if TYPE_CHECKING:
    from pilothouse.core.protocol.commands import Command
    from pilothouse.core.protocol.entries import LogEntry
    from pilothouse.core.protocol.live import Closed, Ready
    from pilothouse.core.session.replay import Replay
    from pilothouse.tui.session.controller import SessionController
    from pilothouse.tui.session.latest_page import LatestPage
    from pilothouse.tui.state.view import SessionView

_COPIED_TOAST_SECONDS: Final = 1.5
_HINT_TOAST_SECONDS: Final = 5.0
LONG_LOG_BYTES: Final = 2 << 20
"""A shorter log is read so soon that showing its latest page first would only flicker."""
_LATEST_PAGE_ENTRIES: Final = 300


class OpenSession:
    """Owns a session's screen, keyboard and controller, and is their `SessionUi`."""

    def __init__(
        self,
        host: SessionHost,
        mode: str,
        launch: Launch,
        *,
        replay: "Replay | None" = None,
        notice: str = "",
        is_first: bool = False,
    ) -> None:
        self.mode = mode
        """The name of Textual's mode that holds this session's screen and dialogs."""
        self.launch = launch
        self.replay = replay
        self.is_stopped = False
        """Whether the engine has ended, or the person stopped its run on the way out."""
        self.bookmark: Bookmark | None = None
        """How the person left this session, if it has been open in this window before."""
        self.is_filled = asyncio.Event()
        """Set once its past, or the latest page of that, is on its screen."""
        self._is_out_of_sight = False
        self._host = host
        self._opening_notice = notice
        self._is_first = is_first
        self._controller: SessionController | None = None
        self._latest_page: LatestPage | None = None
        self._has_begun = False
        self.keeper = DraftKeeper(launch, lambda text: self.transcript.add_notice(text, "warning"))
        self._early_messages = self.keeper.typed.early_messages
        self._commands_of_text: list[Command] | None = None
        """While text from the prompt is acted on, the commands that it has come to so far."""
        self.screen = SessionScreen(self, PromptBox(host.prompt_history, self.keeper), host.banner)
        self.keyboard = Keyboard(self, self.screen)
        self._actions = KeyActions(self)

    # Its life, which the host drives.

    def take_over_from(self, previous: "OpenSession") -> None:
        """Takes what the person has typed and arranged from the session that this one replaces."""
        self._early_messages += previous._early_messages
        previous._early_messages.clear()
        self.screen.take_over_from(previous.screen)

    def hand_over_to(self, shown: "OpenSession") -> None:
        """Gives what was not sent to the session that is shown, before this one is closed."""
        shown.prompt.give_back([self.unsent_text] if self.unsent_text else [])
        self._early_messages.clear()
        self.prompt.load_text("")
        self.keeper.typed.was_left = True

    async def connect(self, connect: Connect) -> None:
        """Raises `UserError` if the session cannot be opened."""
        opened_at = time.time()
        if self.launch.worktree and not self.launch.resumes:
            from pilothouse.core.protocol.worktrees import MAKING_WORKTREE

            self.transcript.add_notice(MAKING_WORKTREE)  # Its engine is silent until that is done.
        if self.replay:
            self.replay.on_far_seek = self._show_far_seek
        elif self.launch.resumes:
            self._show_end_of_long_log()
        connection = await connect(self.launch)
        from pilothouse.tui.session.controller import SessionController

        self._controller = SessionController(
            self, self.screen, connection, opened_at, on_ready=self._begin, on_closed=self._end
        )
        if self._is_out_of_sight:
            self._controller.set_away(is_away=True)
        if self._early_messages:
            self._controller.expect_message()

    def _show_end_of_long_log(self) -> None:
        sessions = Home.find(self.launch.environ).sessions
        with suppress(UserError, OSError):  # The engine says what is wrong.
            log = choose_log(sessions, self.launch.resume, self.launch.cwd)
            if log.stat().st_size >= LONG_LOG_BYTES:
                from pilothouse.core.session.log_ends import latest_entries

                self._show_latest_page(latest_entries(log, _LATEST_PAGE_ENTRIES))

    def _show_far_seek(self, played: "Sequence[LogEntry]") -> None:
        assert self._controller is not None
        self._controller.catch_up()
        self._show_latest_page(played[-_LATEST_PAGE_ENTRIES:])

    def _show_latest_page(self, entries: "Sequence[LogEntry]") -> None:
        from pilothouse.tui.session.latest_page import LatestPage

        self._latest_page = LatestPage(self, entries)
        self.layout.replace_main_pane(self._latest_page, is_alone=True)
        self.is_filled.set()

    def _drop_latest_page(self) -> None:
        assert self._controller is not None
        if self._latest_page:
            self._latest_page.give_way(self._controller.scroll_marks)
            self._latest_page = None

    def step_back(self) -> None:
        """Something else has taken the screen."""
        self._set_out_of_sight(is_out_of_sight=True)
        self.keeper.save_soon()

    def come_forward(self) -> None:
        if self._is_out_of_sight:
            self._set_out_of_sight(is_out_of_sight=False)
            self.screen.changes.refresh_files()
            self._host.recount_waiting()
        self.refresh()

    def _set_out_of_sight(self, *, is_out_of_sight: bool) -> None:
        self._is_out_of_sight = is_out_of_sight
        # So that after a crash its draft waits for this session, and goes to no new one.
        self.keeper.typed.was_left = is_out_of_sight
        self.screen.set_out_of_sight(is_out_of_sight)
        if self._controller:
            self._controller.set_away(is_out_of_sight)

    @property
    def id(self) -> str | None:
        """None for a new session, until its engine is reached."""
        return self.keeper.typed.session or self.launch.resume

    @property
    def can_be_found_again(self) -> bool:
        """Whether it has a log, or is about to have one."""
        is_starting_work = bool(self._early_messages or self.keeper.typed.sent)
        return is_starting_work or self._has_log

    @property
    def must_stay_open(self) -> bool:
        """Whether closing it now would lose text, a part of the log, or a run."""
        view = self.view
        if self.keeper.problem or (self.unsent_text and not self._has_log):
            return True
        if self.is_stopped:
            return False
        if not (self._has_begun and view and view.ready):
            return True
        return bool(view.ready.unsaved) or (view.working and not self.outlives_us)

    def make_bookmark(self) -> Bookmark | None:
        if not (self._controller and self._has_begun):
            return None
        return Bookmark(self._controller.scroll_marks.mark(), self.transcript.expanded)

    def reopening_launch(self) -> Launch:
        """Returns the launch that goes on with this session, once its engine has ended."""
        from pilothouse.core.client.launching import next_launch

        if not (self.view and self.view.ready):
            return self.launch
        launch = next_launch(self.launch, self.view.ready)
        return replace(launch, resume=self.id) if self._has_log else launch

    @property
    def _has_log(self) -> bool:
        sessions = Home.find(self.launch.environ).sessions
        return self.id is not None and (sessions / self.id / LOG_NAME).exists()

    async def follow_events(self) -> None:
        assert self._controller is not None
        await self._controller.follow_events()

    async def close(self) -> None:
        # The text first: an engine can take seconds to end, and the next workbench may want it.
        self.put_text_away()
        if self._controller:
            await self._controller.close()

    def put_text_away(self) -> None:
        """Leaves what is typed on the disk, for whoever opens this session next."""
        if self._controller:
            self._controller.outbox.drop_logged()
        self.keeper.close()

    def note_activity(self) -> None:
        """The person has pressed a key or clicked, or has come back to the window."""
        if self._controller:
            self._controller.notifications.note_activity(self._controller.view)

    @property
    def unsent_text(self) -> str:
        return "\n".join([*self._early_messages, self.prompt.message]).strip()

    def _begin(self, ready: "Ready") -> None:
        from pilothouse.core.protocol.commands import Submit

        self.is_filled.set()
        self._drop_latest_page()
        if self._has_begun or not ready.settled:
            return
        self._has_begun = True
        self._spare_past_from_collections()
        self._apply_settings(ready)
        self._host.recount_waiting()
        if self.bookmark:
            self._go_to(self.bookmark)
        if self._opening_notice:
            self.transcript.add_notice(self._opening_notice)
        if not self.replay:
            self._recover_typed_text()
        if ready.model is None and not self.replay:
            while self._early_messages:
                self.prompt.restore(self._early_messages.pop())
            self.run_command("model")
            return

        assert self.view is not None
        plan_state = self.view.plan_state
        has_plan_to_open = plan_state.draft or (plan_state.undrafted and self.launch.plan)
        if has_plan_to_open and not (self._early_messages or self.view.working):
            self.send(Submit())  # The engine asks about the draft again, or has one made.
        if not (self.view.has_history or self._early_messages or self.replay):
            from pilothouse.tui.session.first_screen import offer_first_screen

            offer_first_screen(self)
        # One at a time, because one may be `/new`, whose session takes over the rest.
        while self._early_messages:
            self.submit(self._early_messages.pop(0))

    def _spare_past_from_collections(self) -> None:
        """Keys wait while one walks a long past. Only the first screen is kept for good."""
        if self._is_first and not self._app.is_headless:
            gc.freeze()

    def _go_to(self, bookmark: Bookmark) -> None:
        assert self._controller is not None
        self.transcript.expanded = bookmark.is_expanded
        if bookmark.scroll:
            self._controller.scroll_marks.go_to(bookmark.scroll)

    def _recover_typed_text(self) -> None:
        if not Home.find(self.launch.environ).drafts.exists():
            return
        from pilothouse.tui.session.recovery import DraftRecovery

        assert self._controller is not None
        adopt = partial(self._controller.outbox.adopt, view=self._controller.view)
        recovery = DraftRecovery(self.launch, self.prompt, self.transcript.add_notice, adopt)
        recovery.run(is_first=self._is_first)

    def _submit_and_keep(self, text: str, *, follow_up: bool) -> None:
        """Acts on text, and leaves it with the outbox if it came to any command."""
        from pilothouse.tui.commands.submission import submit_text

        commands: list[Command] = []
        self._commands_of_text = commands
        try:
            submit_text(self, text, follow_up=follow_up)
        finally:
            self._commands_of_text = None
        if not commands:
            self.keeper.save_now()
            return
        # Of several, the last has the words: `/plan REQUEST` first sets the mode.
        for command in commands[:-1]:
            self.send(command)
        self.send(commands[-1], typed=text)

    def _apply_settings(self, ready: "Ready") -> None:
        self._host.keymap = Keymap(ready.keys)
        for problem in self.keymap.problems:
            self.transcript.add_notice(problem, "warning")
        if self._is_first and "theme" not in self.launch.options:
            try:
                self.use_theme(load_theme(ready.theme, Home.find(self.launch.environ).themes))
            except UserError as error:
                self.transcript.add_notice(str(error), "warning")

    def _end(self, closed: "Closed") -> None:
        self.is_stopped = True
        self._host.report_session_end(self.mode, closed.problem, was_idle=closed.was_idle)

    # The rest is `SessionUi`, which says what each is for.

    @property
    def view(self) -> "SessionView | None":
        return self._controller.view if self._controller else None

    @property
    def outlives_us(self) -> bool:
        return self._controller is not None and self._controller.connection.outlives_us

    def send(self, command: "Command", *, typed: str = "") -> None:
        assert self._controller is not None
        if self._commands_of_text is not None:
            self._commands_of_text.append(command)
            return
        if typed:
            command = self._controller.outbox.add(command, typed)
        self._controller.connection.send(command)

    def request(
        self,
        command: "Command",
        on_reply: Callable[[Any], object] | None = None,
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        assert self._controller is not None
        self.send(self._controller.requests.add(command, on_reply, on_error))

    def submit(self, text: str, *, follow_up: bool = False) -> None:
        if self._has_begun:
            self._submit_and_keep(text, follow_up=follow_up)
        elif text:
            self._early_messages.append(text)
            self.keeper.save_now()

    def run_command(self, command_line: str) -> None:
        if self._has_begun:
            from pilothouse.tui.commands.slash import run_slash_command

            run_slash_command(self, f"/{command_line}")

    def run_action(self, name: str) -> None:
        self._actions.run(name)

    async def press(self, event: events.Key) -> None:
        await self.keyboard.press(event)

    @property
    def prompt(self) -> PromptBox:
        return self.screen.prompt

    @property
    def transcript(self) -> Transcript:
        return self.screen.transcript

    @property
    def layout(self) -> PaneLayout:
        return self.screen.pane_layout

    @property
    def is_shown(self) -> bool:
        return self._app.is_running and self._app.current_mode == self.mode

    @property
    def watched_agent(self) -> str | None:
        return self.screen.watched_agent

    def watch_agent(self, name: str) -> None:
        self.screen.watch_agent(name)
        self.refresh()

    def refresh(self) -> None:
        if self._controller:
            self._controller.refresh()

    @property
    def top_dialog(self) -> Screen[Any] | None:
        # The stack is empty while the app shuts down, and events may still arrive then.
        dialogs = self._app.get_screen_stack(self.mode)[1:]
        return dialogs[-1] if dialogs else None

    def show_dialog(
        self, dialog: Screen[Any], on_close: Callable[[Any], None] | None = None
    ) -> None:
        self._app.push_screen(dialog, on_close, mode=self.mode)

    def set_question_aside(self) -> None:
        if self._controller:
            self._controller.questions.set_aside()
            self.refresh()

    def bring_question_back(self) -> None:
        if self._controller:
            self._controller.questions.bring_back()
            self.refresh()

    @property
    def keymap(self) -> Keymap:
        return self._host.keymap

    @property
    def palette(self) -> Palette:
        return self._host.palette

    @property
    def has_colour(self) -> bool:
        return not self._app.no_color

    def use_theme(self, theme: Theme) -> None:
        self._host.use_theme(theme)

    def copy(self, text: str) -> None:
        if text:
            desktop.copy(self._app, text)
            line_count = text.count("\n") + 1
            self.show_toast(f"Copied {counted(line_count, 'line')}.", _COPIED_TOAST_SECONDS)

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self._app.run_worker(work)

    def show_toast(self, text: str, seconds: float) -> None:
        if not self._is_out_of_sight:
            self._app.notify(text, timeout=seconds)

    def clear_toasts(self) -> None:
        self._app.clear_notifications()

    def show_board(self, launch: Launch) -> None:
        self._host.show_board(launch)

    def show_session(self, launch: Launch) -> None:
        self._host.show_session(launch)

    async def let_go_of(self, session_id: str) -> None:
        await self._host.let_go_of(session_id)

    def switch_session(self, launch: Launch, notice: str = "") -> None:
        self._host.switch_session(launch, notice)

    def suspend(self) -> None:
        from pilothouse.tui.terminal.job_control import suspend

        farewell = "Pilothouse is suspended, and fg brings it back."
        if self.view and self.view.working and self.outlives_us:
            farewell += " The run goes on."
        undo_hint = f"{self.keymap.label('undo')} undoes typing."
        self.keeper.save_now()
        if not suspend(self._app, f"{farewell} {undo_hint}" if self.prompt.text else farewell):
            self.show_toast(f"There is no shell to go back to. {undo_hint}", _HINT_TOAST_SECONDS)

    def exit(self, result: str | None = None) -> None:
        self.keeper.typed.was_left = True
        self._app.exit(result)

    def stop_run_and_exit(self) -> None:
        from pilothouse.core.protocol.commands import Interrupt

        self.send(Interrupt())
        self.is_stopped = True
        self.exit()

    @property
    def _app(self) -> App[Any]:
        return self.screen.app
