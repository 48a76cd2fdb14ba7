"""Attaches the files that a message names with `@`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import clean, counted
from pilothouse.core.extensions.instructions import Instructions
from pilothouse.core.protocol.entries import LineRanges, Sighting, UserMessage
from pilothouse.core.session.comment_text import without_quoted_lines
from pilothouse.core.session.seen_files import intersection
from pilothouse.core.system import media
from pilothouse.core.system.notebooks import Document
from pilothouse.core.system.paging import page
from pilothouse.core.workspace.guard import Guard

MOST_ATTACHED: Final = 20
_MOST_MENTIONS_TRIED: Final = 1000
_MOST_NAMES_LISTED: Final = 500
_LONGEST_TYPED_MESSAGE: Final = 2000
"""In a longer one, which was probably pasted, a mention of no file is not worth a notice."""
_MENTION: Final = re.compile(
    r'(?<![^\s(])@(?:"(?P<quoted>[^"\n]{1,1000})"(?P<after>[:#][-\w]+)?|(?P<bare>[^\s@"]{1,1000}))'
)
_WITH_LINES: Final = r"(?P<name>.+?)(?::|#L)(?P<first>\d{1,9})(?:[-–]L?(?P<last>\d{1,9})|:\d+)?"
"""As in `a.py:10-20` and `a.py#L10-L20`. A column, as in `a.py:10:4`, is passed over."""
_LOOKS_LIKE_A_PATH: Final = re.compile(r"/|\.[a-z]{1,4}$")


def has_mentions(text: str) -> bool:
    return _MENTION.search(text) is not None


def written_mentions(text: str) -> list[tuple[str, bool]]:
    """Returns what follows each `@`, and whether it was in quotes."""
    matches = islice(_MENTION.finditer(without_quoted_lines(text)), _MOST_MENTIONS_TRIED)
    return [(match["quoted"] or match["bare"], bool(match["quoted"])) for match in matches]


class _Mention(NamedTuple):
    """A file or a folder, and the first and last of the lines that are wanted, if not all."""

    name: str
    lines: tuple[int, int] | None = None


class _Attachment(NamedTuple):
    """What one mention adds to a message."""

    text: str
    image: Path | None = None
    digest: str | None = None
    """Set for a text file."""
    unseen: LineRanges = ()


@dataclass(frozen=True)
class Mentions:
    """Resolves mentions in the guard's tree, and tells the person of any that fail."""

    guard: Guard
    instructions: Instructions
    room_for_instructions: int
    server_of: Callable[[str], str | None] = lambda _: None
    """Tells the mentions that name an MCP server's resource, and so no file."""

    def attach(self, message: UserMessage, room: int) -> UserMessage:
        """The files share `room`, which is in bytes."""
        # In the code that a comment quotes, an @ is a decorator or the like.
        mentions = self._existing(without_quoted_lines(message.text))
        text = ""
        images = []
        seen = {}
        sightings: dict[str, Sighting] = {}
        for name, mention in mentions.items():
            path = self.guard.files.resolve(mention.name)
            try:
                attachment = self._read(mention, path, room // len(mentions))
            except (ToolError, OSError) as error:
                self.guard.journal.notify(f"@{name} is not attached. {error}", "warning")
                continue
            text += f"\n\n[{name}]\n{attachment.text}"
            if attachment.image:
                images.append(str(attachment.image))
            if attachment.digest:
                key = clean(str(path))
                unseen = attachment.unseen
                if key in sightings:
                    unseen = intersection(unseen, sightings[key].unseen)
                seen[key] = attachment.digest
                sightings[key] = Sighting(how="shown", unseen=unseen)
        attached = {"attached": clean(text), "images": tuple(images)}
        return message.model_copy(update={**attached, "seen": seen, "sightings": sightings})

    def _existing(self, text: str) -> dict[str, _Mention]:
        """Returns the mentions of what exists, by how each was written. Named rules are sent."""
        found: dict[str, _Mention] = {}
        for match in islice(_MENTION.finditer(text), _MOST_MENTIONS_TRIED):
            written = match["bare"] or match["quoted"] + (match["after"] or "")
            if self.server_of(written):
                continue
            # Punctuation after a bare name is more likely the sentence's than the file's.
            spellings = (
                [written, match["quoted"]]
                if match["quoted"]
                else [written.rstrip(".,;:!?)"), written]
            )
            readings = [(one, reading) for one in spellings for reading in _readings(one)]
            for spelling, reading in readings:
                if self._exists(reading.name):
                    found[spelling] = reading
                    break
            else:
                name = spellings[0]
                if self.instructions.send_named(self.guard, name, self.room_for_instructions):
                    continue
                is_like_a_path = any(_LOOKS_LIKE_A_PATH.search(one.name) for _, one in readings)
                if len(text) < _LONGEST_TYPED_MESSAGE and is_like_a_path:
                    self.guard.journal.notify(f"@{written} is not attached. There is no such file.")
        return dict(islice(found.items(), MOST_ATTACHED))

    def _exists(self, name: str) -> bool:
        # Unlike pathlib's, this test does not raise on a name that is too long.
        return bool(name) and os.path.exists(self.guard.files.resolve(name))  # noqa: PTH110

    def _read(self, mention: _Mention, path: Path, room: int) -> _Attachment:
        # A message can hold piped or pasted text, so a mention is no licence to read a secret.
        verdict = self.guard.policy.judge_read(path, self.guard.files.absolute(mention.name))
        if verdict.effect != "allow":
            raise ToolError(verdict.reason)
        if path.is_dir():
            attachment = _list_folder(path, room)
        else:
            attachment = self._read_file(path, mention.lines, room)
        self.instructions.reach(self.guard, [path], self.room_for_instructions)
        return attachment

    def _read_file(self, path: Path, wanted: tuple[int, int] | None, room: int) -> _Attachment:
        files = self.guard.files
        journal = self.guard.journal
        if files.size_of(path):
            with path.open("rb") as file:
                start = file.read(32)
            if media.is_pdf(start):
                return _Attachment("A PDF. Open it with read.")
            if media.is_image(start):
                copy, dimensions = media.save_image(path, journal.folder / "images")
                return _Attachment(f"An image of {dimensions} pixels.", copy)
        loaded = files.load(path)
        document = Document(path, loaded.text)
        lines = split_lines(journal.redactor.redact(document.shown))
        first, last = wanted or (1, len(lines))
        if wanted and first > len(lines):
            raise ToolError(f"The file has only {counted(len(lines), 'line')}.")
        text, unseen = page(lines[first - 1 :], first, last - first + 1, room, len(lines))
        return _Attachment(text + document.legend, digest=loaded.digest, unseen=unseen)


def _readings(written: str) -> list[_Mention]:
    """A file whose name really ends in `:10` comes first."""
    readings = [_Mention(written)]
    if match := re.fullmatch(_WITH_LINES, written):
        numbers = [max(1, int(number)) for number in match.group("first", "last") if number]
        readings.append(_Mention(match["name"], (min(numbers), max(numbers))))
    return readings


def _list_folder(folder: Path, room: int) -> _Attachment:
    children = islice(folder.iterdir(), _MOST_NAMES_LISTED)
    names = sorted(f"{child.name}/" if child.is_dir() else child.name for child in children)
    return _Attachment("\n".join(names)[:room])
