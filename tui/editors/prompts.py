"""Turns the blocks of an editor's prompt into one message.

A link to a file becomes an `@` mention and an image a pasted image, so the engine treats both as it
does the workbench's. Embedded text, which may be an unsaved buffer, goes in a note: nothing in it
counts as the person's words, or as a mention.
"""

import base64
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Final
from urllib.parse import unquote, urlsplit

from acp import schema

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.system.pasted_images import PastedImages
from pilothouse.tui.editors.markdown import code_block

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

MOST_EMBEDDED: Final = 200_000
"""Characters, in all the resources of one prompt."""


def message_from(blocks: Sequence[Block], folder: Path, images: PastedImages) -> Submit:
    """Raises `UserError`."""
    text = ""
    embedded: dict[str, str] = {}
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words = block.text
        elif isinstance(block, schema.ImageContentBlock):
            words = _store_image(block.data, images)
        elif isinstance(block, schema.ResourceContentBlock):
            words = _mention(block.uri, folder)
        elif isinstance(block, schema.AudioContentBlock):
            raise UserError("Pilothouse takes no audio. Write the message instead.")
        elif isinstance(block.resource, schema.TextResourceContents):
            words = _name(block.resource.uri, folder)
            embedded[words] = block.resource.text
        elif (block.resource.mime_type or "").startswith("image/"):
            words = _store_image(block.resource.blob, images)
        else:
            words = _mention(block.resource.uri, folder)
        needs_space = text[-1:].strip() and words[:1].strip()
        text += f" {words}" if needs_space else words
    return Submit(text=clean(text).strip(), note=_note_for(embedded))


def _note_for(embedded: dict[str, str]) -> str:
    if not embedded:
        return ""
    if sum(map(len, embedded.values())) > MOST_EMBEDDED:
        raise UserError(
            f"What is attached is over {MOST_EMBEDDED:,} characters. "
            "Attach a selection, or name the file and let the agent read it."
        )
    parts = [f"{one_line(name)}\n{code_block(text)}" for name, text in embedded.items()]
    return note("editor_context", attached="\n\n".join(parts))


def _file_and_lines(uri: str, folder: Path) -> tuple[str, str] | None:
    """Returns the path and a suffix such as `:3-9`, if the address is that of a local file."""
    try:
        address = urlsplit(uri)
    except ValueError:
        return None
    if address.scheme not in ("file", "") or address.netloc not in ("", "localhost"):
        return None
    path = Path(unquote(address.path))
    if path.is_relative_to(folder):
        path = path.relative_to(folder)
    lines = re.fullmatch(r"L(\d+)(?:[-:]L?(\d+))?", address.fragment)
    return str(path), f":{lines[1]}-{lines[2] or lines[1]}" if lines else ""


def _name(uri: str, folder: Path) -> str:
    file = _file_and_lines(uri, folder)
    return "".join(file) if file else uri


def _mention(uri: str, folder: Path) -> str:
    file = _file_and_lines(uri, folder)
    if file is None or '"' in file[0]:
        return _name(uri, folder)
    path, lines = file
    return f'@"{path}"{lines}'


def _store_image(data: str, images: PastedImages) -> str:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "It")
            file.write_bytes(base64.b64decode(data))
            return images.add(file)
    except (ToolError, OSError, ValueError) as error:
        raise UserError(
            f"An image cannot be attached: {error} Send it as PNG or JPEG, or leave it out."
        ) from None
