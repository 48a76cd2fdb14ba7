"""The tool that reads a text file, an image, a PDF or the names in a folder."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Final

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.code_graph.symbols import outline, parse_text
from pilothouse.core.protocol.entries import Sighting
from pilothouse.core.system import media
from pilothouse.core.system.files import MAX_FILE_BYTES, names_in
from pilothouse.core.system.notebooks import Document
from pilothouse.core.system.paging import count_lines, lines_from, page
from pilothouse.core.system.processes import run_process
from pilothouse.core.tools.base import Arguments, CallContext, CallPart, Tool, ToolOutput
from pilothouse.core.tools.read_many import read_many
from pilothouse.core.workspace.permissions import ReadPath

PDF_TIMEOUT: Final = 30.0
_ALL_LINES: Final = 10**9
_BYTES_TO_TELL_THE_KIND: Final = 8192
_BYTES_OF_A_LINE_NUMBER: Final = 6


class ReadArguments(Arguments):
    """A file, and which of its lines."""

    path: str
    offset: int = Field(1, ge=-(10**12), le=10**12, description="First line, from 1")
    limit: int = Field(2000, ge=1, description="Number of lines")
    # These two are not offered. They are what `read_many_files` is translated to.
    more_paths: SkipJsonSchema[tuple[str, ...] | None] = None
    exclude: SkipJsonSchema[tuple[str, ...]] = ()

    def first_line(self, total_lines: int) -> int:
        """A negative offset counts from the end."""
        return max(1, total_lines + 1 + self.offset if self.offset < 0 else self.offset)

    @property
    def wants_whole_file(self) -> bool:
        return not self.model_fields_set & {"offset", "limit"}


class Read(Tool[ReadArguments]):
    """Gives one page of numbered lines, with secrets redacted."""

    name = "read"
    effect = "none"
    arguments = ReadArguments

    def __init__(self, *, outlines: bool) -> None:
        """With `outlines`, source code that is too long for one page is outlined instead."""
        self._outlines = outlines

    def parts_of(self, arguments: ReadArguments) -> list[CallPart]:
        if arguments.more_paths is None:
            return [CallPart(self, arguments)]
        paths = (arguments.path, *arguments.more_paths)
        return [CallPart(self, ReadArguments.model_validate({"path": path})) for path in paths]

    def permission(self, arguments: ReadArguments, context: CallContext) -> ReadPath | None:
        """Of several files, each is asked for when its turn comes."""
        return ReadPath(arguments.path) if arguments.more_paths is None else None

    async def run(self, arguments: ReadArguments, context: CallContext) -> ToolOutput:
        if arguments.more_paths is None:
            return await self._read_granted(arguments, context)
        patterns = (arguments.path, *arguments.more_paths)
        read_one = partial(self._read_granted, arguments)
        return await read_many(patterns, arguments.exclude, context, read_one)

    async def _read_granted(self, arguments: ReadArguments, context: CallContext) -> ToolOutput:
        path = context.granted_path
        if path.is_dir():
            return await _read_folder(path, arguments, context)
        size = context.files.size_of(path)
        with path.open("rb") as file:
            start = file.read(_BYTES_TO_TELL_THE_KIND) if size else b""
        if media.is_image(start):
            return await _read_image(path, context)
        if media.is_pdf(start):
            return await _read_pdf(path, arguments, context)
        if size <= MAX_FILE_BYTES:
            return await self._read_text(path, size, arguments, context)
        if b"\0" in start:
            raise ToolError(
                f"{context.files.display_path(path)} is a binary file of {size:,} bytes."
            )
        return await _read_huge_text(path, arguments, context)

    async def _read_text(
        self, path: Path, size: int, arguments: ReadArguments, context: CallContext
    ) -> ToolOutput:
        file = await asyncio.to_thread(context.files.load, path)
        seen = {str(path): file.digest}
        # Before paging, which could cut a secret so that it is no longer known for one.
        redact = context.journal.redactor.redact
        document = Document(path, file.text)
        lines = await asyncio.to_thread(lambda: split_lines(redact(document.shown)))

        room = context.output_limit
        size_as_shown = size + _BYTES_OF_A_LINE_NUMBER * len(lines)
        fits = len(lines) <= arguments.limit and size_as_shown <= room
        if self._outlines and arguments.wants_whole_file and not fits:
            parsed = await asyncio.to_thread(parse_text, path, file.text)
            if parsed and parsed.symbols:
                advice = f"[{len(lines):,} lines: too many. Read a range with offset and limit.]"
                return ToolOutput(f"{advice}\n{outline(parsed.symbols, room)}", seen=seen)
        first = arguments.first_line(len(lines))
        text, unseen = page(lines[first - 1 :], first, arguments.limit, room, len(lines))
        text += document.legend
        if doubt := file.encoding.doubt:
            text += f"\n[Some characters may be shown wrongly: {doubt}.]"
        sightings = {str(path): Sighting(how="shown", unseen=unseen)}
        return ToolOutput(text, seen=seen, sightings=sightings)


async def _read_folder(path: Path, arguments: ReadArguments, context: CallContext) -> ToolOutput:
    names = await asyncio.to_thread(names_in, path)
    heading = f"{context.files.display_path(path)} is a folder, with {counted(len(names), 'item')}."
    if not names:
        return ToolOutput(heading)
    first = arguments.first_line(len(names))
    shown = page(names[first - 1 :], first, arguments.limit, context.output_limit, len(names))
    return ToolOutput(f"{heading}\n{shown.text}")


async def _read_image(path: Path, context: CallContext) -> ToolOutput:
    folder = context.journal.folder / "images"
    copy, dimensions = await asyncio.to_thread(media.save_image, path, folder)
    text = f"{context.files.display_path(path)} is an image of {dimensions} pixels."
    return ToolOutput(text, images=(str(copy),))


async def _read_huge_text(path: Path, arguments: ReadArguments, context: CallContext) -> ToolOutput:
    """Streams the file, which is too large to load."""
    total_lines = await asyncio.to_thread(count_lines, path) if arguments.offset < 0 else 0
    first = arguments.first_line(total_lines)
    lines = map(context.journal.redactor.redact, lines_from(path, first))
    shown = await asyncio.to_thread(page, lines, first, arguments.limit, context.output_limit, None)
    return ToolOutput(shown.text)


async def _read_pdf(path: Path, arguments: ReadArguments, context: CallContext) -> ToolOutput:
    """Parses it in another process, which can be stopped if the file makes the parser hang."""
    lines_needed = arguments.offset + 1 + min(arguments.limit, context.output_limit)
    if arguments.offset < 0:
        lines_needed = _ALL_LINES
    chunks: list[bytes] = []
    status = await run_process(
        [*media.PDF_READER, str(path), str(lines_needed)],
        cwd=context.shell.cwd,
        env={},
        timeout=PDF_TIMEOUT,
        sink=chunks.append,
    )
    lines = split_lines(b"".join(chunks).decode(errors="replace"))
    if status.code != 0:
        reason = f"reading it {status.description}"
        if status.code and lines:
            reason = one_line(lines[-1], 200)
        raise ToolError(f"{path.name} cannot be read as a PDF: {reason}.")
    first = arguments.first_line(len(lines))
    shown = page(lines[first - 1 :], first, arguments.limit, context.output_limit, None)
    return ToolOutput(shown.text)
