"""Follows a call's arguments as they stream, so that a long one does not look like silence."""

import re
from typing import Final

from pilothouse.core.base.lenient_json import whole_value
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.protocol.live import CallProgress

_CHARACTERS_BETWEEN_REPORTS: Final = 200
_HEAD_LENGTH: Final = 2000
"""The tool and its file are looked for in this many characters at the start."""
_LONGEST_PATH: Final = 200
_TOOL_IN_TEXT: Final = r'(?:"name"\s*:\s*"|<function=)([\w.-]+)[">]'
_PATH_ARGUMENT: Final = r'"(?:file_)?path"\s*:\s*("(?:[^"\\]|\\.)*")'
_PATH_IN_PATCH: Final = r"\*\*\* (?:Add|Update) File: (.+?)(?:\\n|\n)"


class StreamingCall:
    """One call while the model writes it. Its arguments are not valid JSON yet."""

    def __init__(self, tool: str = "") -> None:
        """`tool` is empty for a call that is written as text, and names its tool itself."""
        self._tool = tool
        self._head = ""
        self._characters = 0
        self._line_ends = 0
        self._open_escape = ""
        """A backslash that ended the last piece."""
        self._reported_at = 0

    def feed(self, piece: str) -> CallProgress | None:
        """Takes more of the arguments. Returns the progress when there is enough to report."""
        self._head += piece[: _HEAD_LENGTH - len(self._head)]
        self._characters += len(piece)
        self._count_lines(piece)
        if self._characters - self._reported_at < _CHARACTERS_BETWEEN_REPORTS:
            return None
        self._reported_at = self._characters
        named = re.search(_TOOL_IN_TEXT, self._head)
        return CallProgress(
            tool=self._tool or (named[1] if named else ""),
            path=one_line(clean(_path_in(self._head)), _LONGEST_PATH),
            lines=self._line_ends + 1,
            characters=self._characters,
        )

    def _count_lines(self, piece: str) -> None:
        # An escaped backslash starts no escape of its own.
        text = (self._open_escape + piece).replace("\\\\", "")
        self._line_ends += text.count("\\n") + text.count("\n")
        self._open_escape = "\\" if text.endswith("\\") else ""


def _path_in(head: str) -> str:
    if argument := re.search(_PATH_ARGUMENT, head):
        path = whole_value(argument[1])
        return path if isinstance(path, str) else ""
    in_patch = re.search(_PATH_IN_PATCH, head)
    return in_patch[1] if in_patch else ""
