from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line
from pilothouse.core.system.search import matching_lines
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput


class SearchArguments(Arguments):
    pattern: str
    path: str = "."


class Grep(Tool[SearchArguments]):
    name, effect, arguments = "grep", "none", SearchArguments

    async def run(self, arguments: SearchArguments, context: CallContext) -> ToolOutput:
        files = context.files
        files.require(path := await context.guard.permit_read(context.asking, arguments.path))
        name = files.shown(path)
        if not (path.is_file() or path.is_dir()):
            raise ToolError(f"{name} is neither a file nor a folder.")
        policy, withheld = context.guard.policy, list[str]()

        def may_show(found: str) -> bool:
            file = files.as_written(found)
            if file == path or policy.on_read(file, file).effect == "allow":
                return True
            withheld.append(found)
            return False

        lines = await matching_lines(context.shell, arguments.pattern, name, may_show)
        if withheld:
            names = one_line(", ".join(withheld), 300)
            lines += f"\n[Matches are left out of files that need approval to read: {names}]"
        return ToolOutput(lines.strip("\n") or "No matches.")
