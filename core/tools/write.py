import asyncio
from pathlib import Path

from pilothouse.core.errors import ToolError
from pilothouse.core.safety.permissions import FileWrite
from pilothouse.core.text import counted
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool
from pilothouse.core.workspace.diffs import describe_change
from pilothouse.core.workspace.encoding import Encoding, line_ending, split_lines, with_line_ending
from pilothouse.core.workspace.files import Files, TextFile


class WriteArguments(Arguments):
    path: str
    content: str


class Write(Tool[WriteArguments]):
    name, effect, arguments = "write", "change", WriteArguments

    async def run(self, arguments: WriteArguments, context: CallContext) -> Done:
        files = context.files
        path = files.resolve(arguments.path)
        name, old, text = files.shown(path), _existing(files, path), arguments.content
        if old and files.changed_since_seen(path, old):
            raise ToolError(f"{name} has changed since you read it. Read it again first.")
        if old and old.encoding.mark:
            text = text.removeprefix("\ufeff")
        if old and line_ending(old.text) == "\r\n":
            text = with_line_ending(text, "\r\n")
        data = (old.encoding if old else Encoding()).encode(text)
        change = await asyncio.to_thread(describe_change, name, old.text if old else "", text)
        await context.permit(FileWrite(path), change.diff)
        if _existing(files, path) != old:
            raise ToolError(f"{name} changed while this call waited. Read it again first.")
        files.save(path, data)
        lines = counted(len(split_lines(text)), "line")
        return Done(f"{'Replaced' if old else 'Created'} {name} ({lines}).", change)


def _existing(files: Files, path: Path) -> TextFile | None:
    return files.load(path) if path.exists() else None
