"""Makes outside text safe to store, send and show."""

import re
from typing import Any, Final

_SURROGATE: Final = re.compile("[\ud800-\udfff]")
_UNPRINTABLE: Final = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
)
_CONTROL_PICTURES: Final = 0x2400
"""Where Unicode's symbols for the control characters begin."""
_TERMINAL_CODE: Final = re.compile(
    r"(?P<colour>\x1b\[[0-9;:]*m)"
    r"|\x1b\[[0-?]*[ -/]*[@-~]"  # Cursor movement, erasing and modes.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # Titles, links and the clipboard.
    r"|\x1b[ -/]*[0-~]?"  # Any other escape.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # Control characters, but for tab and line feed.
)
_GO_TO_START: Final = ("\r", "\x1b[G", "\x1b[0G", "\x1b[1G")
_ERASE_TO_END: Final = ("\x1b[K", "\x1b[0K")
_ERASE_FROM_START: Final = ("\x1b[1K", "\x1b[2K")


def clean(text: str) -> str:
    """Replaces NULs and lone surrogates, which JSON encoders and servers reject."""
    if not text.isascii() and _SURROGATE.search(text):
        # The round trip also joins a pair whose halves arrived in separate deltas.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\x00", "\ufffd")


def clean_json(value: Any) -> Any:
    """Applies `clean` to every string in a JSON value, keys included."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list | tuple):
        return [clean_json(item) for item in value]
    if isinstance(value, dict):
        return {clean(key): clean_json(item) for key, item in value.items()}
    return value


def printable(text: str) -> str:
    """Spells out control characters, so that text can neither drive a terminal nor hide in one."""
    return _UNPRINTABLE.sub(_spell_out, clean(text).replace("\r\n", "\n"))


def _spell_out(match: re.Match[str]) -> str:
    code_point = ord(match[0])
    if code_point < ord(" "):
        return chr(_CONTROL_PICTURES + code_point)
    return f"<U+{code_point:04X}>"


def one_line(text: str, limit: int = 400) -> str:
    """Collapses white space, and cuts the text to `limit` characters."""
    # Only the start is looked at, so that a huge text costs no more than a short one.
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def clip(text: str, limit: int) -> str:
    """Keeps the head and the tail of a text that is longer than `limit` characters."""
    if len(text) <= limit:
        return text
    half = max(1, limit // 2)
    left_out = len(text) - 2 * half
    return f"{text[:half]}\n[… {left_out:,} characters left out …]\n{text[-half:]}"


def counted(count: int, noun: str) -> str:
    """Returns a phrase such as `1 file` or `1,200 files`."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def as_displayed(output: str, *, colour: bool = False) -> str:
    """Returns what a terminal would be left showing: overwrites applied and other codes dropped."""
    if not _TERMINAL_CODE.search(output):
        return output
    return "\n".join(_displayed_line(line, keep_colour=colour) for line in output.split("\n"))


def _displayed_line(line: str, *, keep_colour: bool) -> str:
    if not _TERMINAL_CODE.search(line):
        return line
    row = _TerminalRow()
    position = 0
    for code in _TERMINAL_CODE.finditer(line):
        row.write(line[position : code.start()])
        position = code.end()
        if not code["colour"]:
            row.apply_control(code[0])
        elif keep_colour:
            row.set_colour(code[0])
    row.write(line[position:])
    return row.text()


class _TerminalRow:
    """One row of a terminal, with a cursor that can go back and overwrite."""

    def __init__(self) -> None:
        self._cells: list[str] = []
        """Each is a character, after the colour codes that preceded it."""
        self._column = 0
        self._pending_colours = ""

    def write(self, text: str) -> None:
        if not text:
            return
        cells = list(text)
        cells[0] = self._pending_colours + cells[0]
        self._pending_colours = ""
        end = self._column + len(cells)
        self._cells[self._column : end] = cells
        self._column = end

    def set_colour(self, code: str) -> None:
        self._pending_colours += code

    def apply_control(self, code: str) -> None:
        """Moves the cursor or erases. A code that does neither within a row is dropped."""
        if code in _GO_TO_START:
            self._column = 0
        elif code == "\b":
            self._column = max(0, self._column - 1)
        elif code in _ERASE_TO_END:
            del self._cells[self._column :]
        elif code in _ERASE_FROM_START:
            self._cells = [" "] * self._column

    def text(self) -> str:
        return "".join(self._cells) + self._pending_colours
