from pilothouse.core.base.encoding import line_ending, split_lines, with_line_ending
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.tools.file_change import FileTarget


class WriteArguments(Arguments):
    path: str
    content: str


class Write(Tool[WriteArguments]):
    name, effect, arguments = "write", "change", WriteArguments

    async def run(self, arguments: WriteArguments, context: CallContext) -> ToolOutput:
        target = await FileTarget.open(context, arguments.path, must_exist=False)
        old, text = target.old, target.with_secrets(arguments.content)
        if target.stale:
            raise ToolError(f"{target.name} has changed since you read it. Read it again first.")
        if old and old.encoding.mark:
            text = text.removeprefix("\ufeff")
        if old and line_ending(old.text) == "\r\n":
            text = with_line_ending(text, "\r\n")
        lines = counted(len(split_lines(text)), "line")
        return await target.save(
            text, f"{'Replaced' if old else 'Created'} {target.name} ({lines})."
        )
