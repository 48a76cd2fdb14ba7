"""Lets the person edit a text in their own editor."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from textual.app import App

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import UserError


def edit_text(app: App[Any], text: str, name: str) -> str:
    """Returns what they saved. `name` is the file name that the editor shows."""
    usual = next(filter(shutil.which, ("nano", "vim", "vi")), None)
    if not (editor := os.environ.get("VISUAL") or os.environ.get("EDITOR") or usual):
        raise UserError("No editor was found. Set EDITOR and start again.")
    with tempfile.TemporaryDirectory(prefix="pilothouse-") as folder:
        (file := Path(folder) / name).write_text(text, "utf-8")
        # As with git, the variable may hold options as well as a program.
        command = ["/bin/sh", "-c", f"{editor} {shlex.quote(str(file))}"]
        with nullcontext() if app.is_headless else app.suspend():
            code = subprocess.run(command, check=False).returncode
        decoded = decode_text(file.read_bytes()) if file.is_file() else None
    saved = decoded[0].replace("\r\n", "\n") if decoded else text
    if saved == text and code:
        raise UserError(f"The editor ({editor}) exited with code {code}. Check EDITOR.")
    return saved
