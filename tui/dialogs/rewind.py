"""Chooses the turn to go back to, and what goes back. The engine then shows a preview."""

from functools import partial
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Rewind
from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog
from pilothouse.tui.render.lines import span, wrap

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

_TURNS_OFFERED: Final = 200


def open_rewind(app: "Workbench") -> None:
    if not app.view or not app.view.prompts:
        raise UserError("There is nothing to go back to yet.")

    prompts, asked = app.view.prompts, ["Go back to just before:"]

    def go(turn: int, files: bool, conversation: bool, dialog: QuestionDialog) -> None:
        dialog.dismiss()
        app.send(Rewind(turn=turn, files=files, conversation=conversation))

    def choose_what(turn: int, dialog: QuestionDialog) -> None:
        asked[0] = f"Go back to just before: {prompts[turn]}"
        dialog.offer(
            [
                Choice("b", "Both the files and the conversation", partial(go, turn, True, True)),
                Choice("f", "The files only", partial(go, turn, True, False)),
                Choice("c", "The conversation only", partial(go, turn, False, True)),
            ]
        )

    latest = list(app.view.prompts.items())[::-1][:_TURNS_OFFERED]
    turns = [Choice("", prompt, partial(choose_what, turn)) for turn, prompt in latest]
    form = Form(
        "Rewind",
        lambda width, palette: wrap([span(asked[0], palette.muted)], width),
        lambda: turns,
        own=True,
    )
    app.push_screen(QuestionDialog(form, app))
