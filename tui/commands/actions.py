"""What each action of the keymap does. One that shows a pane is declared by that pane.

Keys work from the first frame on, so the protocol and the dialogs are imported late here.
"""

import time
from functools import partial
from typing import TYPE_CHECKING, Final

from pilothouse.core.settings.launch import Launch
from pilothouse.tui.keymap import Handlers
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.prompt.typed_text import Draft
from pilothouse.tui.ui import SessionUi

if TYPE_CHECKING:
    from pilothouse.core.protocol.base import Mode
    from pilothouse.core.session.replay import Replay

QUIT_WITHIN_SECONDS: Final = 2.0
REWIND_WITHIN_SECONDS: Final = 0.6
"""How soon the second press must follow the first."""
_NEXT_MODE: Final[dict["Mode", "Mode"]] = {"agent": "plan", "plan": "ask", "ask": "agent"}
_SEEK_SHARE: Final = 0.05


class KeyActions:
    """Runs the keymap's actions on one session."""

    def __init__(self, ui: SessionUi) -> None:
        self._ui = ui
        self._last_quit_at = 0.0
        self._cleared_draft = Draft()
        """What the first press of the key that quits has cleared."""
        self._last_idle_escape_at = 0.0
        self.handlers = self._general_handlers() | self._prompt_handlers() | self._pane_handlers()
        for action, pane_id in ui.layout.pane_id_by_action.items():
            self.handlers[action] = partial(ui.layout.toggle, pane_id)
        if ui.replay:
            self.handlers |= self._replay_handlers(ui.replay)

    def run(self, name: str) -> None:
        self.handlers[name]()

    def _general_handlers(self) -> Handlers:
        ui = self._ui
        layout = ui.layout
        return {
            "escape": self._escape,
            "quit": self._quit,
            "suspend": ui.suspend,
            "mode": self._next_mode,
            "palette": partial(ui.run_command, "palette"),
            "help": partial(ui.run_command, "help"),
            "board": self._show_board,
            "background": partial(ui.run_command, "background"),
            "worktree": partial(ui.run_command, "worktree new"),
            "details": ui.transcript.toggle_details,
            "next_pane": layout.focus_next,
            "zoom": layout.zoom,
            "shrink": partial(layout.grow, -1),
            "grow": partial(layout.grow, 1),
            "search": layout.begin_search,
            "copy": partial(ui.run_command, "copy"),
            "page_up": lambda: layout.current.scroll_pages(-1),
            "page_down": lambda: layout.current.scroll_pages(1),
            "first": lambda: layout.current.jump((0, 0)),
            "latest": lambda: layout.current.jump(None),
        }

    def _prompt_handlers(self) -> Handlers:
        return editing_handlers(self._ui.prompt) | {
            "send": self._send,
            "follow_up": partial(self._send, follow_up=True),
            "take_back": self._take_back,
            "previous": self._take_back_or_move_up,
            "history": partial(self._ui.run_command, "history"),
            "paste": self._paste,
        }

    def _pane_handlers(self) -> Handlers:
        layout = self._ui.layout
        return {
            "up": lambda: layout.current.move(-1),
            "down": lambda: layout.current.move(1),
            "open": lambda: layout.current.choose_at(layout.current.cursor),
            "fold": lambda: layout.current.choose_at(layout.current.cursor, fold=True),
        }

    def _replay_handlers(self, replay: "Replay") -> Handlers:
        return {
            "pause": replay.toggle_pause,
            "seek_back": partial(replay.skip, -_SEEK_SHARE),
            "seek_on": partial(replay.skip, _SEEK_SHARE),
            "seek_start": partial(replay.skip, -1),
            "seek_end": partial(replay.skip, 1),
            "slower": partial(replay.change_speed, -1),
            "faster": partial(replay.change_speed, 1),
            "leave": self._ui.exit,
        }

    def _escape(self) -> None:
        """Goes back, or else interrupts. Twice in a row, with nothing to interrupt, it rewinds."""
        ui = self._ui
        if ui.layout.back():
            ui.refresh()
            return
        if (view := ui.view) is None:
            return
        from pilothouse.core.protocol.commands import Interrupt

        is_idle = not (view.working or view.question or ui.replay)
        is_second_press = time.monotonic() - self._last_idle_escape_at < REWIND_WITHIN_SECONDS
        if is_idle and is_second_press and view.prompts:
            ui.run_command("rewind")
        else:
            ui.send(Interrupt())
        self._last_idle_escape_at = time.monotonic() if is_idle else 0.0

    def _quit(self) -> None:
        ui = self._ui
        if time.monotonic() - self._last_quit_at < QUIT_WITHIN_SECONDS:
            from pilothouse.tui.dialogs.quit import quit_or_ask

            # The first press was only half of quitting, so the draft is kept for the next time.
            if self._cleared_draft.text and not ui.prompt.text:
                ui.prompt.restore_draft(self._cleared_draft)
            self._cleared_draft = Draft()
            ui.clear_toasts()
            quit_or_ask(ui)
            return

        self._last_quit_at = time.monotonic()
        self._cleared_draft = Draft() if ui.top_dialog else ui.prompt.clear_draft()
        hint = f"Press {ui.keymap.label('quit')} again to quit."
        if ui.view and ui.view.working:
            hint = f"{ui.keymap.label('escape')} interrupts. {hint}"
        ui.show_toast(hint, QUIT_WITHIN_SECONDS)

    def _show_board(self) -> None:
        ui = self._ui
        if ui.replay or (ui.view and ui.view.ready and ui.view.ready.settled):
            ui.run_command("board")
        else:  # The person need not wait for an engine in order to turn away from it.
            launch = ui.launch
            ui.show_board(
                Launch(
                    launch.cwd,
                    launch.environ,
                    launch.options,
                    trust=launch.trust,
                    trusted_digest=launch.trusted_digest,
                )
            )

    def _next_mode(self) -> None:
        if view := self._ui.view:
            from pilothouse.core.protocol.commands import SetMode

            self._ui.send(SetMode(mode=_NEXT_MODE[view.mode]))

    def _send(self, *, follow_up: bool = False) -> None:
        if not self._ui.is_shown:
            return  # The key was queued in a dialog as the session was left. Its text moves on.
        prompt = self._ui.prompt
        message = prompt.take_message()
        if message is None:
            return
        self._ui.submit(message, follow_up=follow_up)
        if message:
            prompt.sent.add(message)

    def _paste(self) -> None:
        from pilothouse.tui.commands.pasting import paste_from_clipboard

        paste_from_clipboard(self._ui)

    def _take_back(self) -> None:
        if self._ui.view:
            from pilothouse.core.protocol.commands import TakeBack

            self._ui.send(TakeBack())

    def _take_back_or_move_up(self) -> None:
        view = self._ui.view
        if view and (view.queued or view.follow_ups) and not self._ui.prompt.text:
            self._take_back()
        else:
            self._ui.prompt.move_up()


def editing_handlers(prompt: PromptBox) -> Handlers:
    """Returns the actions that need nothing but the box."""
    return {
        "new_line": partial(prompt.type, "\n"),
        "previous": prompt.move_up,
        "next": prompt.move_down,
        "editor": prompt.open_in_editor,
        "left": prompt.action_cursor_left,
        "right": prompt.action_cursor_right,
        "word_left": prompt.action_cursor_word_left,
        "word_right": prompt.action_cursor_word_right,
        "line_start": prompt.move_to_line_start,
        "line_end": prompt.move_to_line_end,
        "erase": prompt.erase,
        "delete": prompt.delete_forwards,
        "cut_word": partial(prompt.cut, "word_before"),
        "cut_next_word": partial(prompt.cut, "word_after"),
        "cut_start": partial(prompt.cut, "line_start"),
        "cut_end": partial(prompt.cut, "line_end"),
        "yank": prompt.yank,
        "undo": prompt.undo,
        "redo": prompt.redo,
    }
