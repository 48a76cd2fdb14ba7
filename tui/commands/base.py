"""What a slash command is, and what several of them need."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import create_whole, require_creatable
from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.client.launching import new_session_launch
from pilothouse.core.protocol.live import Ready
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.ui import SessionUi

_STILL_LOADING: Final = "The session is still loading. Try again in a moment."
_SILENT_SECONDS: Final = 0.5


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


def sessions_folder(ui: SessionUi) -> Path:
    return Home.find(ui.launch.environ).sessions


def log_of(ui: SessionUi) -> Path:
    """Returns the session's log, which exists from its first message on."""
    return sessions_folder(ui) / require_ready(ui).session / LOG_NAME


def launch_for_new_session(ui: SessionUi) -> Launch:
    return new_session_launch(ui.launch, require_ready(ui), require_view(ui).model)


def save_new_file(ui: SessionUi, name: str, pieces: Iterable[str]) -> None:
    """Starts to write a file, relative to the session's folder. It never replaces one.

    `pieces` is read in a thread. A name that will not do is refused at once.
    """
    name = name.strip("'\" ")
    try:
        path = require_ready(ui).folder / Path(name).expanduser()
        require_creatable(path)
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise UserError(f"Cannot write {name}: {reason}. Give another name.") from None
    # The loop's own threads are waited for at exit, so quitting does not cut the file off.
    writing = asyncio.get_running_loop().run_in_executor(None, create_whole, path, pieces)
    ui.run_in_background(_report_saving(ui, path, writing))


async def _report_saving(ui: SessionUi, path: Path, writing: asyncio.Future[None]) -> None:
    await asyncio.wait([writing], timeout=_SILENT_SECONDS)
    if not writing.done():
        ui.transcript.add_notice(f"Saving {path}. You can go on working meanwhile.")
    try:
        await asyncio.shield(writing)
    except OSError as error:
        problem = f"Cannot write {path}: {error.strerror}. Try again with another name or folder."
        ui.transcript.add_notice(problem, "error")
    except UserError as error:
        ui.transcript.add_notice(str(error), "error")
    except Exception as error:  # noqa: BLE001  It is logged, and must not end the workbench.
        ui.transcript.add_notice(report_bug(error, "saving a file"), "error")
    else:
        ui.transcript.add_notice(f"Saved {path}")
