"""Lets the user edit a text in their own editor."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Final

from textual.app import App

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import UserError

_FALLBACK_EDITORS: Final = ("nano", "vim", "vi")


def edit_text(app: App[Any], text: str, file_name: str) -> str:
    """Opens `text` in the editor, as a file of this name, and returns what the user saved."""
    editor = _find_editor()
    with tempfile.TemporaryDirectory(prefix="pilothouse-") as folder:
        file = Path(folder) / file_name
        file.write_text(text, "utf-8")
        exit_code = _run_editor(app, editor, file)
        edited = _read_back(file, default=text)
    # Some editors exit with an error after a good save, so the code alone is no reason to fail.
    if edited == text and exit_code != 0:
        raise UserError(f"The editor ({editor}) exited with code {exit_code}. Check EDITOR.")
    return edited


def _find_editor() -> str:
    if configured := os.environ.get("VISUAL") or os.environ.get("EDITOR"):
        return configured
    for editor in _FALLBACK_EDITORS:
        if shutil.which(editor):
            return editor
    raise UserError("No editor was found. Set EDITOR and start again.")


def _run_editor(app: App[Any], editor: str, file: Path) -> int:
    """Hands the terminal to the editor until it exits, and returns its exit code."""
    # As with git, the variable may hold options as well as a program.
    command = ["/bin/sh", "-c", f"{editor} {shlex.quote(str(file))}"]
    with nullcontext() if app.is_headless else app.suspend():
        return subprocess.run(command, check=False).returncode


def _read_back(file: Path, default: str) -> str:
    """Returns the file's text, or `default` if it is gone or is no longer text."""
    if not file.is_file():
        return default
    decoded = decode_text(file.read_bytes())
    if not decoded:
        return default
    return decoded[0].replace("\r\n", "\n")
