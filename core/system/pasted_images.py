"""The images that the person has pasted, and the markers that stand for them in a message.

A marker, such as `[Image 3fa9c2d1: ~/shot.png]`, is plain text that names a stored copy. So an
image goes wherever its message does: into a kept draft, the history, the queue or another session.
The name comes from the image's digest, so text from elsewhere cannot name one.
"""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

IMAGE_MARKER: Final = r"\[Image ([0-9a-f]{8}): [^\[\]\n]{1,300}\]"
KEPT_DAYS: Final = 30
_KEPT_SECONDS: Final = KEPT_DAYS * 24 * 3600
_NAME_LENGTH: Final = 8
_LONGEST_LABEL: Final = 300


class PastedImages:
    """One folder of pasted images, which all sessions share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, image: Path, label: str = "") -> str:
        """Stores a copy, and returns its marker. Raises `ToolError` or `OSError`.

        With no `label`, the marker gives the image's size.
        """
        from pilothouse.core.system.media import save_image  # The first frame does not need it.

        copy, dimensions = save_image(image, self._folder)
        self._remove_old()
        label = re.sub(r"[\[\]\n]", "_", label)[-_LONGEST_LABEL:]
        return f"[Image {copy.name[:_NAME_LENGTH]}: {label or dimensions}]"

    def named_in(self, text: str) -> dict[str, Path | None]:
        """Returns each image's file by its name, in order. One that is gone has None."""
        names = dict.fromkeys(re.findall(IMAGE_MARKER, text))
        return {name: next(self._folder.glob(f"{name}*"), None) for name in names}

    def _remove_old(self) -> None:
        for file in self._folder.iterdir():
            with suppress(OSError):  # Another workbench may be doing the same.
                if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                    file.unlink()
