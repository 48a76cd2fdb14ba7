"""Compares two versions of a file by hunks, and takes some hunks out of the newer one.

The rules:

- The hunks are those of `system/diffs.py`, so they add up to the counts that are given elsewhere.
  As there, line endings are not compared.
- Taking a hunk out changes no byte outside it, with one exception: a hunk at the very end decides
  whether the line before it has an ending.
- The lines that come back have their old bytes. Only if the whole file has since been given another
  encoding or other line endings do they get those too.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.encoding import Encoding, decode_text, line_ending, with_line_ending
from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.protocol.changes import Hunk
from pilothouse.core.system.diffs import changed_runs, lines_of

_ID_LENGTH: Final = 12
_ANY_BYTES: Final = "latin-1"
"""It has one character for each byte, so text in any narrow encoding passes through unchanged."""


@dataclass(frozen=True)
class TextVersion:
    """One version of a file that is not binary."""

    data: bytes
    text: str
    encoding: Encoding

    @classmethod
    def of(cls, data: bytes) -> "TextVersion | None":
        decoded = decode_text(data)
        return cls(data, *decoded) if decoded else None

    @property
    def is_wide(self) -> bool:
        """Whether a line break takes more than one byte."""
        return self.encoding.name.startswith(("utf-16", "utf-32"))


def find_hunks(old: TextVersion, new: TextVersion) -> list[Hunk]:
    old_lines = lines_of(old.text)
    new_lines = lines_of(new.text)
    hunks = []
    uses = Counter[str]()
    for removed, added in changed_runs(old_lines, new_lines):
        sides = (old_lines[removed.start : removed.stop], new_lines[added.start : added.stop])
        digest = hashlib.sha256(ascii(sides).encode()).hexdigest()[:_ID_LENGTH]
        uses[digest] += 1
        hunks.append(
            Hunk(
                id=digest if uses[digest] == 1 else f"{digest}-{uses[digest]}",
                old_start=removed.start,
                old_count=len(removed),
                new_start=added.start,
                new_count=len(added),
            )
        )
    return hunks


def without_hunks(old: TextVersion, new: TextVersion, hunks: Collection[Hunk]) -> bytes:
    """Returns `new` with these hunks as they were in `old`. Raises `UserError`."""
    carrier = new.encoding if new.is_wide else Encoding(_ANY_BYTES, new.encoding.mark)
    new_text = carrier.decode(new.data)
    old_text = carrier.decode(_in_encoding_of(new, old))
    if has_other_line_endings(old.text, new.text):
        old_text = with_line_ending(old_text, line_ending(new_text))
    old_lines = _with_endings(old_text)
    new_lines = _with_endings(new_text)

    lines: list[str] = []
    position = 0
    for hunk in sorted(hunks, key=lambda hunk: hunk.new_start):
        lines += new_lines[position : hunk.new_start]
        if lines and hunk.old_start:
            lines[-1] = _line_before_hunk(lines[-1], old_lines[hunk.old_start - 1])
        lines += old_lines[hunk.old_start : hunk.old_start + hunk.old_count]
        position = hunk.new_start + hunk.new_count
    lines += new_lines[position:]
    return carrier.encode("".join(lines))


def has_other_line_endings(old: str, new: str) -> bool:
    """Whether every line had one ending, and now every line has the other."""
    endings = (_endings_in(old), _endings_in(new))
    return endings in (({"\n"}, {"\r\n"}), ({"\r\n"}, {"\n"}))


def is_recoded(old: TextVersion, new: TextVersion) -> bool:
    """Whether the same characters now take other bytes.

    Two guesses at a legacy encoding may differ for one and the same, so those count as alike.
    """
    if old.is_wide or new.is_wide:
        return old.encoding.name != new.encoding.name
    if old.data.isascii() or new.data.isascii():
        return False
    return _is_utf8(old) != _is_utf8(new)


def _is_utf8(file: TextVersion) -> bool:
    return file.encoding.name == "utf-8" and not file.encoding.doubt


def _in_encoding_of(new: TextVersion, old: TextVersion) -> bytes:
    if not is_recoded(old, new):
        return new.encoding.mark + old.data.removeprefix(old.encoding.mark)
    try:
        return new.encoding.encode(old.text)
    except ToolError:
        raise UserError(
            f"The file is now in {new.encoding.name}, which cannot hold its old text. "
            "Revert the whole file instead."
        ) from None


def _endings_in(text: str) -> set[str]:
    crlf_count = text.count("\r\n")
    counts = {"\r\n": crlf_count, "\n": text.count("\n") - crlf_count}
    return {ending for ending, count in counts.items() if count}


def _with_endings(text: str) -> Sequence[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _line_before_hunk(as_it_is: str, as_it_was: str) -> str:
    """The two differ at most in their endings, and only a file's last line can lack one."""
    both_are_ended = as_it_is.endswith("\n") and as_it_was.endswith("\n")
    return as_it_is if both_are_ended else as_it_was
