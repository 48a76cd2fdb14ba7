"""Makes outside text safe to store, send and show."""

import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_COLOUR = r"\x1b\[[0-9;:]*m"
_ESCAPE = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # Cursor movement, erasing and modes.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # Titles, links and the clipboard.
    r"|\x1b[ -/]*[0-~]?"
)
_TERMINAL_PIECE = re.compile(
    rf"({_COLOUR})|(\x1b\[[012]?K|\x1b\[[01]?G)|{_ESCAPE}|([\x00-\x08\x0b-\x1f\x7f-\x9f])"
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    """Replaces NULs and lone surrogates, which JSON encoders and servers reject."""
    if not text.isascii() and _SURROGATE.search(text):
        # The round trip also joins a pair whose halves arrived in separate deltas.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\x00", "\ufffd")


def clean_json(value: Any) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list | tuple):
        return [clean_json(item) for item in value]
    if isinstance(value, dict):
        return {clean(key): clean_json(item) for key, item in value.items()}
    return value


def printable(text: str) -> str:
    """Spells out control characters, so that text can neither drive a terminal nor hide in one."""
    return _UNPRINTABLE.sub(_spell, clean(text).replace("\r\n", "\n"))


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"


def one_line(text: str, limit: int = 400) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def clip(text: str, limit: int) -> str:
    """Keeps the head and the tail of a text that is longer than `limit` characters."""
    if len(text) <= limit:
        return text
    half = max(1, limit // 2)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_displayed(output: str, *, colour: bool = False) -> str:
    """What a terminal would be left showing: overwrites applied and other codes dropped."""
    if not _TERMINAL_PIECE.search(output):
        return output
    return "\n".join(_displayed_line(line, colour) for line in output.split("\n"))


def _displayed_line(line: str, colour: bool) -> str:
    cells: list[str] = []  # Each is a character, after the colour codes that preceded it.
    column = start = 0
    codes = ""
    for match in [*_TERMINAL_PIECE.finditer(line), None]:
        if written := list(line[start : match.start() if match else None]):
            written[0], codes = codes + written[0], ""
            cells[column : column + len(written)] = written
            column += len(written)
        if match is None:
            break
        start, piece = match.end(), match[0]
        if match[1] and colour:
            codes += piece
        elif piece == "\r" or (match[2] and piece.endswith("G")):
            column = 0
        elif piece == "\b":
            column = max(0, column - 1)
        elif piece in ("\x1b[K", "\x1b[0K"):
            del cells[column:]
        elif match[2]:
            cells[:] = " " * column
    return "".join(cells) + codes
