"""What a slash command is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench


@dataclass(frozen=True)
class SlashCommand:
    takes: str
    purpose: str
    run: Callable[["Workbench", str], object]
    """Gets the text after the name. Raises `UserError`."""
