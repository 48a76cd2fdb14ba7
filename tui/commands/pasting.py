"""Puts what is pasted into the prompt: text as it is, and an image as its marker.

The clipboard is read and the image is stored before the next key is taken, so an Enter that
follows at once sends the image too.
"""

import tempfile
import time
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.paths import short_name
from pilothouse.core.base.text import printable
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.system.pasted_images import PastedImages
from pilothouse.tui.prompt.dropped_files import dropped_images
from pilothouse.tui.terminal.clipboard import Copied, read_clipboard
from pilothouse.tui.ui import SessionUi

_TOAST_SECONDS: Final = 5.0
_NO_IMAGE: Final = "The clipboard has no image. To paste text, use your terminal's own key."


def paste_from_terminal(ui: SessionUi, text: str) -> None:
    """Some terminals send an empty paste when the clipboard holds only an image."""
    _turn_to_prompt(ui)
    if text:
        _paste_text(ui, text)
    else:
        _paste_image(ui)


def paste_from_clipboard(ui: SessionUi) -> None:
    """With no image there, it pastes what was last copied in the workbench."""
    _turn_to_prompt(ui)
    _paste_image(ui, otherwise=ui.prompt.app.clipboard)


def _turn_to_prompt(ui: SessionUi) -> None:
    ui.layout.focus_pane(None)
    ui.prompt.last_typed_at = time.monotonic()


def _paste_image(ui: SessionUi, otherwise: str = "") -> None:
    problem = _NO_IMAGE
    try:
        copied = read_clipboard(ui.launch.environ)
    except UserError as error:
        copied = Copied()
        problem = str(error)
    if copied.files:
        _paste_text(ui, copied.files)
    elif copied.image:
        _paste_image_data(ui, copied.image)
    elif otherwise:
        ui.prompt.paste(otherwise)
    else:
        ui.show_toast(problem, _TOAST_SECONDS)


def _paste_image_data(ui: SessionUi, data: bytes) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix="pilothouse-") as folder:
            file = Path(folder, "The clipboard")
            file.write_bytes(data)
            marker = _store(ui).add(file)
    except (ToolError, OSError) as error:
        _report(ui, error)
    else:
        ui.prompt.type(f"{marker} ")


def _paste_text(ui: SessionUi, text: str) -> None:
    # The path goes in first, so that undoing gives it back to one who wanted only the path.
    start = min(ui.prompt.selection)
    ui.prompt.paste(text)
    if ui.prompt.text.lstrip().startswith("!"):
        return
    images = dropped_images(text, ui.launch.environ)
    try:
        markers = [_store(ui).add(image, _label(ui, image)) for image in images]
    except (ToolError, OSError) as error:
        _report(ui, error)
        return
    if markers:
        ui.prompt.replace_from(start, f"{' '.join(markers)} ")


def _label(ui: SessionUi, image: Path) -> str:
    """The model may be asked to use the file itself, so it is told where that is."""
    home = user_home(ui.launch.environ)
    return printable(short_name(image, ui.launch.cwd, home))


def _store(ui: SessionUi) -> PastedImages:
    return PastedImages(Home.find(ui.launch.environ).pasted_images)


def _report(ui: SessionUi, error: ToolError | OSError) -> None:
    if isinstance(error, OSError):
        problem = f"Cannot keep a copy: {error.strerror}. Free some space, and paste it again."
    else:
        problem = f"{error} Save it as a PNG or a JPEG, and paste that."
    ui.transcript.add_notice(f"No image was pasted. {problem}", "warning")
