"""The engine. It imports no user interface.

The names below are the Python API, which every release keeps. Every module is private.
"""

from typing import TYPE_CHECKING

from pilothouse.core.base.errors import ToolError, UserError

if TYPE_CHECKING:
    from pilothouse.core.api.events import (
        Caution,
        Event,
        Notice,
        Proof,
        Question,
        Result,
        Text,
        ToolFinished,
        ToolStarted,
    )
    from pilothouse.core.api.session import Session, open_session

__all__ = [
    "Caution",
    "Event",
    "Notice",
    "Proof",
    "Question",
    "Result",
    "Session",
    "Text",
    "ToolError",
    "ToolFinished",
    "ToolStarted",
    "UserError",
    "open_session",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads the API on first use, since the workbench imports us before its first frame."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pilothouse.core.api import events, session

        module = session if name in ("Session", "open_session") else events
        return getattr(module, name)
