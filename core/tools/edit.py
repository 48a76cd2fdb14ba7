"""The tool that replaces some text in a file."""

import asyncio

from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted
from pilothouse.core.system.edit_match import replace
from pilothouse.core.tools.base import Arguments, CallContext, ProposedChange, Tool
from pilothouse.core.tools.file_change import FileTarget
from pilothouse.core.workspace.permissions import ChangeFile


class EditArguments(Arguments):
    """The text to find, and what to put in its place."""

    path: str
    old: str = Field(min_length=1)
    new: str
    all: bool = False


class Edit(Tool[EditArguments]):
    """Changes no byte outside the text that it matched."""

    name = "edit"
    effect = "change"
    arguments = EditArguments

    def permission(self, arguments: EditArguments, context: CallContext) -> ChangeFile:
        return ChangeFile(arguments.path, must_exist=True)

    async def run(self, arguments: EditArguments, context: CallContext) -> ProposedChange:
        if arguments.old == arguments.new:
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        target = await FileTarget.load(context, must_exist=True)
        old = target.with_secrets(arguments.old)
        new = target.with_secrets(arguments.new)
        text, count = await asyncio.to_thread(
            replace, target.text_before, old, new, everywhere=arguments.all
        )
        summary = f"Edited {target.name} in {counted(count, 'place')}."
        return await target.propose(text, summary, is_whole=False)
