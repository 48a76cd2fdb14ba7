"""The tool that creates a file, or replaces the whole of one."""

from pilothouse.core.base.encoding import line_ending, split_lines, with_line_ending
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted
from pilothouse.core.tools.base import Arguments, CallContext, ProposedChange, Tool
from pilothouse.core.tools.file_change import FileTarget
from pilothouse.core.workspace.permissions import ChangeFile


class WriteArguments(Arguments):
    """A file and all of its contents."""

    path: str
    content: str


class Write(Tool[WriteArguments]):
    """Keeps an existing file's encoding and line ends."""

    name = "write"
    effect = "change"
    arguments = WriteArguments

    def permission(self, arguments: WriteArguments, context: CallContext) -> ChangeFile:
        return ChangeFile(arguments.path, must_exist=False)

    async def run(self, arguments: WriteArguments, context: CallContext) -> ProposedChange:
        target = FileTarget.load(context, must_exist=False)
        text = target.with_secrets(arguments.content)
        if target.is_stale:
            raise ToolError(f"{target.name} has changed since you read it. Read it again first.")
        if target.before and target.before.encoding.mark:
            text = text.removeprefix("\ufeff")  # The encoding adds it.
        if target.before and line_ending(target.before.text) == "\r\n":
            text = with_line_ending(text, "\r\n")
        verb = "Replaced" if target.before else "Created"
        lines = counted(len(split_lines(text)), "line")
        return await target.propose(text, f"{verb} {target.name} ({lines}).")
