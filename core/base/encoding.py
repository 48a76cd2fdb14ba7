"""Bytes to text and back, such that text left alone gives the very same bytes.

A byte order mark, or else valid UTF-8, settles a file's encoding. For any other text, chardet is
asked once. Its answer is always good enough to read by, but a change is saved only if its bytes
are certain. Where the answer is in doubt, it may add only ASCII and what the file has already.
"""

import codecs
import re
from collections import defaultdict, deque
from typing import Final, NamedTuple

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
# The detector chooses among these. All keep ASCII as it is, so an ASCII edit is right in any.
_CANDIDATES: Final = (
    "utf-8 cp932 euc_jp gb18030 big5 cp949 cp874 cp866 koi8-r koi8-u iso8859-2 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257"
)
# What else a file may be in, if none of its characters tells the two apart.
_LOOKALIKES: Final = {
    "cp932": "shift_jis",
    "euc_jis_2004": "euc_jp",
    "gb18030": "gbk",
    "big5hkscs": "big5",
    "cp949": "euc_kr",
    "koi8-u": "koi8-r",
    "cp1250": "iso8859-2",
    "iso8859-2": "cp1250",
    "cp1252": "latin-1",
    "cp1253": "iso8859-7",
    "cp1254": "iso8859-9",
}
_SAMPLE_BYTES: Final = 8192
_BEYOND_ASCII: Final = r"[^\x00-\x7f]+"
_UNDECODED_BYTE: Final = "[\udc80-\udcff]"
_CONVERT: Final = "ask the person whether to convert the file to UTF-8, as with iconv."


class Encoding(NamedTuple):
    """How a file's text is stored: a codec, and the byte order mark that the file starts with."""

    name: str = "utf-8"
    mark: bytes = b""
    doubt: str = ""
    """Why the codec may be the wrong one. Empty if it is certain."""
    is_lossless: bool = True
    """False if the file spells a character with other bytes than the codec would."""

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
                f"The file is in {self.name}, which has no {text[error.start]!r}. "
                f"Use another character or an escape, or {_CONVERT}"
            ) from None

    def encode_change(self, old: str, new: str) -> bytes:
        """Encodes the new text of a file that held `old`. Raises `ToolError` if in doubt."""
        if not self.is_lossless:
            raise ToolError(
                f"The file seems to be in {self.name}, but saving it so would change bytes "
                f"elsewhere in it. Change it with a command that works on bytes, or {_CONVERT}"
            )
        if self.doubt or self.name in _LOOKALIKES:
            known = set(re.findall(_BEYOND_ASCII, old))
            added = [run for run in re.findall(_BEYOND_ASCII, new) if run not in known]
            if added and (doubt := self.doubt or self._doubt_about("".join(added), old)):
                raise ToolError(
                    f"The file's encoding is not certain: {doubt}. So {added[0][:20]!r} could be "
                    f"saved wrongly. Add only ASCII, with escapes if need be, or {_CONVERT}"
                )
        return self.encode(new)

    def _doubt_about(self, added: str, old: str) -> str:
        """Says so if `added` would be saved otherwise in an encoding that fits the file as well."""
        lookalike = _LOOKALIKES[self.name]
        fits_as_well = old.encode(lookalike, "replace") == self.encode(old)
        if fits_as_well and added.encode(lookalike, "replace") != self.encode(added):
            return f"it may be {self.name} or {lookalike}, which differ on the new text"
        return ""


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
    except UnicodeDecodeError as error:
        return _decode_as_detected(data, first_bad_line=data.count(b"\n", 0, error.start) + 1)


def _decode_as_detected(data: bytes, first_bad_line: int) -> tuple[str, Encoding]:
    import chardet  # Slow to load, and UTF-8 never needs it.

    # Among lines of code, a few lines of prose would be taken for English.
    sample = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())
    detected = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_CANDIDATES.split(),
        prefer_superset=False,
        compat_names=False,
    )
    encoding = Encoding(detected["encoding"] or "utf-8")
    text = encoding.decode(data)
    doubt = ""
    if re.search(_UNDECODED_BYTE, text):
        doubt = f"line {first_bad_line} is not UTF-8, and no other encoding fits all the bytes"
    elif detected["confidence"] <= chardet.MINIMUM_THRESHOLD:
        doubt = f"line {first_bad_line} is not UTF-8, and {encoding.name} is only a guess"
    is_lossless = text.encode(encoding.name, "surrogateescape") == data
    return text, Encoding(encoding.name, doubt=doubt, is_lossless=is_lossless)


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
