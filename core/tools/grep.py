from pilothouse.core.errors import ToolError
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool
from pilothouse.core.workspace.search import matching_lines


class SearchArguments(Arguments):
    pattern: str
    path: str = "."


class Grep(Tool[SearchArguments]):
    name, effect, arguments = "grep", "none", SearchArguments

    async def run(self, arguments: SearchArguments, context: CallContext) -> Done:
        path = context.files.resolve(arguments.path)
        context.files.require(path)
        name = context.files.shown(path)
        if not (path.is_file() or path.is_dir()):
            raise ToolError(f"{name} is neither a file nor a folder.")
        return Done(await matching_lines(context.shell, arguments.pattern, name) or "No matches.")
