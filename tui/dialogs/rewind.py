"""Chooses the turn to go back to, and what goes back. The engine then shows a preview."""

from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Rewind
from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog
from pilothouse.tui.render.lines import Line, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi

_TURNS_OFFERED: Final = 200


def open_rewind(ui: SessionUi) -> None:
    if not ui.view or not ui.view.prompts:
        raise UserError("There is nothing to go back to yet.")
    ui.show_dialog(QuestionDialog(ui, _RewindMenus(ui, ui.view.prompts).form()))


class _RewindMenus:
    """The two menus of a rewind: first the turn, then what goes back."""

    def __init__(self, ui: SessionUi, prompts: dict[int, str]) -> None:
        self._ui = ui
        self._prompts = dict(prompts)
        self._heading = "Go back to just before:"

    def form(self) -> Form:
        return Form("Rewind", self._draw_heading, self._turn_choices, is_opened_by_person=True)

    def _draw_heading(self, width: int, palette: Palette) -> list[Line]:
        return wrap([span(self._heading, palette.muted)], width)

    def _turn_choices(self) -> list[Choice]:
        latest = list(reversed(self._prompts))[:_TURNS_OFFERED]
        return [Choice("", self._prompts[turn], partial(self._ask_scope, turn)) for turn in latest]

    def _ask_scope(self, turn: int, dialog: QuestionDialog) -> None:
        def choice(key: str, label: str, *, files: bool, conversation: bool) -> Choice:
            command = Rewind(turn=turn, files=files, conversation=conversation)
            return Choice(key, label, partial(self._send, command))

        self._heading = f"Go back to just before: {self._prompts[turn]}"
        dialog.show_menu(
            [
                choice("b", "Both the files and the conversation", files=True, conversation=True),
                choice("f", "The files only", files=True, conversation=False),
                choice("c", "The conversation only", files=False, conversation=True),
            ]
        )

    def _send(self, command: Rewind, dialog: QuestionDialog) -> None:
        dialog.dismiss()
        self._ui.send(command)
