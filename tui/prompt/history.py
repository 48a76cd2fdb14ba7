"""The messages that were sent or cleared in a folder, kept between sessions."""

import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Final

from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

VERSION: Final = 1
LONGEST_KEPT: Final = 20_000
"""In characters. A longer message can be recalled only until the workbench closes."""
LONGEST_CLEARED: Final = 200_000
"""The same for a draft that was cleared, of which no log has a copy."""
_TAIL_BYTES: Final = 2 << 20
"""Only this much of the file's end is read."""


class PromptHistory:
    """One folder's part of the history file, which holds a line of JSON for each message."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    @property
    def _path(self) -> Path:
        return Home.find(self._launch.environ).history

    @cached_property
    def messages(self) -> list[str]:
        """The messages, oldest first. One that was repeated stands where it was last sent."""
        texts = []
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            for line in file:
                with suppress(ValueError, KeyError, TypeError):
                    fields = json.loads(line)
                    if fields["cwd"] == str(self._launch.cwd):
                        texts.append(str(fields["text"]))
        newest_first = list(dict.fromkeys(reversed(texts)))
        return newest_first[::-1]

    def add_cleared(self, text: str) -> None:
        """Keeps text that leaves the screen without having been sent."""
        if text.strip():
            self.add(text.strip(), LONGEST_CLEARED)

    def add(self, text: str, longest_kept: int = LONGEST_KEPT) -> None:
        from pilothouse.core.base.atomic import make_private
        from pilothouse.core.base.redaction import Redactor
        from pilothouse.core.settings.key_store import secrets_to_redact

        if text in self.messages:
            self.messages.remove(text)
        self.messages.append(text)
        # A message with a secret is not stored: with a placeholder it could not be sent again.
        redactor = Redactor(secrets_to_redact(self._launch.environ))
        if len(text) > longest_kept or redactor.spans(text):
            return
        line = json.dumps({"version": VERSION, "cwd": str(self._launch.cwd), "text": text})
        with suppress(OSError):
            make_private(self._path.parent)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            with os.fdopen(os.open(self._path, flags, 0o600), "w") as file:
                file.write(f"{line}\n")
