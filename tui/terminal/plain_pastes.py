"""Tells a paste from typing, in a terminal that does not mark its pastes.

There a paste arrives as keys, and each of its line ends would send a message. What gives it away
is that text follows a line end in the same burst of input, which no typist can manage.

- A burst ends when nothing more is there to read. Only one that is a paste already, or is as long
  as a terminal's buffer, waits a moment for its next piece. So a typed Enter is never held back.
- An Enter at the very end stays an Enter, because `tmux send-keys TEXT Enter` looks just the same.
- A burst with editing keys in it is typing that a slow line has bunched up. So is a first line
  that is a slash command.
- What is between the terminal's own marks is left to Textual.
"""

import re
import select
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

START_MARK: Final = "\x1b[200~"
END_MARK: Final = "\x1b[201~"
_STDIN: Final = 0
_PAUSE_SECONDS: Final = 0.05
_SMALLEST_BUFFER: Final = 1000
"""macOS hands input over in pieces of about this many bytes."""
_REPORT: Final = r"\x1b\[(?:[IO]|<[\d;-]+[Mm])"
"""The focus or the mouse, which a click that pastes brings along."""
_EDITING_KEY: Final = r"[\x00-\x08\x0b\x0e-\x1f\x7f]"
_INNER_LINE_END: Final = r"[^\r\n][\r\n]+[^\r\n]"


def has_input_within(seconds: float) -> bool:
    """Waits for the terminal's input, and leaves it unread."""
    readable, _, _ = select.select([_STDIN], [], [], seconds)
    return bool(readable)


@dataclass(frozen=True)
class Pasted:
    """Text that was pasted. All other input stays a plain string."""

    text: str


class PasteFinder:
    """Gathers a terminal's input into bursts, and finds the pastes among them."""

    def __init__(
        self, has_more_within: Callable[[float], bool], is_command: Callable[[str], bool]
    ) -> None:
        """`has_more_within` waits up to so many seconds for input, and leaves it unread."""
        self._has_more_within = has_more_within
        self._is_command = is_command
        self._burst: list[str] = []
        self._is_paste = False
        self._is_between_marks = False
        self._tail = ""
        """The end of the input so far, since a mark may be cut in two."""

    def feed(self, piece: str) -> list[str | Pasted]:
        """Returns the input that is now settled, in order. It is empty while a burst goes on."""
        was_between_marks = self._is_between_marks
        recent = self._tail + piece
        self._tail = recent[1 - len(START_MARK) :]
        if START_MARK in recent or END_MARK in recent:
            self._is_between_marks = recent.rfind(START_MARK) > recent.rfind(END_MARK)
        has_keys = re.search(_EDITING_KEY, re.sub(_REPORT, "", piece))
        if was_between_marks or self._is_between_marks or has_keys or not piece:
            return [*self._end_burst(), piece]

        latest = "".join(self._burst[-1:]) + piece
        self._burst.append(piece)
        if re.search(_INNER_LINE_END, re.sub(_REPORT, "", latest)):
            self._is_paste = True
        may_go_on = self._is_paste or len(piece.encode()) >= _SMALLEST_BUFFER
        if self._has_more_within(_PAUSE_SECONDS if may_go_on else 0):
            return []
        return self._end_burst()

    def _end_burst(self) -> list[str | Pasted]:
        burst = "".join(self._burst)
        self._burst.clear()
        self._is_paste = False
        text = re.sub(_REPORT, "", burst)
        if not re.search(_INNER_LINE_END, text):
            return [burst] if burst else []
        return [*re.findall(_REPORT, burst), *self._split_lines(text)]

    def _split_lines(self, text: str) -> list[str | Pasted]:
        parts: list[str | Pasted] = []
        while text.startswith("/") and "\r" in text:
            line, _, rest = text.partition("\r")
            if not self._is_command(line):
                break
            parts.append(f"{line}\r")
            text = rest
        if not re.search(_INNER_LINE_END, text):
            return [*parts, text] if text else parts
        parts.append(Pasted(text.removesuffix("\r")))
        if text.endswith("\r"):
            parts.append("\r")
        return parts
