import asyncio

from pydantic import Field

from pilothouse.core.errors import ToolError
from pilothouse.core.safety.permissions import FileWrite
from pilothouse.core.text import counted
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool
from pilothouse.core.workspace.diffs import describe_change
from pilothouse.core.workspace.matching import replace


class EditArguments(Arguments):
    path: str
    old: str = Field(min_length=1)
    new: str
    all: bool = False


class Edit(Tool[EditArguments]):
    name, effect, arguments = "edit", "change", EditArguments

    async def run(self, arguments: EditArguments, context: CallContext) -> Done:
        if arguments.old == arguments.new:
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        files = context.files
        path = files.resolve(arguments.path)
        name, file = files.shown(path), files.load(path)
        text, count = await asyncio.to_thread(
            replace, file.text, arguments.old, arguments.new, everywhere=arguments.all
        )
        data = file.encoding.encode(text)
        change = await asyncio.to_thread(describe_change, name, file.text, text)
        await context.permit(FileWrite(path), change.diff)
        if files.load(path) != file:
            raise ToolError(f"{name} changed while this call waited. Read it, then edit again.")
        stale = files.changed_since_seen(path, file)
        files.save(path, data, seen=not stale)
        remark = " The file had changed since you read it." if stale else ""
        return Done(f"Edited {name} in {counted(count, 'place')}.{remark}", change)
