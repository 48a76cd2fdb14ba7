"""Attaches the resources of MCP servers that a message names, as in `@docs:file:///guide.md`."""

import base64
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Final, Protocol

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.fuzzy import FuzzyFinder
from pilothouse.core.base.text import clean
from pilothouse.core.loop.mentions import MOST_ATTACHED, written_mentions
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.entries import UserMessage
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.media import save_image

_MOST_SUGGESTED: Final = 20

Fetched = dict[str, list[Json]]
"""The blocks of text and the images in each resource, by its address: `SERVER:URI`."""


class ResourceSource(Protocol):
    """The session's servers, which belong to a higher layer."""

    def server_names(self) -> list[str]: ...

    def addresses(self) -> list[str]:
        """Returns `SERVER:URI` for each resource that is listed."""

    async def read(self, server: str, uri: str) -> list[Json]:
        """Raises `ToolError`."""


class ServerMentions:
    """Finds, completes and reads the mentions of resources."""

    def __init__(self, source: ResourceSource) -> None:
        self._source = source

    def server_of(self, mention: str) -> str | None:
        """Returns the server that a mention names. `a.py:10` has no URI, and so names none."""
        names = self._source.server_names()
        for name in sorted(names, key=len, reverse=True):
            if mention.startswith(f"{name}:") and mention[len(name) + 1 :][:1].isalpha():
                return name
        return None

    def suggest(self, query: str) -> list[str]:
        addresses = self._source.addresses()
        if not addresses:
            return []
        return [addresses[index] for index in FuzzyFinder(addresses).find(query, _MOST_SUGGESTED)]

    def found_in(self, text: str) -> list[str]:
        if not self._source.server_names():
            return []
        listed = set(self._source.addresses())
        addresses = [
            written if is_quoted or written in listed else written.rstrip(".,;:!?)")
            for written, is_quoted in written_mentions(text)
            if self.server_of(written)
        ]
        return list(dict.fromkeys(addresses))[:MOST_ATTACHED]

    async def fetch(self, texts: Iterable[str], fetched: Fetched, journal: Journal) -> bool:
        """Adds to `fetched` what it lacks, and returns whether there was any. A failure is told."""
        wanted = [one for text in texts for one in self.found_in(text) if one not in fetched]
        for address in dict.fromkeys(wanted):
            server = self.server_of(address)
            fetched[address] = []
            if server:
                try:
                    fetched[address] = await self._source.read(server, address[len(server) + 1 :])
                except ToolError as error:
                    journal.notify(f"@{address} is not attached. {error}", "warning")
        return bool(wanted)


def attach_resources(
    message: UserMessage, resources: Fetched, room: int, journal: Journal
) -> UserMessage:
    """The resources share `room`, which is in bytes."""
    attached = message.attached
    images = list(message.images)
    for address, blocks in resources.items():
        texts = []
        for block in blocks:
            if block["type"] == "text":
                texts.append(block["text"])
            elif len(images) < MOST_ATTACHED and (image := _save(block["data"], journal)):
                texts.append("An image.")
                images.append(str(image))
            else:
                texts.append("An image, which could not be attached.")
        # A secret that is cut in two would no longer be recognised.
        data = journal.redactor.redact(clean("\n".join(texts))).encode()
        share = room // len(resources)
        text = data[:share].decode(errors="ignore")
        if len(data) > share:
            text += f"\n[Cut after {share:,} of {len(data):,} bytes.]"
            journal.notify(f"Only the first {share:,} bytes of @{address} are attached.", "warning")
        attached += f"\n\n[{address}]\n{text}"
    return message.model_copy(update={"attached": attached, "images": tuple(images)})


def _save(encoded: str, journal: Journal) -> Path | None:
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.write(base64.b64decode(encoded))
            file.flush()
            copy, _ = save_image(Path(file.name), journal.folder / "images")
    except (ToolError, ValueError, OSError):
        return None
    return copy
