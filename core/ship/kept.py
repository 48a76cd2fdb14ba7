"""Keeps a message that the person has edited, from one session to the next, until it is used."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from pilothouse.core.base.text import clean
from pilothouse.core.protocol.shipping import KeptText
from pilothouse.core.settings.home import Home
from pilothouse.core.system.repository import current_branch


def commit_message_file(home: Home, root: Path, task: str) -> Path:
    return _folder(home, root, f"commit {task}") / "COMMIT_EDITMSG"  # Editors know this name.


def pull_request_file(home: Home, root: Path) -> Path:
    return _folder(home, root, f"pull request {current_branch(root)}") / "PULL_REQUEST.md"


def read_kept(file: Path) -> KeptText:
    text = ""
    with suppress(OSError):
        text = file.read_text("utf-8", errors="replace")
    return KeptText(file=clean(str(file)), text=clean(text))


def move(file: Path, new_file: Path) -> None:
    with suppress(OSError):
        file.parent.rename(new_file.parent)


def forget(file: Path) -> None:
    shutil.rmtree(file.parent, ignore_errors=True)


def _folder(home: Home, root: Path, subject: str) -> Path:
    name = hashlib.sha256(os.fsencode(f"{root}\0{subject}")).hexdigest()[:16]
    return home.messages / name
