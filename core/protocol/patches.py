"""Reads the patch format that GPT models are trained to write.

    *** Begin Patch
    *** Add File: PATH         followed by lines that each start with +
    *** Delete File: PATH
    *** Update File: PATH      followed by an optional `*** Move to: PATH`, and then by hunks
    @@ a line to find first    starts a hunk; several of these narrow the place
     a line to keep
    -a line to remove
    +a line to add
    *** End of File            pins the hunk to the end
    *** End Patch

There are no line numbers. A patch without its last line may have been cut off, and is refused.
It is in this package because clients too need to know which files a call names.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line

BEGIN: Final = "*** Begin Patch"
END: Final = "*** End Patch"
_MOVE: Final = "*** Move to:"
_END_OF_FILE: Final = "*** End of File"
_HEADER: Final = r"\*\*\* (?P<action>Add|Delete|Update) File:(?P<path>.*)"
_LINE_NUMBERS: Final = r"^-\d+(,\d+)? \+\d+(,\d+)?( @@|$)"
"""Those of a unified diff's header. Models that write them mostly get them wrong."""


@dataclass(frozen=True)
class PatchHunk:
    """A change to one run of lines."""

    anchors: tuple[str, ...]
    """Lines that come before it in the file, the outermost first."""
    rows: tuple[str, ...]
    """Each starts with a space, `-` or `+`."""
    at_end: bool = False

    @property
    def old_lines(self) -> list[str]:
        return [row[1:] for row in self.rows if row[0] != "+"]

    @property
    def new_lines(self) -> list[str]:
        return [row[1:] for row in self.rows if row[0] != "-"]


@dataclass(frozen=True)
class AddFile:
    """A section that gives all of a file's text."""

    path: str
    text: str


@dataclass(frozen=True)
class DeleteFile:
    """A section that deletes a file."""

    path: str


@dataclass(frozen=True)
class UpdateFile:
    """A section that changes some of a file's lines, or its name, or both."""

    path: str
    hunks: tuple[PatchHunk, ...]
    move_to: str | None = None


Section = AddFile | DeleteFile | UpdateFile


class _Line(NamedTuple):
    """A line of the patch itself."""

    number: int
    text: str


def parse_patch(patch: str) -> list[Section]:
    """Raises `ToolError`, which names the line at fault."""
    texts = patch.strip().replace("\r\n", "\n").split("\n")
    has_more_after_end = END in texts and texts[-1].rstrip() != END
    if texts[0].strip() != BEGIN or has_more_after_end:
        raise ToolError(
            f"No file was changed: a patch must run from the line `{BEGIN}` to `{END}`. "
            "Send it alone, and any command in a call of its own."
        )
    if texts[-1].rstrip() != END:
        raise ToolError(
            f"No file was changed: a patch must end with the line `{END}`. "
            "If it was cut off, send less at a time."
        )
    groups: list[list[_Line]] = []
    for number, text in enumerate(texts, 1):
        if text.rstrip() in (BEGIN, END) or not (groups or text.strip()):
            continue
        if not groups or re.match(_HEADER, text):
            groups.append([])
        groups[-1].append(_Line(number, text))
    if not groups:
        raise ToolError("No file was changed: the patch names no file.")
    return [_section(header, _without_last_blanks(body)) for header, *body in groups]


def files_named(patch: str) -> list[str]:
    """Returns the paths that head the sections, even of a patch that is not valid."""
    headers = re.finditer(f"^{_HEADER}", patch, re.MULTILINE)
    return list(dict.fromkeys(header["path"].strip() for header in headers))


def in_folder(folder: str, patch: str) -> str:
    """Returns the patch with its relative paths taken from `folder`."""

    def moved(header: re.Match[str]) -> str:
        return f"{header[1]} {posixpath.join(folder, header[2].strip())}"

    return re.sub(r"(?m)^(\*\*\* (?:\w+ File|Move to):)(.+)", moved, patch)


def _section(header: _Line, body: list[_Line]) -> Section:
    match = re.match(_HEADER, header.text)
    if not match or not match["path"].strip():
        raise _fault(header, "Expected `*** Update File: PATH`, or the same with Add or Delete.")
    path = match["path"].strip()
    if match["action"] == "Add":
        return AddFile(path, "".join(map(_added_line, body)))
    if match["action"] == "Delete":
        if stray := next((line for line in body if not line.text.startswith("-")), None):
            raise _fault(stray, "A file's deletion takes no lines.")
        return DeleteFile(path)
    move_to = None
    if body and body[0].text.startswith(_MOVE):
        move_to = body.pop(0).text.removeprefix(_MOVE).strip()
    hunks = tuple(_hunks(body))
    if not hunks and not move_to:
        raise _fault(header, "No change follows it.")
    return UpdateFile(path, hunks, move_to)


def _added_line(line: _Line) -> str:
    if line.text and not line.text.startswith("+"):
        raise _fault(line, "Each line of a new file must start with +.")
    return f"{line.text[1:]}\n"


def _hunks(body: list[_Line]) -> Iterator[PatchHunk]:
    anchors: list[str] = []
    lines: list[_Line] = []
    for line in [*body, _Line(0, "@@")]:  # The extra line closes the last hunk.
        at_end = line.text.rstrip() == _END_OF_FILE
        if not at_end and not line.text.startswith("@@"):
            lines.append(line)
            continue
        if rows := tuple(map(_row, _without_last_blanks(lines))):
            yield PatchHunk(tuple(anchors), rows, at_end)
            anchors = []
        lines = []
        anchor = re.sub(_LINE_NUMBERS, "", line.text[2:].strip()).removesuffix("@@").strip()
        if anchor and not at_end:
            anchors.append(anchor)


def _row(line: _Line) -> str:
    row = line.text or " "  # Models often leave out the space before an empty line.
    if row[0] not in " -+":
        raise _fault(line, "Each line of a hunk must start with a space, - or +.")
    return row


def _without_last_blanks(lines: list[_Line]) -> list[_Line]:
    """Those only set one part of the patch off from the next."""
    end = len(lines)
    while end and not lines[end - 1].text:
        end -= 1
    return lines[:end]


def _fault(line: _Line, advice: str) -> ToolError:
    shown = one_line(line.text, 80)
    return ToolError(f"No file was changed: line {line.number} of the patch is `{shown}`. {advice}")
