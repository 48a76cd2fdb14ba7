"""The board's screen, and what each key and click does on it.

A key goes to the first of these that wants it: a question that is being fetched, a confirmation,
the box for a message, and the board's own keys. Whatever acts on a session takes its card as the
key is pressed, and names it from then on, so rows that move meanwhile change nothing.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Final, NamedTuple, Protocol

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from pilothouse.core.base.errors import UserError
from pilothouse.core.client.board import peek
from pilothouse.core.client.launching import joining_launch
from pilothouse.core.protocol.cards import IN_TURN_STATES, SessionCard
from pilothouse.core.protocol.commands import Interrupt
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.board import bars
from pilothouse.tui.board.bars import Hint
from pilothouse.tui.board.board import Board
from pilothouse.tui.board.canvas import BoardCanvas
from pilothouse.tui.board.composer import Composer
from pilothouse.tui.board.question import BoardQuestion
from pilothouse.tui.board.table import title_of
from pilothouse.tui.commands.actions import QUIT_WITHIN_SECONDS
from pilothouse.tui.dialogs.help import HelpOverlay
from pilothouse.tui.keymap import ACTIONS, Handlers, Keymap
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.prompt.history import PromptHistory
from pilothouse.tui.prompt.keeper import DraftKeeper
from pilothouse.tui.render.lines import Line, fit, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.terminal import desktop

_MOST_MESSAGE_LINES: Final = 5
_SHARED_ACTIONS: Final = ("page_up", "page_down", "board", "help", "suspend")
"""Those of the keys that work anywhere which the board's help lists."""


class BoardHost(Protocol):
    """What the board needs from the window. `Workbench` implements it."""

    palette: Palette
    keymap: Keymap
    prompt_history: PromptHistory
    began_with_board: bool

    @property
    def has_session(self) -> bool:
        """Whether there is a session under the board."""

    def show_session(self, launch: Launch) -> None: ...

    def leave_cover(self) -> None: ...

    def quit_from_cover(self) -> None: ...


class _Confirmation(NamedTuple):
    """A request that waits for a yes."""

    question: str
    act: Callable[[], None]


class BoardScreen(Screen[None], inherit_bindings=False):
    """Takes the keys and the mouse while the board is shown."""

    AUTO_FOCUS = ""

    def __init__(self, host: BoardHost, board: Board) -> None:
        super().__init__()
        self.board = board
        self._host = host
        self._keeper = DraftKeeper(board.launch, partial(board.say, tone="warning"))
        self._canvas = BoardCanvas(board)
        self._composer = Composer(board, PromptBox(host.prompt_history, self._keeper))
        self._footer = Lines(self._draw_footer)
        self._hint_places: dict[str, range] = {}
        self._confirmation: _Confirmation | None = None
        self._fetching: SessionCard | None = None
        """The session whose question has been asked for, and has not come yet."""
        self._question: BoardQuestion | None = None
        self._last_quit_at = 0.0
        self._window_title = ""
        self.handlers = self._moving_handlers() | self._acting_handlers()

    def compose(self) -> ComposeResult:
        yield self._canvas
        yield self._composer
        yield self._footer

    def on_mount(self) -> None:
        self.board.on_change = self._show_change
        self.run_worker(self.board.follow())

    def on_unmount(self) -> None:
        if self.board.on_change == self._show_change:  # The next screen may have taken over.
            self.board.on_change = None
        self._keeper.close()

    # Input.

    def press(self, event: events.Key) -> None:
        keymap = self._host.keymap
        self.board.note_key()
        if keymap.find(event.key, "anywhere") == "suspend":
            self._suspend()
        elif self._fetching:
            if event.key == "escape":
                self._fetching = None
        elif confirmation := self._confirmation:
            self._confirmation = None
            if event.key == "y":
                confirmation.act()
        elif self._composer.is_open:
            self._composer.press(event, keymap)
        elif handler := self.handlers.get(keymap.find(event.key, "board", "anywhere") or ""):
            handler()
        self._paint()

    def paste(self, text: str) -> None:
        """With no box open, pasted text is taken for the prompt of a new run."""
        if self._fetching or self._confirmation:
            return
        if not self._composer.is_open:
            self._composer.open(None)
        self._composer.prompt.paste(text)
        self._paint()

    def on_click(self, event: events.Click) -> None:
        if self._fetching or self._composer.is_open:
            return
        self.board.note_key()
        if self._confirmation:
            self._confirmation = None
        elif event.screen_y == self.size.height - 1:
            for action, columns in self._hint_places.items():
                if event.screen_x in columns:
                    self.handlers[action]()
        elif (index := self._canvas.row_at(event.screen_y)) is not None:
            is_second_click = event.chain > 1 and index == self.board.rows.cursor
            self.board.move_cursor(index)
            if is_second_click:
                self.handlers["open_session"]()
        self._paint()

    def on_mouse_scroll_up(self) -> None:
        self._move(-1)
        self._canvas.paint_soon()

    def on_mouse_scroll_down(self) -> None:
        self._move(1)
        self._canvas.paint_soon()

    def _moving_handlers(self) -> Handlers:
        board = self.board
        return {
            "session_up": partial(self._move, -1),
            "session_down": partial(self._move, 1),
            "page_up": lambda: self._move(-len(self._canvas.shown_rows)),
            "page_down": lambda: self._move(len(self._canvas.shown_rows)),
            "first_session": partial(board.move_cursor, 0),
            "last_session": lambda: board.move_cursor(len(board.rows.cards)),
            "peek": board.toggle_peek,
            "all_projects": board.toggle_scope,
            "board_help": self._show_help,
            "help": self._show_help,
            "escape": self._escape,
            "board": self._go_back,
            "close_board": self._close,
            "quit": self._quit,
        }

    def _acting_handlers(self) -> Handlers:
        return {
            "open_session": partial(self._act_on_selected, self._open),
            "answer": partial(self._act_on_selected, self._fetch_question),
            "steer": partial(self._act_on_selected, self._composer.open),
            "stop_run": partial(self._act_on_selected, self._ask_to_stop),
            "land": partial(self._act_on_selected, self._ask_to_land),
            "new_run": partial(self._composer.open, None),
        }

    # The actions.

    def _move(self, rows: int) -> None:
        self.board.move_cursor(self.board.rows.cursor + rows)

    def _act_on_selected(self, act: Callable[[SessionCard], None]) -> None:
        rows = self.board.rows
        if rows.selected is None:
            return
        try:
            if not rows.is_settled(time.monotonic()):
                raise UserError("The rows have just moved. Check the cursor, and press it again.")
            act(rows.selected)
        except UserError as error:
            self.board.say(str(error), "warning")

    def _open(self, card: SessionCard) -> None:
        log = self.board.home.sessions / card.id / LOG_NAME
        self._host.show_session(joining_launch(self.board.launch, log, is_running=card.live))

    def _ask_to_stop(self, card: SessionCard) -> None:
        if card.state not in IN_TURN_STATES:
            raise UserError("It is not at work, so there is nothing to stop.")
        success = f"Stopped. {self._host.keymap.label('steer')} has it go on."
        stop = partial(self.board.send, card, Interrupt(), success)
        self._confirmation = _Confirmation(f"Stop “{title_of(card)}”?", stop)

    def _ask_to_land(self, card: SessionCard) -> None:
        if card.worktree is None:
            raise UserError("It has no worktree of its own, so there is nothing to land.")
        if card.state in IN_TURN_STATES:
            raise UserError("It is still at work. Wait for its end, or stop it first.")
        question = f"Land “{title_of(card)}” in {PurePath(card.project).name}?"
        self._confirmation = _Confirmation(question, partial(self._land, card))

    def _land(self, card: SessionCard) -> None:
        from pilothouse.tui.dialogs.landing import LandingDialog  # It loads the verifier.

        # The board's options are for new runs, and say nothing of this one.
        launch = replace(self.board.launch, options={}, trust=False)
        self.app.push_screen(LandingDialog(launch, card.id), lambda _: self.board.look_soon())

    def _fetch_question(self, card: SessionCard) -> None:
        if card.state != "waiting":
            key = self._host.keymap.label
            raise UserError(f"It asks nothing. {key('steer')} writes to it.")
        self._fetching = card
        self.board.attempt(partial(self._show_question, card), card.id)

    async def _show_question(self, card: SessionCard) -> None:
        try:
            latest = await peek(self.board.home, card.id)
            if self._fetching is not card:
                return
        finally:
            if self._fetching is card:
                self._fetching = None
        if latest.question is None:
            raise UserError("That question has been answered elsewhere, or withdrawn.")
        if latest.question.question.kind == "plan" and latest.plan is None:
            raise UserError("Its engine does not answer. Open the session to see the plan.")
        prompt = self._composer.prompt
        self._question = BoardQuestion(self.board, self._canvas, prompt, card, latest.question)
        self._question.show(latest.plan, partial(self._finish_question, card))

    def _finish_question(self, card: SessionCard) -> None:
        """Words that were being typed as an answer go on as a message, and not as board keys."""
        self._question = None
        if self._composer.prompt.text:
            self._composer.open(card)
        self._paint()

    def _escape(self) -> None:
        if self.board.is_peeking:
            self.board.toggle_peek()
        elif not self._host.began_with_board:
            self._go_back()

    def _close(self) -> None:
        if self._host.began_with_board:
            self._host.quit_from_cover()
        else:
            self._go_back()

    def _go_back(self) -> None:
        if self._host.has_session:
            self._host.leave_cover()

    def _quit(self) -> None:
        if time.monotonic() - self._last_quit_at < QUIT_WITHIN_SECONDS:
            self._host.quit_from_cover()
            return
        self._last_quit_at = time.monotonic()
        self.board.say(f"Press {self._host.keymap.label('quit')} again to quit. The runs go on.")

    def _suspend(self) -> None:
        from pilothouse.tui.terminal.job_control import suspend

        self._keeper.save_now()
        if not suspend(self.app, "Pilothouse is suspended, and fg brings it back."):
            self.board.say("There is no shell to go back to.", "warning")

    def _show_help(self) -> None:
        rows = self._host.keymap.help_rows([*ACTIONS["board"], *_SHARED_ACTIONS])
        self.app.push_screen(HelpOverlay(self._host, {"On the board": rows}))

    # Painting.

    def _show_change(self) -> None:
        if self._question:
            self._question.close_if_gone()
        self._paint()
        waiting, _ = bars.count_work(self.board.rows.cards)
        title = f"? {waiting} waiting · board · pilothouse" if waiting else "board · pilothouse"
        if title != self._window_title and self.is_active:
            self._window_title = title
            desktop.set_title(self.app, title)

    def _paint(self) -> None:
        if self._footer.is_mounted and self._canvas.size:
            self._canvas.paint()
            self._footer.update()

    def _draw_footer(self, width: int, palette: Palette) -> list[Line]:
        keymap = self._host.keymap
        lines = []
        if message := self.board.message:
            text = span(message.text, palette.named(message.tone))
            lines = wrap([text], width - 1, [Segment(" ")])[:_MOST_MESSAGE_LINES]
        if self._confirmation:
            keys = [Segment(" y", palette.heading), Segment(" yes  ", palette.muted)]
            keys += [Segment("any other key", palette.heading), Segment(" no", palette.muted)]
            question = span(f" {self._confirmation.question}", palette.warning)
            return [fit([question], width), keys]
        if self._composer.is_open:
            described = span(f" {self._composer.describe_keys(keymap)}", palette.muted)
            return [*lines, fit([described], width)]
        hints, self._hint_places = bars.draw_hints(self._hints(), keymap, width, palette)
        return [*lines, hints]

    def _hints(self) -> list[Hint]:
        board = self.board
        hints = []
        if card := board.rows.selected:
            is_in_turn = card.state in IN_TURN_STATES
            if card.state == "waiting":
                hints.append(Hint("answer", "answer", 9))
            hints.append(Hint("open_session", "open", 8))
            hints.append(Hint("peek", "hide" if board.is_peeking else "peek", 6))
            hints.append(Hint("steer", "steer" if is_in_turn else "message", 5))
            if is_in_turn:
                hints.append(Hint("stop_run", "stop", 3))
            elif bars.has_work_to_land(card):
                hints.append(Hint("land", "land", 6))
        return [
            *hints,
            Hint("new_run", "new", 7),
            Hint("all_projects", "this project" if board.shows_all else "all", 1),
            Hint("board_help", "keys", 10),
            Hint("close_board", "quit" if self._host.began_with_board else "back", 2),
        ]
