"""Bytes to text and back, such that text left alone gives the very same bytes."""

import codecs
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.errors import ToolError

BINARY_SNIFF_BYTES: Final = 8192
"""A file is binary if it has a NUL within so many bytes of its start."""
# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS: Final = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class Encoding:
    """How a file's text is stored: a codec, and the byte order mark that the file starts with."""

    name: str = "utf-8"
    mark: bytes = b""

    @property
    def _error_handler(self) -> str:
        """The handler that carries invalid input through decoding and encoding unchanged."""
        return "surrogatepass" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data.removeprefix(self.mark).decode(self.name, self._error_handler)

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.name, self._error_handler)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is not UTF-8, and its encoding has no {text[error.start]!r}. "
                "Use another character or an escape, or convert the file first."
            ) from None


def decode_text(data: bytes) -> tuple[str, Encoding] | None:
    """Returns a file's text and its encoding, or None if the file is binary."""
    for mark, name in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            encoding = Encoding(name, mark)
            try:
                return encoding.decode(data), encoding
            except UnicodeDecodeError:
                return None
    if b"\0" in data[:BINARY_SNIFF_BYTES]:
        return None
    try:
        return data.decode(), Encoding()
    except UnicodeDecodeError:
        # Any valid multi-byte character suggests UTF-8 with a few bad bytes.
        has_multibyte = not data.decode("utf-8", "ignore").isascii()
        encoding = Encoding("utf-8" if has_multibyte else "cp1252")
        return encoding.decode(data), encoding


def line_ending(text: str) -> str:
    """Returns the ending that most of the lines have. A tie goes to LF."""
    crlf_count = text.count("\r\n")
    lf_count = text.count("\n") - crlf_count
    return "\r\n" if crlf_count > lf_count else "\n"


def with_line_ending(text: str, ending: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", ending)


def with_line_endings_of(old: str, new: str) -> str:
    """Ends each line of `new` as it ended in `old`, and any other as most lines there do."""
    if "\r\n" not in old:
        return new
    endings: defaultdict[str, deque[str]] = defaultdict(deque)
    for line in old.split("\n")[:-1]:
        endings[line.removesuffix("\r")].append("\r\n" if line.endswith("\r") else "\n")
    usual_ending = line_ending(old)
    *lines, unended = new.replace("\r\n", "\n").split("\n")
    pieces = []
    for line in lines:
        ending = endings[line].popleft() if endings[line] else usual_ending
        pieces.append(line + ending)
    return "".join(pieces) + unended


def split_lines(text: str) -> list[str]:
    """Breaks at LF only, as editors and grep do; `str.splitlines` also breaks at form feeds."""
    return text.removesuffix("\n").split("\n") if text else []
