"""What a slash command is."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pilothouse.core.base.errors import UserError

if TYPE_CHECKING:
    from pilothouse.core.protocol.live import Ready
    from pilothouse.tui.app import Workbench
    from pilothouse.tui.state.view import SessionView


@dataclass(frozen=True)
class SlashCommand:
    takes: str
    purpose: str
    run: Callable[["Workbench", str], object]
    """Gets the text after the name. Raises `UserError`."""


def facts_of(app: "Workbench") -> tuple["SessionView", "Ready"]:
    if app.view is None or app.view.ready is None:
        raise UserError("The session is still loading. Try again in a moment.")
    return app.view, app.view.ready


def save_new(app: "Workbench", name: str, text: str) -> None:
    name = name.strip("'\" ")
    try:
        path = Path(facts_of(app)[1].cwd) / Path(name).expanduser()
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except (OSError, RuntimeError) as error:
        why = getattr(error, "strerror", error)
        raise UserError(f"Cannot write {name}: {why}. Give another name.") from None
    app.transcript.notify_here(f"Saved {path}")
