"""What a slash command is, and what several of them need."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.live import Ready
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.ui import SessionUi

_STILL_LOADING: Final = "The session is still loading. Try again in a moment."


@dataclass(frozen=True)
class SlashCommand:
    """A command that is typed after a slash. Help, completion and the palette list it."""

    arguments: str
    """As help shows them. Brackets mean that the command also runs with none."""
    purpose: str
    run: Callable[[SessionUi, str], object]
    """Gets the text after the name. A `UserError` is shown, and the text stays in the prompt."""


def require_view(ui: SessionUi) -> SessionView:
    """Returns the session's state, once the past has been read."""
    if ui.view is None or ui.view.ready is None:
        raise UserError(_STILL_LOADING)
    return ui.view


def require_ready(ui: SessionUi) -> Ready:
    """Returns what the engine last said of itself."""
    if ui.view is None or ui.view.ready is None:
        raise UserError(_STILL_LOADING)
    return ui.view.ready


def save_new_file(ui: SessionUi, name: str, text: str) -> None:
    """Writes a file, relative to the session's folder. It never replaces one."""
    name = name.strip("'\" ")
    try:
        path = require_ready(ui).folder / Path(name).expanduser()
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise UserError(f"Cannot write {name}: {reason}. Give another name.") from None
    ui.transcript.add_notice(f"Saved {path}")


def split_first_word(text: str) -> tuple[str, str]:
    """Returns the first word and the rest, either of which may be empty."""
    first_word, *rest = text.split(maxsplit=1) or [""]
    return first_word, "".join(rest)
