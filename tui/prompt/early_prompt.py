"""A likeness of the prompt, which shows what is typed while Textual loads.

It is only a picture: the real prompt gets the same keys afterwards. At the first key whose effect
is not known here, it keeps still rather than show what may be wrong. What it draws must lie where
`session/screen.py` and `workbench.tcss` will put it, which a test holds.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Final

from rich.color import Color, ColorSystem

from pilothouse.themes.loader import Theme
from pilothouse.tui.prompt.typed_text import IDLE_HINT, is_long
from pilothouse.tui.terminal.plain_pastes import END_MARK, START_MARK, Pasted

_CARET: Final = " › "
_LARGEST_SHARE_OF_ROWS: Final = 0.4
_BOLD: Final = "1"
_REVERSE: Final = "7"
_COMPLETABLE: Final = r"^/|@\S*$"
"""Here Enter may take a suggestion, and not send."""

_Span = tuple[str, str]
"""A text, and the parameters of its style's escape code."""


class EarlyPrompt:
    """Follows the plainest editing, and draws the prompt between the title and the status bar."""

    def __init__(self, theme: Theme, environ: Mapping[str, str]) -> None:
        self.text = ""
        self.sent: list[str] = []
        self._unread = ""
        """Input from the first key that is unknown, or the first paste that has not ended."""

        def code(colour: str, *, is_text: bool = True) -> str:
            return _colour_code(colour, environ, is_text=is_text)

        background = code(theme.background, is_text=False)
        self._plain = f"{code(theme.text)};{background}"
        self._muted = f"{code(theme.muted)};{background}"
        self._heading = f"{_BOLD};{code(theme.accent)};{background}"
        self._cursor = f"{code(theme.background)};{code(theme.text, is_text=False)}"
        if "NO_COLOR" in environ or not theme.background.startswith("#"):
            self._cursor = _REVERSE

    def feed(self, part: str | Pasted) -> None:
        self._unread += f"{START_MARK}{part.text}{END_MARK}" if isinstance(part, Pasted) else part
        while self._unread:
            length = self._paste() if self._unread.startswith(START_MARK) else self._press()
            if not length:
                return
            self._unread = self._unread[length:]

    def draw(self, width: int, height: int) -> list[str]:
        most_lines = max(1, int(height * _LARGEST_SHARE_OF_ROWS))
        room = max(1, width - len(_CARET) - 1)  # The last cell is for the cursor.
        lines = _wrap(self.text, room)
        if len(lines) > most_lines:
            lines = _wrap(self.text, max(1, room - 1))[-most_lines:]  # Beside a scroll bar.
        box = [[(line, self._plain)] for line in lines]
        if self.text:
            box[-1].append((" ", self._cursor))
        else:
            first_line = _wrap(IDLE_HINT, room + 1)[0]
            box[-1] += [(first_line[:1], self._cursor), (first_line[1:], self._muted)]

        margin = (" ", self._plain)
        rows: list[list[_Span]] = [[margin, ("pilothouse", self._heading)]]
        rows += [[]] * (height - len(box) - 2)
        rows.append([(_CARET, self._heading), *box[0]])
        rows += [[(" " * len(_CARET), self._plain), *spans] for spans in box[1:]]
        rows.append([margin, (" Starting ", f"{_BOLD};{_REVERSE};{self._muted}")])
        return [self._fill(spans, width) for spans in rows[:height]]

    def _press(self) -> int:
        """Acts on the next key. Returns its length, or 0 if it is not known."""
        key = self._unread[0]
        if key.isprintable():
            self.text += key
        elif key in ("\x7f", "\b"):
            self.text = self.text[:-1]
        elif key == "\x03":
            self.text = ""
        elif key == "\r" and self.text.endswith("\\"):
            self.text = f"{self.text[:-1]}\n"
        elif key == "\r" and not re.search(_COMPLETABLE, self.text):
            self.sent.append(self.text)
            self.text = ""
        else:
            return 0
        return 1

    def _paste(self) -> int:
        """Acts on the next paste. Returns its length, or 0 if it cannot be shown, or not yet."""
        pasted, end_mark, _ = self._unread.removeprefix(START_MARK).partition(END_MARK)
        text = re.sub(r"\r\n?", "\n", pasted)
        if not end_mark or is_long(text) or not text.replace("\n", "").isprintable():
            return 0
        self.text += text
        return len(START_MARK + pasted + END_MARK)

    def _fill(self, spans: list[_Span], width: int) -> str:
        padding = " " * (width - sum(_width_of(text) for text, _ in spans))
        codes = (f"\x1b[{style}m{text}\x1b[0m" for text, style in [*spans, (padding, self._plain)])
        return "".join(codes)


def _width_of(text: str) -> int:
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in spacing)


def _wrap(text: str, width: int) -> list[str]:
    """Breaks lines after spaces, and within a word only if it is wider than a line."""
    lines = []
    for paragraph in text.split("\n"):
        lines.append("")
        for word in re.findall(r"\S+\s*|\s+", paragraph):
            if lines[-1] and _width_of(lines[-1] + word) > width:
                lines.append("")
            for letter in word:
                if lines[-1] and _width_of(lines[-1] + letter) > width:
                    lines.append("")
                lines[-1] += letter
    return lines


def _colour_code(colour: str, environ: Mapping[str, str], *, is_text: bool) -> str:
    """Returns the nearest colour that the terminal has, as Textual will choose it."""
    system = ColorSystem.STANDARD
    if environ.get("COLORTERM", "").lower() in ("truecolor", "24bit"):
        system = ColorSystem.TRUECOLOR
    elif environ.get("TERM", "").endswith(("256color", "kitty")):
        system = ColorSystem.EIGHT_BIT
    parsed = Color.parse("default" if "NO_COLOR" in environ else colour)
    return ";".join(parsed.downgrade(system).get_ansi_codes(foreground=is_text))
