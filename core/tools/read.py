import asyncio
from pathlib import Path
from typing import Final

from pydantic import Field

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line
from pilothouse.core.code_graph.symbols import outline, symbols_in
from pilothouse.core.system import media
from pilothouse.core.system.files import LARGEST_FILE
from pilothouse.core.system.paging import lines_from, page
from pilothouse.core.system.processes import run_process
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput

PDF_TIMEOUT: Final = 30.0


class ReadArguments(Arguments):
    path: str
    offset: int = Field(1, ge=0, le=10**12, description="First line, from 1")
    limit: int = Field(2000, ge=1, description="Number of lines")


class Read(Tool[ReadArguments]):
    name, effect, arguments = "read", "none", ReadArguments

    def __init__(self, *, outlines: bool) -> None:
        self._outlines = outlines

    async def run(self, arguments: ReadArguments, context: CallContext) -> ToolOutput:
        files, path = context.files, await context.guard.permit_read(context.asking, arguments.path)
        size, first, count = files.size_of(path), max(1, arguments.offset), arguments.limit
        room, redact = context.shell.output_limit, context.journal.redactor.redact
        with path.open("rb") as opened:
            start = opened.read(8192) if size else b""
        if media.is_image(start):
            folder = context.journal.folder / "images"
            copy, shape = await asyncio.to_thread(media.keep_image, path, folder)
            return ToolOutput(
                f"{files.shown(path)} is an image of {shape} pixels.", images=(str(copy),)
            )
        if media.is_pdf(start):
            lines = await _pdf_lines(path, first + min(count, room), context)
            return ToolOutput(page(lines[first - 1 :], first, count, room, None))
        if size > LARGEST_FILE:
            if b"\0" in start:
                raise ToolError(f"{files.shown(path)} is a binary file of {size:,} bytes.")
            stream = map(redact, lines_from(path, first))
            return ToolOutput(await asyncio.to_thread(page, stream, first, count, room, None))
        file = await asyncio.to_thread(files.load, path)
        # Before paging, which could cut a secret so that it is no longer known for one.
        lines = await asyncio.to_thread(lambda: split_lines(redact(file.text)))
        whole = not arguments.model_fields_set & {"offset", "limit"}
        if self._outlines and whole and (len(lines) > count or size + 6 * len(lines) > room):
            found = await asyncio.to_thread(symbols_in, path, file.text)
            if found and found.symbols:
                said = f"[{len(lines):,} lines: too many. Read a range with offset and limit.]"
                return ToolOutput(
                    f"{said}\n{outline(found.symbols, room)}", seen={str(path): file.digest}
                )
        text = page(lines[first - 1 :], first, count, room, len(lines))
        return ToolOutput(text, seen={str(path): file.digest})


async def _pdf_lines(path: Path, wanted: int, context: CallContext) -> list[str]:
    chunks: list[bytes] = []
    argv, shell = [*media.PDF_READER, str(path), str(wanted)], context.shell
    ending = await run_process(argv, cwd=shell.cwd, env={}, timeout=PDF_TIMEOUT, sink=chunks.append)
    lines = split_lines(b"".join(chunks).decode(errors="replace"))
    if ending.code != 0:
        why = (
            one_line(lines[-1], 200)
            if ending.code and lines
            else f"reading it {ending.description}"
        )
        raise ToolError(f"{path.name} cannot be read as a PDF: {why}.")
    return lines
