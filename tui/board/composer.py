"""The box in which a message to a session, or the prompt of a new run, is written on the board."""

from typing import Final

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from pilothouse.core.protocol.cards import IN_TURN_STATES, SessionCard
from pilothouse.tui.board.board import NEW_RUN, Board
from pilothouse.tui.board.table import title_of
from pilothouse.tui.commands.actions import editing_handlers
from pilothouse.tui.dialogs.base import typed_character
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.render.lines import Line, span, spread
from pilothouse.tui.render.palette import Palette

_NAMED_OPTIONS: Final = ("model", "mode", "approval")
_OWN_PREFIXES: Final = ("/", "!")


class Composer(Vertical):
    """The workbench's own prompt, under a line that says where the text will go.

    It is addressed when it opens, so the rows and the cursor can move without changing that.
    """

    DEFAULT_CSS = "Composer { height: auto; }"

    def __init__(self, board: Board, prompt: PromptBox) -> None:
        super().__init__(classes="hidden")
        self.prompt = prompt
        self.is_open = False
        self.recipient: SessionCard | None = None
        """None for a new run."""
        self._board = board
        self._in_worktree = False
        self._heading = Lines(self._draw_heading)
        self._editing = editing_handlers(prompt)

    def compose(self) -> ComposeResult:
        yield self._heading
        with Horizontal(id="entry"):
            yield Static("›", id="caret")
            yield self.prompt

    def open(self, recipient: SessionCard | None) -> None:
        self.is_open = True
        self.recipient = recipient
        self._in_worktree = self._board.is_in_repository
        self.prompt.placeholder = "Your message" if recipient else "What should it do?"
        if draft := self._board.drafts.pop(self._draft_name, ""):
            self.prompt.restore(draft)
        self.remove_class("hidden")
        self._heading.update()
        self.screen.set_focus(self.prompt)

    def set_aside(self) -> None:
        """The text comes back when the box opens for the same session. The history has it too."""
        self._board.keep_draft(self._draft_name, self.prompt.clear_draft().message)
        self._close()

    def press(self, event: events.Key, keymap: Keymap) -> None:
        action = keymap.find(event.key, "prompt", "anywhere")
        if action not in ("previous", "next"):
            self.prompt.stop_browsing_history()
        if action in ("escape", "quit"):
            self.set_aside()
        elif action in ("send", "follow_up"):
            self._send(follow_up=action == "follow_up")
        elif action == "next_pane":
            self._in_worktree = self._board.is_in_repository and not self._in_worktree
            self._heading.update()
        elif action in self._editing:
            self._editing[action]()
        elif character := typed_character(event):
            self.prompt.type(character)

    def describe_keys(self, keymap: Keymap) -> str:
        key = keymap.label
        if self.recipient is None:
            keys = [f"{key('send')} starts it"]
            if self._board.is_in_repository:
                keys.append(f"{key('next_pane')} worktree or not")
        elif self.recipient.state in IN_TURN_STATES:
            keys = [f"{key('send')} steers", f"{key('follow_up')} queues"]
        else:
            keys = [f"{key('send')} sends it, and the session goes on"]
        return " · ".join([*keys, f"{key('new_line')} new line", f"{key('escape')} closes"])

    @property
    def _draft_name(self) -> str:
        return self.recipient.id if self.recipient else NEW_RUN

    def _send(self, *, follow_up: bool) -> None:
        first_word = self.prompt.text.strip().partition(" ")[0]
        if first_word.startswith(_OWN_PREFIXES) and "/" not in first_word[1:]:
            self._board.say("Commands work only inside a session. Open it first.", "warning")
            return
        text = self.prompt.take_message()
        if not text:
            return
        self.prompt.sent.add(text)
        self._close()
        if self.recipient:
            card = self._board.rows.find(self.recipient.id) or self.recipient
            self._board.steer(card, text, follow_up=follow_up)
        else:
            self._board.start_run(text, in_worktree=self._in_worktree)

    def _close(self) -> None:
        self.is_open = False
        self.add_class("hidden")
        self.screen.set_focus(None)

    def _draw_heading(self, width: int, palette: Palette) -> list[Line]:
        if self.recipient:
            name = span(title_of(self.recipient), palette.strong)
            return [spread([Segment(" To ", palette.heading), name], [], width)]
        place = "a worktree of its own" if self._in_worktree else self._board.launch.cwd.name
        left = [Segment(" New run in ", palette.heading), span(place, palette.strong)]
        options = self._board.launch.options
        named = " · ".join(str(options[name]) for name in _NAMED_OPTIONS if name in options)
        return [spread(left, [span(f"{named} ", palette.muted)], width)]
