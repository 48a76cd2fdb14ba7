"""Attaches the files that a message names with `@`."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import clean
from pilothouse.core.extensions.instructions import Instructions
from pilothouse.core.protocol.entries import LineRanges, Sighting, UserMessage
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
    r'(?<![^\s(])@(?:"(?P<quoted>[^"\n]{1,1000})"|(?P<bare>[^\s@"]{1,1000}))'
)
_LOOKS_LIKE_A_PATH: Final = re.compile(r"/|\.[a-z]{1,4}$")


def has_mentions(text: str) -> bool:
    return _MENTION.search(text) is not None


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

    def attach(self, message: UserMessage, room: int) -> UserMessage:
        """The files share `room`, which is in bytes."""
        paths = self._existing_paths(message.text)
        text = ""
        images = []
        seen = {}
        sightings = {}
        for name, path in paths.items():
            try:
                attachment = self._read(name, path, room // len(paths))
            except (ToolError, OSError) as error:
                self.guard.journal.notify(f"@{name} is not attached. {error}", "warning")
                continue
            text += f"\n\n[{name}]\n{attachment.text}"
            if attachment.image:
                images.append(str(attachment.image))
            if attachment.digest:
                seen[clean(str(path))] = attachment.digest
                sightings[clean(str(path))] = Sighting(how="shown", unseen=attachment.unseen)
        attached = {"attached": clean(text), "images": tuple(images)}
        return message.model_copy(update={**attached, "seen": seen, "sightings": sightings})

    def _existing_paths(self, text: str) -> dict[str, Path]:
        paths: dict[str, Path] = {}
        for mention in islice(_MENTION.finditer(text), _MOST_MENTIONS_TRIED):
            written = mention["quoted"] or mention["bare"]
            # Punctuation after a bare name is more likely the sentence's than the file's.
            readings = [written] if mention["quoted"] else [written.rstrip(".,;:!?)"), written]
            if name := next(filter(self._exists, readings), None):
                paths[name] = self.guard.files.resolve(name)
            elif len(text) < _LONGEST_TYPED_MESSAGE and _LOOKS_LIKE_A_PATH.search(written):
                self.guard.journal.notify(f"@{written} is not attached. There is no such file.")
        return dict(islice(paths.items(), MOST_ATTACHED))

    def _exists(self, name: str) -> bool:
        # Unlike pathlib's, this test does not raise on a name that is too long.
        return bool(name) and os.path.exists(self.guard.files.resolve(name))  # noqa: PTH110

    def _read(self, name: str, path: Path, room: int) -> _Attachment:
        # A message can hold piped or pasted text, so a mention is no licence to read a secret.
        verdict = self.guard.policy.judge_read(path, self.guard.files.absolute(name))
        if verdict.effect != "allow":
            raise ToolError(verdict.reason)
        attachment = _list_folder(path, room) if path.is_dir() else self._read_file(path, room)
        self.instructions.reach(self.guard, path)
        return attachment

    def _read_file(self, path: Path, room: int) -> _Attachment:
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
        text, unseen = page(lines, 1, room, room, len(lines))
        return _Attachment(text + document.legend, digest=loaded.digest, unseen=unseen)


def _list_folder(folder: Path, room: int) -> _Attachment:
    children = islice(folder.iterdir(), _MOST_NAMES_LISTED)
    names = sorted(f"{child.name}/" if child.is_dir() else child.name for child in children)
    return _Attachment("\n".join(names)[:room])
