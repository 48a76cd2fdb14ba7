import asyncio

from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted
from pilothouse.core.system.edit_match import replace
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.tools.file_change import FileTarget


class EditArguments(Arguments):
    path: str
    old: str = Field(min_length=1)
    new: str
    all: bool = False


class Edit(Tool[EditArguments]):
    name, effect, arguments = "edit", "change", EditArguments

    async def run(self, arguments: EditArguments, context: CallContext) -> ToolOutput:
        if arguments.old == arguments.new:
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        target = await FileTarget.open(context, arguments.path, must_exist=True)
        assert target.old is not None
        old, new = map(target.with_secrets, (arguments.old, arguments.new))
        text, count = await asyncio.to_thread(
            replace, target.old.text, old, new, everywhere=arguments.all
        )
        return await target.save(text, f"Edited {target.name} in {counted(count, 'place')}.")
