"""The messages that were sent from a folder, kept between sessions."""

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
_READ: Final = 2 << 20
"""Bytes from the file's end."""


class PromptHistory:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    @property
    def _path(self) -> Path:
        return Home.find(self._launch.environ).history

    @cached_property
    def messages(self) -> list[str]:
        """Oldest first."""
        texts = []
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _READ))
            for line in file:
                with suppress(ValueError, KeyError, TypeError):
                    if (fields := json.loads(line))["cwd"] == str(self._launch.cwd):
                        texts.append(str(fields["text"]))
        return list(dict.fromkeys(reversed(texts)))[::-1]

    def add(self, text: str) -> None:
        from pilothouse.core.base.atomic import make_private
        from pilothouse.core.base.redaction import Redactor, known_secrets

        self.messages[:] = [*(old for old in self.messages if old != text), text]
        # A message with a secret is not stored: with a placeholder it could not be sent again.
        if len(text) > LONGEST_KEPT or Redactor(known_secrets(self._launch.environ)).spans(text):
            return
        line = json.dumps({"version": VERSION, "cwd": str(self._launch.cwd), "text": text})
        with suppress(OSError):
            make_private(self._path.parent)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            with os.fdopen(os.open(self._path, flags, 0o600), "w") as file:
                file.write(f"{line}\n")
