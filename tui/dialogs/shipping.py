"""What the dialogs of `/commit` and `/pr` share: fields to edit, and one command to send.

- What the person writes is saved as they type, in the file that the engine names. The engine
  removes that file once the text has been used, so nothing is saved after a success.
- While the command runs, Esc is the only key. It stops the command, and a second one leaves.
- After a failure the dialog stays, with the reason and the end of what was printed.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.timer import Timer

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol import shipping
from pilothouse.core.system.repository import find_root
from pilothouse.tui.dialogs.text_box import TextBox
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.render.lines import Line, fit, span, width_of, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.terminal.editor import edit_text
from pilothouse.tui.terminal.handover import run_in_terminal
from pilothouse.tui.ui import SessionUi

_STOPPING: Final = "Stopping…"
_SAVE_DELAY_SECONDS: Final = 0.2
_ROWS_PER_OUTPUT_ROW: Final = 6
"""A failure's output takes this share of the screen. The transcript has all of it."""


class ShipDialog(ModalScreen[None]):
    """A heading, some fields, and under them how things stand and the keys."""

    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    ShipDialog.dialog > Vertical.ship {
        width: 110;
        max-width: 100%;
        height: 100%;
        max-height: 34;
        padding: 0 1;
        background: $background;
        border: round $accent;
        border-title-color: $accent;
        border-title-style: bold;
    }
    ShipDialog.dialog > Vertical.tall {
        max-height: 48;
    }
    """

    def __init__(
        self, ui: SessionUi, heading: str, boxes: Sequence[TextBox], kept: shipping.KeptText
    ) -> None:
        super().__init__(classes="dialog")
        self.ui = ui
        self.boxes = boxes
        self.box: TextBox | None = None
        """The field that has the keys, if one has."""
        self.is_edited = bool(kept.text)
        self.problem = ""
        self.waiting_for = ""
        self.is_closed = False
        self._kept_file = Path(kept.file)
        self._save_timer: Timer | None = None
        self._above = Lines(self.draw_above)
        self._below = Lines(self._draw_below)
        self.frame = Vertical(self._above, *boxes, self._below, classes="ship")
        self.frame.border_title = Content(heading)

    @property
    @abstractmethod
    def text(self) -> str:
        """All that is edited, as it is saved and as the editor gets it."""

    @abstractmethod
    def set_text(self, text: str) -> None: ...

    @abstractmethod
    def draw_above(self, width: int, palette: Palette) -> list[Line]: ...

    @abstractmethod
    def actions(self) -> dict[str, tuple[str, Callable[[], object]]]:
        """Returns the hint and the action of each of the dialog's own keys."""

    @abstractmethod
    def after_success(self, shipped: shipping.Shipped) -> None: ...

    def after_failure(self) -> None:
        pass

    def press_outside_fields(self, event: events.Key) -> None:
        pass

    def compose(self) -> ComposeResult:
        yield self.frame

    def on_mount(self) -> None:
        self.focus_box(self.box)

    def on_unmount(self) -> None:
        self._save_if_due()

    def on_descendant_focus(self) -> None:
        """A click moves the keys too."""
        if isinstance(self.focused, TextBox):
            self.box = self.focused
            self.redraw()

    def focus_box(self, box: TextBox | None) -> None:
        self.box = box
        self.set_focus(box)

    def redraw(self) -> None:
        if self._above.is_attached and self._above.is_mounted:
            self._above.update()
            self._below.update()

    def close(self) -> None:
        self._save_if_due()
        if not self.is_closed:
            self.is_closed = True
            self.dismiss()

    def press(self, event: events.Key) -> None:
        if self.waiting_for:
            if event.key == "escape":
                self._stop()
        elif action := self._all_actions().get(event.key):
            _, run = action
            run()
        elif box := self.box:
            self._edit(lambda: box.press(event, self.ui.keymap))
        else:
            self.press_outside_fields(event)
        self.redraw()

    def paste(self, text: str) -> None:
        if not self.waiting_for and (box := self.box):
            self._edit(lambda: box.type(text))

    def ship(self, command: shipping.Commit | shipping.OpenPullRequest, doing: str) -> None:
        self._save_if_due()
        self.problem = ""
        self.waiting_for = doing
        command = command.model_copy(update={"has_terminal": not self.app.is_headless})
        self.ui.request(command, self._take_reply, self._take_error)

    def _stop(self) -> None:
        if self.waiting_for == _STOPPING:
            self.close()
        else:
            self.waiting_for = _STOPPING
            self.ui.send(shipping.StopShipping())

    def _take_reply(self, reply: shipping.TerminalWanted | shipping.Shipped) -> None:
        if isinstance(reply, shipping.TerminalWanted):
            self._lend_terminal(reply)
        else:
            self.close()
            self.after_success(reply)

    def _take_error(self, problem: str) -> None:
        if not self.is_closed:
            self.waiting_for = ""
            self.problem = problem
            self.after_failure()
            self.redraw()

    def _lend_terminal(self, wanted: shipping.TerminalWanted) -> None:
        ui = self.ui
        assert ui.view and ui.view.ready
        root = find_root(ui.view.ready.folder)
        env = {**ui.launch.environ, **wanted.variables}
        exit_code, output = run_in_terminal(self.app, wanted.argv, root, env, wanted.reason)
        ui.send(shipping.TerminalReturned(exit_code=exit_code, output=output))

    def _all_actions(self) -> dict[str, tuple[str, Callable[[], object]]]:
        editor_keys = self.ui.keymap.keys["editor"]
        editor = dict.fromkeys(editor_keys[:1], ("editor", self._open_editor))
        return self.actions() | editor | {"escape": ("close", self.close)}

    def _edit(self, change: Callable[[], None]) -> None:
        earlier = self.text
        change()
        if self.text != earlier:
            self.is_edited = True
            if self._save_timer is None:
                self._save_timer = self.set_timer(_SAVE_DELAY_SECONDS, self._save_if_due)

    def _open_editor(self) -> None:
        """The editor works on the kept file itself, so what it saves outlasts a crash."""
        file = self._kept_file
        folder = file.parent if self._save() else None
        try:
            edited = edit_text(self.app, self.text, file.name, folder).rstrip("\n")
        except UserError as error:
            self.problem = str(error)
        else:
            self._edit(lambda: self.set_text(edited))

    def _save_if_due(self) -> None:
        if self._save_timer:
            self._save_timer.stop()
            self._save_timer = None
            self._save()

    def _save(self) -> bool:
        try:
            make_private(self._kept_file.parent)
            replace_file(self._kept_file, self.text.encode(errors="replace"), new_mode=0o600)
        except OSError as error:
            self.problem = f"Cannot keep a copy of your text: {error.strerror}. Free some space."
            self.redraw()
            return False
        return True

    def _draw_below(self, width: int, palette: Palette) -> list[Line]:
        lines = [[span("─" * width, palette.rule)]]
        if self.problem:
            sentence, *output = self.problem.split("\n")
            lines += wrap([span(sentence, palette.error)], width, [span("✗ ", palette.error)])
            printed = [line for line in output if line.strip()]
            room = max(2, self.app.size.height // _ROWS_PER_OUTPUT_ROW)
            if len(printed) > room:
                printed = ["… the transcript has the rest", *printed[1 - room :]]
            lines += [fit([span(f"  {line}", palette.muted)], width) for line in printed]
        if self.waiting_for:
            stop = span(
                " · Esc closes" if self.waiting_for == _STOPPING else " · Esc stops", palette.muted
            )
            return [*lines, [span(self.waiting_for, palette.accent), stop]]
        hints = [(key, hint) for key, (hint, _) in self._all_actions().items() if hint]
        return lines + _draw_hints(hints, width, palette)


def _draw_hints(hints: Sequence[tuple[str, str]], width: int, palette: Palette) -> list[Line]:
    """Breaks a line only between one key's hint and the next."""
    lines: list[Line] = []
    for key, hint in hints:
        label = "Esc" if key == "escape" else key.title()
        item = [span(label, palette.text), span(f" {hint}", palette.muted)]
        joined = [*lines[-1], span(" · ", palette.muted), *item] if lines else []
        if joined and width_of(joined) <= width:
            lines[-1] = joined
        else:
            lines.append(item)
    return lines


def draw_warnings(warnings: Sequence[str], width: int, palette: Palette) -> list[Line]:
    mark = [span("! ", palette.warning)]
    return [line for text in warnings for line in wrap([span(text, palette.warning)], width, mark)]
