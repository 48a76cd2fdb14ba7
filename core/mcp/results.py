"""Turns the result of an MCP call into text and pictures for the model."""

import base64
import hashlib
import json
import mimetypes
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.lenient_json import whole_value
from pilothouse.core.messages.types import Json
from pilothouse.core.system.media import save_image
from pilothouse.core.tools.base import ToolOutput


@dataclass(frozen=True)
class ToolResultReader:
    """Reads results. What no model can take, such as sound, is saved in a file that it names."""

    images_folder: Path
    files_folder: Path

    def read(self, result: Json) -> ToolOutput:
        parts = [self._read_block(block) for block in result["content"]]
        texts = [part.output for part in parts if part.output]
        data = result.get("structuredContent")
        if data not in (None, {}) and not _repeats(data, texts):
            texts.append(json.dumps(data, ensure_ascii=False))
        images = tuple(image for part in parts for image in part.images)
        return ToolOutput("\n".join(texts), images=images, ok=not result.get("isError"))

    def _read_block(self, block: Json) -> ToolOutput:
        content = block.get("resource", block)
        uri = content.get("uri")
        if block["type"] == "resource_link":
            facts = [content.get(name) for name in ("name", "mimeType", "description")]
            return ToolOutput(f"[A link to {'; '.join(filter(None, [uri, *facts]))}]")
        if "text" in content:
            output = ToolOutput(str(content["text"]))
        else:
            output = self._read_bytes(block["type"], content)
        if not uri:
            return output
        return ToolOutput(f"[The resource {uri}:]\n{output.output}", images=output.images)

    def _read_bytes(self, kind: str, content: Json) -> ToolOutput:
        media_type = content.get("mimeType") or "application/octet-stream"
        # Some servers send a data URL.
        encoded = str(content.get("data") or content.get("blob", "")).rpartition(",")[2]
        try:
            data = base64.b64decode(encoded + "==")
            if kind == "image" or media_type.startswith("image/"):
                return self._save_image(data, media_type)
            if media_type.startswith("text/") or media_type.endswith(("json", "xml")):
                return ToolOutput(data.decode(errors="replace"))
            return self._save_file(data, media_type)
        except (ValueError, OSError) as error:
            return ToolOutput(f"[Data of type {media_type} that cannot be kept: {error}]")

    def _save_image(self, data: bytes, media_type: str) -> ToolOutput:
        with tempfile.NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            try:
                copy, dimensions = save_image(Path(file.name), self.images_folder)
            except ToolError:
                return self._save_file(data, media_type)
        return ToolOutput(f"[An image of {dimensions} pixels.]", images=(str(copy),))

    def _save_file(self, data: bytes, media_type: str) -> ToolOutput:
        extension = mimetypes.guess_extension(media_type) or ".bin"
        path = self.files_folder / f"{hashlib.sha256(data).hexdigest()[:16]}{extension}"
        make_private(self.files_folder)
        replace_file(path, data, new_mode=0o600)
        return ToolOutput(f"[{len(data):,} bytes of {media_type}, not shown. Saved as {path}]")


def _repeats(data: Any, texts: list[str]) -> bool:
    """Servers are told to give their data as text too, and it should be paid for only once."""
    values = [whole_value(text) for text in texts]
    if data in values:
        return True
    if not (isinstance(data, dict) and len(data) == 1):
        return False
    # SDKs wrap what is no object, and give each item of a list a block of its own.
    (wrapped,) = data.values()
    has_wrapper = data.keys() <= {"result", "content"}
    return bool(texts) and has_wrapper and wrapped in (*texts, *values, texts, values)
