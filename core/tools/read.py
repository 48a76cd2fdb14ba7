import asyncio
from typing import Final

from pydantic import Field

from pilothouse.core.errors import ToolError
from pilothouse.core.text import clean, counted
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool
from pilothouse.core.workspace.encoding import split_lines

LONGEST_LINE: Final = 2000


class ReadArguments(Arguments):
    path: str
    offset: int = Field(1, ge=0, description="First line, from 1")
    limit: int = Field(2000, ge=1, description="Number of lines")


class Read(Tool[ReadArguments]):
    name, effect, arguments = "read", "none", ReadArguments

    async def run(self, arguments: ReadArguments, context: CallContext) -> Done:
        path = context.files.resolve(arguments.path)
        file = await asyncio.to_thread(context.files.load, path)
        context.files.mark_seen(path, file)
        first, room = max(1, arguments.offset), context.shell.output_limit
        return Done(clean(page(split_lines(file.text), first, arguments.limit, room)))


def page(lines: list[str], first: int, count: int, room: int) -> str:
    if not lines:
        return "The file is empty."
    if first > len(lines):
        raise ToolError(f"The file has only {counted(len(lines), 'line')}. Use a smaller offset.")
    shown: list[str] = []
    for number, line in enumerate(lines[first - 1 : first - 1 + count], first):
        extra = len(line) - LONGEST_LINE
        text = f"{line[:LONGEST_LINE]}[… {extra:,} more characters]" if extra > 0 else line
        room -= len(text) + 8
        if room < 0 and shown:
            break
        shown.append(f"{number}\t{text.removesuffix(chr(13))}")
    if (last := first + len(shown) - 1) < len(lines):
        shown.append(f"[Lines {first}-{last} of {len(lines)}. Go on with offset {last + 1}.]")
    return "\n".join(shown)
