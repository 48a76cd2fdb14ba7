"""Bytes to text and back, such that text left alone gives the very same bytes."""

import codecs
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.errors import ToolError

_MARKS: Final = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    mark: bytes = b""

    @property
    def _errors(self) -> str:
        return "surrogatepass" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data.removeprefix(self.mark).decode(self.name, self._errors)

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.name, self._errors)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is not UTF-8, and its encoding has no {text[error.start]!r}. "
                "Use another character or an escape, or convert the file first."
            ) from None


def decode_text(data: bytes) -> tuple[str, Encoding] | None:
    """None for a binary file."""
    for mark, name in _MARKS:
        if data.startswith(mark):
            try:
                return Encoding(name, mark).decode(data), Encoding(name, mark)
            except UnicodeDecodeError:
                return None
    if b"\0" in data[:8192]:
        return None
    try:
        return data.decode(), Encoding()
    except UnicodeDecodeError:
        # Any valid multi-byte character suggests UTF-8 with a few bad bytes.
        encoding = Encoding("cp1252" if data.decode("utf-8", "ignore").isascii() else "utf-8")
        return encoding.decode(data), encoding


def line_ending(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_line_ending(text: str, ending: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", ending)


def split_lines(text: str) -> list[str]:
    """Breaks at LF only, as editors and grep do; `str.splitlines` also breaks at form feeds."""
    return text.removesuffix("\n").split("\n") if text else []
