"""The dialogs for what an MCP server asks: to fill in a form, or to go to a page."""

import json
from functools import partial
from typing import Final
from urllib.parse import urlsplit

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.servers import FieldValue, FormField, FormQuestion, LinkQuestion
from pilothouse.tui.dialogs import bodies
from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog, SendAnswer
from pilothouse.tui.render.lines import BLANK, Line, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.terminal import desktop

_ROW_KEYS: Final = "123456789abcdefghijklmopqrstuvwxz"
"""Without y and n, which send and decline."""
_LONGEST_VALUE: Final = 40
_MOST_FIELDS_IN_SIGHT: Final = 4
"""With more, a small screen may have no room for the last two rows."""
_PASTE_HINT: Final = "The address at which your browser ended, even if the page did not load"


def server_form(question: FormQuestion | LinkQuestion, send: SendAnswer) -> Form:
    if isinstance(question, LinkQuestion):
        return _link_form(question, send)
    editor = _FormEditor(question, send)
    return Form(f"The MCP server {question.server} asks", editor.draw, editor.choices)


def _link_form(question: LinkQuestion, send: SendAnswer) -> Form:
    is_sign_in = "paste" in question.choices

    def copy(dialog: QuestionDialog) -> None:
        desktop.copy(dialog.app, question.url)
        dialog.app.notify("The address is copied.")

    def paste(dialog: QuestionDialog) -> None:
        dialog.ask_for_text(_PASTE_HINT, partial(send, "paste"))

    rows = {
        "open": Choice("o", "Open it in the browser", lambda _: send("open", "")),
        "done": Choice("y", "I have been there, go on", lambda _: send("done", "")),
        "paste": Choice("p", "Paste where the browser ended", paste, "if it is on another machine"),
        "decline": Choice("n", "Cancel" if is_sign_in else "No", lambda _: send("decline", "")),
    }
    choices = [rows[name] for name in question.choices]
    choices.insert(-1, Choice("c", "Copy the address", copy))

    def draw(width: int, palette: Palette) -> list[Line]:
        lines = _draw_message(question.message, question.problem, width, palette)
        lines += [BLANK, *wrap([span(f"At {_host_of(question.url)}:", palette.accent)], width)]
        return lines + bodies.draw_text(question.url, width, palette)

    title = f"The MCP server {question.server} sends you to a page"
    return Form(f"Sign in to {question.server}" if is_sign_in else title, draw, lambda: choices)


def _host_of(url: str) -> str:
    """Returns the host in ASCII, so that one which only looks like another shows as different."""
    try:
        return (urlsplit(url).hostname or "").encode("idna").decode()
    except ValueError:
        return "a host that cannot be read"


def _draw_message(message: str, problem: str, width: int, palette: Palette) -> list[Line]:
    lines = wrap([span(problem, palette.warning)], width) if problem else []
    return lines + bodies.draw_text(message, width, palette)


class _FormEditor:
    """A menu with a row for each field. Nothing reaches the server until the person sends it."""

    def __init__(self, question: FormQuestion, send: SendAnswer) -> None:
        self._question = question
        self._send = send
        self._fields = question.fields
        self._values = {field.name: field.value for field in question.fields}
        self._problem = question.problem

    def draw(self, width: int, palette: Palette) -> list[Line]:
        message = self._question.message
        if len(self._fields) > _MOST_FIELDS_IN_SIGHT:
            message += "\ny sends the form, and n declines."
        return _draw_message(message, self._problem, width, palette)

    def choices(self) -> list[Choice]:
        rows = []
        for index, field in enumerate(self._fields):
            label = f"{field.title}: {_shown(field, self._values[field.name])}"
            edit = partial(self._edit, field)
            rows.append(Choice(_row_key(index), label, edit, field.description))
        rows.append(Choice("y", "Send" if rows else "Yes", self._submit))
        rows.append(Choice("n", "Decline", lambda _: self._send("decline", "")))
        return rows

    def _edit(self, field: FormField, dialog: QuestionDialog) -> None:
        value = self._values[field.name]
        if field.type == "boolean":
            self._set(field, not value, dialog)
        elif field.options and field.type == "array":
            self._show_ticks(field, 0, dialog)
        elif field.options:
            options = enumerate(field.options.items())
            dialog.show_menu(
                [
                    Choice(_row_key(index), label, partial(self._set, field, option))
                    for index, (option, label) in options
                ]
            )
        else:
            hint = f"{field.title}, such as {field.example}" if field.example else field.title
            typed = ", ".join(value) if isinstance(value, list) else value
            take = partial(self._take_text, field, dialog)
            dialog.ask_for_text(hint, take, "" if typed is None else str(typed))

    def _take_text(self, field: FormField, dialog: QuestionDialog, text: str) -> None:
        text = text.strip()
        given = [item.strip() for item in text.split(",")] if field.type == "array" else text
        try:
            value = field.read(given) if text else None
        except ValueError as error:
            self._show(dialog, self._fields.index(field), f"{field.title}: {error}")
        else:
            self._set(field, value, dialog)

    def _show_ticks(self, field: FormField, chosen: int, dialog: QuestionDialog) -> None:
        value = self._values[field.name]
        ticked = value if isinstance(value, list) else []

        def toggle(option: str, index: int, dialog: QuestionDialog) -> None:
            wanted = set(ticked) ^ {option}
            self._values[field.name] = [one for one in field.options if one in wanted]
            self._show_ticks(field, index, dialog)

        rows = []
        for index, (option, label) in enumerate(field.options.items()):
            box = "[x]" if option in ticked else "[ ]"
            rows.append(Choice(_row_key(index), f"{box} {label}", partial(toggle, option, index)))
        rows.append(Choice("y", "Done", partial(self._set, field, value)))
        dialog.show_menu(rows, chosen)

    def _set(self, field: FormField, value: FieldValue | None, dialog: QuestionDialog) -> None:
        self._values[field.name] = value
        self._show(dialog, self._fields.index(field) + 1)

    def _show(self, dialog: QuestionDialog, row: int, problem: str = "") -> None:
        self._problem = problem
        dialog.show_menu(chosen=row)
        dialog.show_new_body()

    def _submit(self, dialog: QuestionDialog) -> None:
        for index, field in enumerate(self._fields):
            if problem := _fault(field, self._values[field.name]):
                self._show(dialog, index, problem)
                return
        self._send("send", json.dumps(self._values, ensure_ascii=False))


def _fault(field: FormField, value: FieldValue | None) -> str | None:
    if value is None:
        return f"{field.title} is needed." if field.required else None
    try:
        field.read(value)
    except ValueError as error:
        return f"{field.title}: {error}"
    return None


def _row_key(index: int) -> str:
    return _ROW_KEYS[index] if index < len(_ROW_KEYS) else " "


def _shown(field: FormField, value: FieldValue | None) -> str:
    if value is None:
        return "(needed)" if field.required else "(none)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    items = value if isinstance(value, list) else [str(value)]
    return one_line(", ".join(field.options.get(item, item) for item in items), _LONGEST_VALUE)
