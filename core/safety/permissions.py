"""Decides whether a change needs a person's word first."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.protocol.base import Approval

# Writing here could run code or change settings without any command being approved.
GUARDED_FOLDERS: Final = {".git", ".pilothouse"}


@dataclass(frozen=True)
class FileWrite:
    path: Path
    """With every link resolved."""


@dataclass(frozen=True)
class CommandRun:
    command: str


Action = FileWrite | CommandRun


def reason_to_ask(action: Action, level: Approval, root: Path) -> str | None:
    if isinstance(action, CommandRun):
        return None if level == "auto" else "A command can do anything that you can."
    if not action.path.is_relative_to(root):
        return "The file is outside the workspace."
    parts = {part.lower() for part in action.path.relative_to(root).parts}
    if guarded := GUARDED_FOLDERS & parts:
        return f"The file is in {min(guarded)}, which holds configuration."
    return "The approval level is ask." if level == "ask" else None
